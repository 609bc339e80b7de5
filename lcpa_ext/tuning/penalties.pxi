# When to split a node so that its penalties are known: see search/costs.pxi.

cdef inline bint worth_splitting_sizes(const Node* node, int room, double limit) noexcept nogil:
    cdef int sizes = places_taken(node) + room - node.min_size
    return room > 2 and sizes * node.problem.penalty > SIZE_SPLIT_SHARE * limit


cdef inline bint may_cost_more(const Node* node, int j) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    return not column.choice and can_split(node, j) and (has_extra_costs(node, column) or limits_points(node))


cdef bint may_split_by_cost(const Node* node) noexcept nogil:
    """Under a free scale a relaxed value does not tell a feature's points."""
    cdef int j
    if node.problem.free_scale or not (node.problem.extra_costs != NULL or limits_points(node)):
        return False
    for j in range(1, node.chosen):
        if may_cost_more(node, j):
            return True
    return False


cdef inline double paid_points(const Node* node, int j) noexcept nogil:
    """The whole value that a relaxed one should pay for: the next one outwards, unless it is barely past
    one."""
    cdef double points = relaxed_points(node, j)
    return ceil(fabs(points) - COSTLY_FRACTION) * (1 if points > 0 else -1)


cdef inline double cut_for_cost(const Node* node, int j) noexcept nogil:
    """Just inside that value."""
    return paid_points(node, j) - (0.5 if node.columns[j].value > 0 else -0.5)


cdef int costly_column(const Node* node, int room) noexcept nogil:
    """The chosen column whose relaxed value is dearest for its surcharge, or 0."""
    cdef const Column* column
    cdef double most = 0, spent = POINTS_A_FEATURE * room, points, cost
    cdef int best = 0, j
    for j in range(1, node.chosen):
        spent += 0 if node.columns[j].choice else max(fabs(relaxed_points(node, j)), 1.0)
    for j in range(1, node.chosen):
        column, points = &node.columns[j], paid_points(node, j)
        if not (may_cost_more(node, j) and fabs(points) > max(column.low, -column.high, 1.0)):
            continue
        cost = extra_cost(node, column, points)
        if spent > node.problem.max_points:
            cost += 1e-3 * fabs(points)
        if cost > most:
            best, most = j, cost
    return best
