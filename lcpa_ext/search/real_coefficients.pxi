# Nodes in which only continuous coefficients, and perhaps a free scale and intercept, are still open.
#
# Their relaxation is the problem itself, so its minimum is offered and its plane closes the node. Only a
# constraint that the relaxation has not met can keep it open. A range is then halved, and the two halves,
# which share their middle, cover it.

cdef double fix_near_values(Search* s, Node* model) except? -1 nogil:
    """Fix each coefficient in turn as near to its relaxed value as the constraints allow. Return the most
    log-odds by which one had to move; infinite if that left no model."""
    cdef Column* column
    cdef double moved = 0, inside = 0, wanted, points
    cdef int j
    for j in range(1, model.count):
        column = &model.columns[j]
        if column.low < column.high:
            wanted = column.value / model.scale if model.scale > 0 else 0
            if has_term_rows(model.problem):
                inside = min(inside_of_range(column), (column.high - column.low) / 2)
            points = clamp(relaxed_points(model, j), column.low + inside, column.high - inside)
            column.low = column.high = points or least_points(column)
            moved = max(moved, fabs(points - wanted) * model.scale * column.size)
            if not propagate(s.w, s.goal, model):
                return INFINITY
    return moved


cdef int widest_real_range(const Node* node) noexcept nogil:
    """The column whose range spans most log-odds, if that is more than rounding can tell apart; else 0."""
    cdef const Column* column
    cdef double most = 0, width
    cdef int widest = 0, j
    for j in range(1, node.count):
        column = &node.columns[j]
        width = (column.high - column.low) * max(column.size, 1.0)
        if width > most and column.high - column.low > 8 * inside_of_range(column):
            widest, most = j, width
    return widest if most * node.scale > fitted_ray_gap() / 8 else 0


cdef int halve_range(Search* s, const Node* node, int j) except -1 nogil:
    cdef Mark mark = s.w.memory.top
    cdef double middle = (node.columns[j].low + node.columns[j].high) / 2
    cdef bint lower_first = relaxed_points(node, j) < middle
    cdef Node half
    cdef int turn
    for turn in range(2):
        copy_node(s.w, node, node.count, &half)
        if (turn == 0) == lower_first:
            half.columns[j].high = middle
        else:
            half.columns[j].low = middle
        visit(s, &half, NULL)
        s.w.memory.top = mark
    return 0


cdef int search_real_coefficients(Search* s, Node* node) except -1 nogil:
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef Relaxation relaxed
    cdef Node model
    cdef Goal here
    relax(w, node, NULL, INFINITY, 1e-13, EXACT, &relaxed)
    w.memory.top = mark
    copy_node(w, node, node.count, &model)
    cdef double moved = fix_near_values(s, &model)
    if moved < INFINITY:
        offer_points(s, &model)
    narrow_to_support(s.goal, node, &here)
    w.memory.top = mark
    if is_closed(&here, node):
        return 0
    cdef int j = widest_real_range(node) if moved > fitted_ray_gap() or node.problem.priced.count else 0
    if j:
        return halve_range(s, node, j)
    s.goal.unproved = min(s.goal.unproved, node.bound + least_penalty(node))
    return 0
