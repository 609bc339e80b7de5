# One thread's search in progress.

# See last_fits.pxi.
cdef struct LastFit:
    double value, shift  # of the feature, and of the intercept

cdef struct Search:
    Workspace* w
    Goal* goal
    const Node* root  # all rows and columns
    Estimates* known  # what it has learnt of its own work
    double* last_values  # by feature: its value in the latest relaxation of a tail
    LastFit* last_fits  # by feature
    double expected_price  # of a place, in a relaxation within the size budget
    const ShrunkFit* shrunk  # of the nearest ancestor that has one, or NULL
    double last_work  # at this much work on the meter, nodes are left open
    int depth
    int spare_parts  # see stops_splitting
    void* open_tasks  # the list that takes them, or NULL in a search that only finds models


cdef inline bint out_of_work(const Search* s) noexcept nogil:
    return s.w.meter.work > s.last_work


cdef inline bint stops_splitting(Search* s) noexcept nogil:
    """Whether to leave the rest of a node open as one task, which only one thread at a time can work on.

    Once the work is spent, the task's own node is still split into `spare_parts` more, each left open.
    """
    if not out_of_work(s):
        return False
    s.spare_parts -= s.depth == 1
    return s.depth != 1 or s.spare_parts < 0


cdef inline bint suits_bits(const Node* node, int room) noexcept nogil:
    """Whether the node's supports can be enumerated on bits, and that is likely to pay."""
    return can_lay_out(node, room) and has_large_cells(node, room)


cdef int column_to_split(Workspace* w, const Node* node, const Expansion* e) except -1 nogil:
    """A column that can be split: the one advised, or else the last. The node must have one."""
    cdef int j = branching_column(w, node, e)
    if 0 <= j < node.count and can_split(node, j):
        return j
    j = node.count - 1
    while not can_split(node, j):
        j -= 1
    return j


cdef int forget_steps(Goal* goal, Py_ssize_t kept) except -1 with gil:
    del (<list> goal.log)[kept - goal.logged:]
    goal.logged = kept
    return 0


cdef int leave_open(const Search* s, const Node* node) except -1 nogil:
    if s.open_tasks != NULL:
        with gil:
            (<list> s.open_tasks).append(as_task(node))
    return 0
