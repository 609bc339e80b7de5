# The native search. Each way to split a node gives parts that together hold all of its models.

cdef enum:
    MOST_DEPTH = 300  # deeper nodes are handed back as tasks, which keeps the C stack within any default


cdef int visit(Search* s, Node* node, const Expansion* given) except -1 nogil:
    """Offer every model of the node that is under the cutoff, or leave the part unsearched as tasks.

    `given`, unless NULL, is an expansion on the node's rows that its first relaxation may start from.
    """
    if not propagate(s.w, s.goal, node):
        return 0
    if s.depth and (out_of_work(s) or s.depth > MOST_DEPTH):
        return leave_open(s, node)
    cdef double work = s.w.meter.work
    cdef Py_ssize_t logged = s.goal.logged
    cdef const ShrunkFit* inherited = s.shrunk
    s.depth += 1
    split_node(s, node, given)
    s.depth, s.shrunk = s.depth - 1, inherited
    if s.goal.logged > logged + 1 and s.w.meter.work < work + LEAST_LOGGED_WORK and not out_of_work(s):
        forget_steps(s.goal, logged)
    return 0


cdef int split_node(Search* s, Node* node, const Expansion* given) except -1 nogil:
    """Try each way in turn. One that does not suit the node returns False, and may have narrowed it."""
    if node.chosen == node.count:
        return split_values(s, node, given)
    if split_by_sign(s, node):
        return 0
    if split_by_variables(s, node, given):
        return 0
    if split_by_blocks(s, node):
        return 0
    if continue_by_values(s, node):
        return 0
    if split_by_size(s, node):
        return 0
    if split_within_size_budget(s, node):
        return 0
    if split_or_make_choice(s, node):
        return 0
    if enumerate_on_bits(s, node):
        return 0
    return split_by_supports(s, node)
