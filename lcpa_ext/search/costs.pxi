# Splits that make a node's penalties known.
#
# Most bounds are on the loss alone, and are compared with the cutoff less the least that a node's models pay.
# Where they differ much in what they pay, parts that each pay more nearly the same close far sooner.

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
    while node.min_size <= places_taken(node) + room_left(s.goal, node):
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


cdef bint split_by_cost(Search* s, Node* node) except -1 nogil:
    """Cut a chosen column's range in two, so that the part which holds its relaxed value pays for that."""
    cdef Mark mark = s.w.memory.top
    cdef Node part
    cdef int turn
    if not may_split_by_cost(node):
        return False
    fit_chosen(s.w, node)
    cdef int j = costly_column(node, room_left(s.goal, node))
    if not 0 < j < node.chosen or node.columns[j].choice or not can_split(node, j):
        return False
    cdef double below = floor(cut_for_cost(node, j))
    if not node.columns[j].low <= below < node.columns[j].high:
        return False
    s.w.meter.counts[<int> COST_SPLITS] += 1
    for turn in range(2):
        copy_node(s.w, node, node.count, &part)
        if (turn == 0) == (below > 0):
            part.columns[j].high = below
        else:
            part.columns[j].low = below + 1
        visit(s, &part, NULL)
        s.w.memory.top = mark
    return True
