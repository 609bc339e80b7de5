# The native search: which way to split a node. Each way gives parts that together hold all of its models.

cdef int visit(Search* s, Node* node, const Expansion* given) except -1 nogil:
    """Offer every model of the node that is under the cutoff, or leave the part unsearched as tasks."""
    if not propagate(s.w, s.proof, node):
        return 0
    if s.depth and (out_of_budget(s) or s.depth > MOST_DEPTH):
        return leave_open(s, node)
    cdef int free = node.count - node.chosen, room = room_left(s.proof, node)
    cdef bint on_bits = free > 0 and suits_bits(node, node.chosen, room)
    cdef int places = places_to_branch_on(s.proof, node, room) if free else 0
    cdef double work = s.w.meter.work
    cdef Py_ssize_t logged = s.proof.logged
    s.depth += 1
    if free == 0:
        branch_on_values(s, node, given)
    elif places:
        branch_on_variables(s, node, places)
    elif node.by_value and worth_relaxing(s.costs, node, on_bits, room):
        branch_on_values(s, node, NULL)
    elif on_bits and not worth_splitting(s.costs, node, free, room):
        s.w.meter.counts[<int> NODES] += 1
        node.by_value = False
        enumerate_supports(s, node, 0)
    else:
        node.by_value = False
        branch_on_supports(s, node, on_bits, room)
    s.depth -= 1
    if s.proof.logged > logged + 1 and s.w.meter.work < work + LEAST_LOGGED_WORK and not out_of_budget(s):
        forget_steps(s.proof, logged)
    return 0
