# The least objective that a plane allows under a fixed scale, with each feature charged for its points.
#
# The objective is at least the plane plus the penalties. Under a limit on the points' magnitudes, any price
# times their excess over it may be added, since no feasible model makes that positive. The sum has a term for
# each feature, so each takes its own best value, and only the limits on size tie them together.

cdef inline bint has_real_costs(const Node* node) noexcept nogil:
    """Whether this bound can be higher than the plane's own plus the least penalties, by enough to matter."""
    cdef const Problem* problem = node.problem
    if problem.free_scale:
        return False
    return problem.most_penalty > 1e-5 or problem.extra_costs != NULL or limits_points(node)


cdef double least_used_term(
    const Node* node, const Column* column, double slope, double price
) noexcept nogil:
    """The least of slope * points + price * |points| + their cost beyond the surcharge, over the column's
    points other than 0. Without such costs it is linear on each side of 0, and so least at an end of one."""
    cdef double least = INFINITY, unit = least_points(column), points = column.low
    if has_extra_costs(node, column):
        while points <= column.high:
            if points != 0:
                least = min(least, slope * points + price * fabs(points) + extra_cost(node, column, points))
            points += 1
        return least
    if column.high > 0:
        least = (slope + price) * (column.high if slope + price < 0 else max(column.low, unit))
    if column.low < 0:
        least = min(least, (slope - price) * (column.low if slope > price else min(column.high, -unit)))
    return least


cdef double least_of_choice(const double* terms, int count) noexcept nogil:
    """A model uses at least one of the alternatives, and at best all that lower the sum."""
    cdef double lowest = INFINITY, negative = 0
    cdef int k
    for k in range(count):
        lowest, negative = min(lowest, terms[k]), negative + min(terms[k], 0.0)
    return negative if lowest < 0 else lowest


cdef double least_objective(
    Workspace* w, const Node* node, const Plane* plane, double price
) except? -1 nogil:
    """Of any feasible model in the node. `price`, of a point, counts only under a limit on them."""
    cdef Mark mark = w.memory.top
    cdef double* terms = take_doubles(w, node.count)
    cdef const Column* column = &node.columns[0]
    cdef double slope = node.scale * plane.slope[0], error = node.scale * plane.error[0], least, magnitude
    cdef int needed = max(node.min_size - (node.chosen - 1), 0), free = node.count - node.chosen, end, j
    price = price if limits_points(node) and price > 0 else 0
    least = plane.height - (price * node.problem.max_points if price else 0)
    magnitude = fabs(plane.height) + fabs(least) + fabs(slope) * max(-column.low, column.high)
    least += min(slope * column.low, slope * column.high) - error * max(-column.low, column.high)
    for j in range(1, node.count):
        column, slope = &node.columns[j], node.scale * plane.slope[j]
        terms[j] = least_used_term(node, column, slope, price - node.scale * plane.error[j])
        terms[j] += node.problem.penalty + column.surcharge
        magnitude += (fabs(slope) + price) * max(-column.low, column.high)
    j = 1
    while j < node.chosen:
        end = end_of_choice(node, j) if node.columns[j].choice else j + 1
        least, j = least + least_of_choice(terms + j, end - j), end
    if needed > free:
        least = INFINITY
    elif needed:
        least += sum_of_lowest(terms + node.chosen, free, needed)
    for j in range(node.chosen + needed, node.count):
        terms[j] = min(terms[j], 0.0)
    if needed < free:
        least += sum_of_lowest(terms + node.chosen + needed, free - needed, places_left(node) - needed)
    w.memory.top = mark
    spend(w, 20 + 8 * node.count)
    return objective_from_below(node, least, magnitude)


cdef inline bint is_closed_by_objective(const Goal* goal, double least) noexcept nogil:
    """`least` is from `least_objective`."""
    return least >= objective_limit(goal)
