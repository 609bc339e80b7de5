# Propagation: applying the size limits and the constraints to a node, until none narrows it further.
#
# A feature whose range is only 0 leaves the node, one whose range lacks 0 is chosen, and a chosen one loses
# 0. None of that changes which models the node holds.

cdef int most_features_within_points(const Node* node) noexcept nogil:
    """Each whole feature that is used takes at least one of the points that are allowed."""
    cdef double size = floor(node.problem.max_points)
    cdef const Column* column
    cdef int j
    for j in range(1, node.count):
        column = &node.columns[j]
        if column.continuous:
            size += 1
        elif j < node.chosen and not column.choice:
            size -= max(column.low, -column.high, 1.0) - 1
    return <int> clamp(size, -1, node.count)


cdef bint apply_sizes(const Goal* goal, Node* node) noexcept nogil:
    """Bring the columns in line with their ranges and the size limits. Return whether a model is left."""
    cdef Column* column
    cdef bint has_costs = node.problem.extra_costs != NULL
    cdef int j, kept = node.chosen, room
    for j in range(node.chosen, node.count):
        column = &node.columns[j]
        if has_costs and not apply_costs(node, j) and column.low <= 0 <= column.high:
            column.low = column.high = 0
        if column.low > column.high:
            return False
        if column.low != 0 or column.high != 0:
            if kept < j:
                node.columns[kept] = column[0]
            if column.low > 0 or column.high < 0:
                choose(node, kept)
            kept += 1
    node.count = kept
    if node.count - 1 == node.min_size:
        node.chosen = node.count
    for j in range(node.chosen):
        column = &node.columns[j]
        if j and not column.choice and column.low == 0:
            column.low = least_points(column)
        if j and not column.choice and column.high == 0:
            column.high = -least_points(column)
        if j and not column.choice and has_costs and not apply_costs(node, j):
            return False
        if column.low > column.high:
            return False
    if limits_points(node):
        node.max_size = min(node.max_size, most_features_within_points(node))
    room = room_left(goal, node)
    if room == 0:
        node.count = node.chosen
    return room >= 0 and node.chosen - 1 + room >= node.min_size


cdef int propagate_with_choices(Workspace* w, const Goal* goal, Node* node) except -1 nogil:
    """The constraints are applied to a node that holds more models. A free feature that none of those uses
    goes."""
    cdef Mark mark = w.memory.top
    cdef Node wider
    cdef int kept = node.chosen, j
    without_choices(w, node, &wider)
    cdef bint feasible = propagate(w, goal, &wider)
    for j in range(wider.count):
        goal.column_of[wider.columns[j].feature] = j
    for j in range(node.chosen, node.count):
        if goal.column_of[node.columns[j].feature] >= 0:
            node.columns[kept], kept = node.columns[j], kept + 1
    for j in range(wider.count):
        goal.column_of[wider.columns[j].feature] = -1
    node.count, w.memory.top = kept, mark
    return feasible


cdef int propagate(Workspace* w, const Goal* goal, Node* node) except -1 nogil:
    """Narrow the node as far as the constraints go. Return 0 if it holds no feasible model."""
    cdef const Constraints* constraints = &node.problem.constraints
    cdef const ConstraintRow* row
    cdef int r, j, needed, applied, outcome = NARROWED
    while outcome == NARROWED:
        if not apply_sizes(goal, node):
            return 0
        if constraints.count == 0:
            return 1
        if node.extra:
            return propagate_with_choices(w, goal, node)
        for j in range(node.count):
            goal.column_of[node.columns[j].feature] = j
        needed, outcome = -1, UNCHANGED
        for r in range(constraints.count):
            row = &constraints.rows[r]
            if r == node.problem.variable_row:
                applied = apply_variables(goal, node, &needed)
            elif row.first_group < row.last_group:
                applied = apply_groups(w, goal.column_of, node, row)
            else:
                applied = apply_terms(goal.column_of, node, row, room_left(goal, node), &needed)
            if applied != UNCHANGED:
                outcome = applied
            if outcome == FAILED:
                break
        for j in range(node.count):
            goal.column_of[node.columns[j].feature] = -1
        if needed >= 0:
            choose(node, needed)
        spend(w, 20 + 2 * node.count + 2 * constraints.rows[constraints.count - 1].last_term)
    return outcome != FAILED
