# Penalties that depend on a feature's points.
#
# A column's surcharge is the least that any of its values costs, so every model pays at least that. It is
# exact once the points are fixed. A value that costs infinity is in no model.

cdef bint apply_costs(Node* node, int j) noexcept nogil:
    """Take barred values off the ends of a column's range, and bring its surcharge up to date. Return whether
    a value other than 0 is left."""
    cdef Column* column = &node.columns[j]
    cdef const double* costs = node.problem.extra_costs[column.feature]
    cdef double least = INFINITY
    cdef Py_ssize_t low, high, points
    if costs == NULL:
        return True
    low, high = <Py_ssize_t> column.low, <Py_ssize_t> column.high
    while low <= high and isinf(costs[low]):
        low += 1
    while low <= high and isinf(costs[high]):
        high -= 1
    for points in range(low, high + 1):
        if points != 0:
            least = min(least, costs[points])
    column.low, column.high = low, high
    if least < INFINITY:
        column.surcharge = node.problem.penalties[column.feature] - node.problem.penalty + least
    return least < INFINITY
