# Advice under real penalties: when to split by size, and how costs on points pull at a fit.

cdef inline bint worth_splitting_sizes(const Node* node, int room, double limit) noexcept nogil:
    cdef int sizes = places_taken(node) + room - node.min_size
    return room > 2 and sizes * node.problem.penalty > SIZE_SPLIT_SHARE * limit


cdef bint has_costs_to_relax(const Node* node) noexcept nogil:
    """Whether a support's relaxed points cost more than its surcharges, or are over the limit on their
    sum."""
    cdef double magnitude = 0, points
    cdef int j
    if node.problem.extra_costs == NULL and not limits_points(node):
        return False
    for j in range(1, node.count):
        points = relaxed_points(node, j)
        magnitude += max(fabs(points), 1.0)
        points = ceil(points) if points > 0 else floor(points)
        if fabs(points) > 1 and 0 < extra_cost(node, &node.columns[j], points) < INFINITY:
            return True
    return magnitude > node.problem.max_points
