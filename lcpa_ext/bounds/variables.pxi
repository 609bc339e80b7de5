# Propagation for the limit on variables, and for the variables that a node requires to be used.
#
# Each required variable that has no chosen feature yet takes up a place in the model's size, and every
# required or used one takes up a place among the variables. A feature goes only if it would need a place that
# is not left.

cdef enum VariableState:
    UNDECIDED
    PENDING  # required, with no chosen feature; PENDING + k once k more of its columns have been seen
    IN_USE = -1

cdef struct VariableCounts:
    int in_use, pending, required


cdef VariableCounts mark_variables(const Goal* goal, const Node* node) noexcept nogil:
    """Set `goal.variable_state` for the variables of the node's columns, and count them."""
    cdef VariableCounts counts = VariableCounts(0, 0, 0)
    cdef const Column* column
    cdef int* state
    cdef int j
    for j in range(1, node.count):
        goal.variable_state[node.columns[j].variable] = UNDECIDED
    for j in range(1, node.count):
        column = &node.columns[j]
        state = &goal.variable_state[column.variable]
        if column.variable < 0 or state[0] == IN_USE:
            continue
        counts.required += column.required if state[0] == UNDECIDED else 0
        if j < node.chosen:
            state[0], counts.in_use = IN_USE, counts.in_use + 1
        elif column.required:
            counts.pending += state[0] == UNDECIDED
            state[0] += 1
    return counts


cdef inline bint is_undecided(const Goal* goal, const Column* column) noexcept nogil:
    return column.variable >= 0 and goal.variable_state[column.variable] == UNDECIDED


cdef Narrowing apply_variables(const Goal* goal, Node* node, int* needed) noexcept nogil:
    """This may also set `needed` to the only column of a required variable."""
    cdef VariableCounts counts = mark_variables(goal, node)
    cdef int places = node.problem.max_variables - counts.in_use - counts.pending
    cdef int room = room_left(goal, node) - counts.pending, state, j
    cdef Narrowing outcome = UNCHANGED
    cdef Column* column
    if places < 0 or room < 0 or counts.required < node.required:
        return FAILED
    node.min_size = max(node.min_size, node.chosen - 1 + counts.pending)
    for j in range(node.chosen, node.count):
        column = &node.columns[j]
        state = goal.variable_state[column.variable]
        if state == PENDING:
            needed[0], outcome = j, NARROWED
        elif (room == 0 and state < PENDING) or (places == 0 and is_undecided(goal, column)):
            column.low = column.high = 0
            outcome = NARROWED
    return outcome
