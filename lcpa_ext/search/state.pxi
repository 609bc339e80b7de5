# One thread's search in progress.

# See last_fits.pxi.
cdef struct LastFit:
    double value, shift  # of the feature, and of the intercept

cdef struct Search:
    Workspace* w
    Proof* proof
    const Node* root  # all rows and columns
    Costs* costs  # two: see Costs
    double* last_values  # by feature: its value in the latest relaxation of a tail
    LastFit* last_fits  # by feature
    const ShrunkFit* shrunk  # of the nearest ancestor that has one, or NULL
    double budget  # at this much work on the meter, nodes are left open
    int depth
    int spare_parts  # see stops_splitting
    void* open_tasks  # the list that takes those; NULL discards them, for a search that only finds models


cdef inline bint out_of_budget(const Search* s) noexcept nogil:
    return s.w.meter.work > s.budget


cdef inline bint stops_splitting(Search* s) noexcept nogil:
    """Whether to leave the rest of a node open as one task, which only one thread at a time can work on.

    Past the budget, the task's own node is still split into `spare_parts` more parts, each left open at once.
    """
    if not out_of_budget(s):
        return False
    s.spare_parts -= s.depth == 1
    return s.depth != 1 or s.spare_parts < 0


cdef int forget_steps(Proof* proof, Py_ssize_t kept) except -1 with gil:
    del (<list> proof.log)[kept - proof.logged:]
    proof.logged = kept
    return 0


cdef int leave_open(const Search* s, const Node* node) except -1 nogil:
    if s.open_tasks != NULL:
        with gil:
            (<list> s.open_tasks).append(as_task(node))
    return 0
