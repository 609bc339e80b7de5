# The native search: which way to split a node. Each way gives parts that together hold all of its models.

cdef int split_by_features(Search* s, Node* node, const Expansion* given) except -1 nogil:
    cdef int free = node.count - node.chosen, room = room_left(s.proof, node)
    cdef bint on_bits = free > 0 and suits_bits(node, node.chosen, room)
    if free == 0:
        return branch_on_values(s, node, given)
    node.by_value = False
    if s.shrunk == NULL and suits_choices(node):
        if node.extra or (node.required and room >= CHOICE_FIT_ROOM and may_make_choices(s.proof, node)):
            return split_with_shrunk_fit(s, node, room)
    elif s.shrunk != NULL and revise_choices(s, node, room):
        return 0
    if on_bits and not worth_splitting(s.costs, node, free, room):
        s.w.meter.counts[<int> NODES] += 1
        return enumerate_supports(s, node, 0)
    return branch_on_supports(s, node, on_bits, room)


cdef int split_with_shrunk_fit(Search* s, Node* node, int room) except -1 nogil:
    """Choices need that fit, and no ancestor in this task has made one."""
    cdef ShrunkFit shrunk
    fit_shrunk(s.w, node, room, loss_limit(s.proof, node, 1), NULL, &shrunk)
    s.shrunk, s.w.memory.top = &shrunk, shrunk.before_rows
    split_by_features(s, node, NULL)
    s.shrunk = NULL
    return 0


cdef int split_node(Search* s, Node* node, const Expansion* given) except -1 nogil:
    if node.chosen == node.count:
        return branch_on_values(s, node, given)
    cdef int free = node.count - node.chosen, room = room_left(s.proof, node)
    cdef int places = places_to_branch_on(s.proof, node, room)
    cdef bint on_bits = suits_bits(node, node.chosen, room)
    if places:
        return branch_on_variables(s, node, places)
    if node.by_value and worth_relaxing(s.costs, node, on_bits, room):
        return branch_on_values(s, node, NULL)
    if not node.problem.free_scale:
        if room > 1 and is_budget_tight(s, node, room):
            if branch_within_budget(s, node):
                return 0
        elif room == 1 and not on_bits:
            drop_weak_last_features(s, node)
            if not propagate(s.w, s.proof, node):
                return 0
    return split_by_features(s, node, NULL)


cdef int visit(Search* s, Node* node, const Expansion* given) except -1 nogil:
    """Offer every model of the node that is under the cutoff, or leave the part unsearched as tasks."""
    if not propagate(s.w, s.proof, node):
        return 0
    if s.depth and (out_of_budget(s) or s.depth > MOST_DEPTH):
        return leave_open(s, node)
    cdef double work = s.w.meter.work
    cdef Py_ssize_t logged = s.proof.logged
    s.depth += 1
    split_node(s, node, given)
    s.depth -= 1
    if s.proof.logged > logged + 1 and s.w.meter.work < work + LEAST_LOGGED_WORK and not out_of_budget(s):
        forget_steps(s.proof, logged)
    return 0
