# Which column's range of points to split.


cdef int anchor_column(const Node* node) noexcept nogil:
    """With a free scale, the largest coefficient is fixed first, which gives the others their unit."""
    cdef int j, best = -1
    for j in range(1, node.count):
        if node.columns[j].low == node.columns[j].high:
            return -1
        if best < 0 or fabs(node.columns[j].value) > fabs(node.columns[best].value):
            best = j
    return best


cdef inline double relaxed_points(const Node* node, int j) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    cdef double points = column.value / node.scale if node.scale > 0 else 0
    return clamp(points, column.low, column.high) if points == points else column.low


cdef int branching_column(Workspace* w, const Node* node, const Expansion* e) except -1 nogil:
    """The column for which moving to a whole value costs most."""
    cdef int j, best = anchor_column(node) if node.problem.free_scale else -1
    if best >= 0:
        return best
    cdef double* variances = take_doubles(w, node.count)
    cdef double points, distance, cost, most = 0
    find_variances(w, node, e, variances)
    for j in range(node.problem.free_scale, node.count):
        if node.columns[j].low < node.columns[j].high:
            points = relaxed_points(node, j)
            distance = fabs(points - rint(points))
            if 0 < j < node.chosen and fabs(points) < 1:
                distance = 1 - fabs(points)
            cost = (distance + 0.2) ** 2 / variances[j]
            if best < 0 or cost > most:
                best, most = j, cost
    return best
