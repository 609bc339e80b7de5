# Splitting by the number of features.
#
# Most bounds are on the loss alone, and are compared with the cutoff less the least that a node's models pay.
# Under a real penalty, the models of one size at a time close far sooner than all together.

cdef int bound_by_relaxing(Workspace* w, Node* node) except -1 nogil:
    cdef Mark mark = w.memory.top
    cdef Relaxation relaxed
    cdef Node whole
    if node.count <= MOST_COLUMNS:
        copy_node(w, node, node.count, &whole)
        relax(w, &whole, NULL, INFINITY, 1e-9, EXACT, &relaxed)
        share_bound(&whole, node)
    w.memory.top = mark
    return 0


cdef bint split_by_size(Search* s, Node* node) except -1 nogil:
    """The models with the least size that is allowed, then those with one more, and so on."""
    cdef Mark mark = s.w.memory.top
    cdef Node sized
    node.min_size = max(node.min_size, places_taken(node))
    if not worth_splitting_sizes(node, room_left(s.goal, node), loss_limit(s.goal, node)):
        return False
    if not node.min_size < node.max_size:
        return False
    if node.bound == 0 and room_left(s.goal, node) < places_left(node):
        bound_by_relaxing(s.w, node)
    # A model may use every alternative of a choice, and each counts towards its size.
    while node.min_size <= min(places_taken(node) + node.extra + room_left(s.goal, node), node.max_size):
        log_step(s.goal, "SIZE", node, node.min_size)
        copy_node(s.w, node, node.count, &sized)
        sized.max_size = node.min_size
        s.w.meter.counts[<int> SIZE_SPLITS] += 1
        visit(s, &sized, NULL)
        s.w.memory.top, node.min_size = mark, node.min_size + 1
        if stops_splitting(s) and node.min_size <= node.max_size:
            leave_open(s, node)
            break
    return True
