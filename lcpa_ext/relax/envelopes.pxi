# What a relaxation under a fixed scale charges each column: the convex envelope of its points' costs, and its
# use of a budget. Both are linear between the column's corners.
#
# The budget is the limit on the points' magnitudes, if there is one. Otherwise it is the room on the card, of
# which a free feature with points p takes up at least p / (the end of its range on that side).

cdef struct Corner:
    double value  # in log-odds
    double cost  # beyond what every model of the node pays
    double use

cdef struct Envelopes:
    Corner* corners  # each column's, in rising order
    int* first  # by column, and one more: where its corners start
    double budget


cdef inline bint limits_points(const Node* node) noexcept nogil:
    return node.problem.max_points < INFINITY


cdef inline double budget_of(const Node* node) noexcept nogil:
    return node.problem.max_points if limits_points(node) else places_left(node)


cdef inline double use_of_budget(const Node* node, int j, double points) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    if j and limits_points(node):
        return max(fabs(points), least_points(column) if j < node.chosen and not column.choice else 0)
    if j < node.chosen or points == 0:
        return 0
    return points / (column.high if points > 0 else column.low)


cdef inline double relaxed_fee(const Node* node, int j) noexcept nogil:
    """For using a free column. Its least penalty is left out where the node's least size already pays
    some."""
    return node.columns[j].surcharge + (node.problem.penalty if node.min_size <= places_taken(node) else 0)


cdef inline double relaxed_cost(const Node* node, int j, double points) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    if j == 0 or points == 0:
        return 0 if j == 0 or j >= node.chosen or column.choice else INFINITY
    return extra_cost(node, column, points) + (relaxed_fee(node, j) if j >= node.chosen else 0)


cdef inline int add_corner(const Node* node, int j, double points, Corner* corners, int count) noexcept nogil:
    """Add a value above all so far, in place of those that it shows to be above the envelope of the costs. A
    corner on the envelope stays, since the use of the budget may bend there. Return the new count."""
    cdef double cost = relaxed_cost(node, j, points)
    cdef Corner new = Corner(node.scale * points, cost, use_of_budget(node, j, points))
    cdef Corner a, b
    if isinf(new.cost) or (count and not new.value > corners[count - 1].value):
        return count
    while count > 1:
        a, b = corners[count - 2], corners[count - 1]
        if (b.cost - a.cost) * (new.value - b.value) <= (new.cost - b.cost) * (b.value - a.value):
            break
        count -= 1
    corners[count] = new
    return count + 1


cdef int list_corners(const Node* node, int j, Corner* corners) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    cdef double points = column.low, unit = least_points(column)
    cdef int count = add_corner(node, j, points, corners, 0), side
    if has_extra_costs(node, column):
        while points < column.high:
            points += 1
            count = add_corner(node, j, points, corners, count)
    elif j and (j >= node.chosen or limits_points(node)):
        for side in range(-1, 2):
            points = side * unit if j < node.chosen and not (column.choice or column.continuous) else 0
            if column.low < points < column.high:
                count = add_corner(node, j, points, corners, count)
    count = add_corner(node, j, column.high, corners, count)
    if count == 0:  # every value is barred, which propagation will find
        corners[0], count = Corner(node.scale * column.low, 0, 0), 1
    return count


cdef int make_envelopes(Workspace* w, const Node* node, Envelopes* out) except -1 nogil:
    cdef const Column* column
    cdef size_t most = 0
    cdef int j
    for j in range(node.count):
        column = &node.columns[j]
        most += <size_t> (column.high - column.low) + 1 if has_extra_costs(node, column) else 4
    out.corners, out.first = <Corner*> take(w, most * sizeof(Corner)), take_ints(w, node.count + 1)
    out.budget, out.first[0] = budget_of(node), 0
    for j in range(node.count):
        out.first[j + 1] = out.first[j] + list_corners(node, j, out.corners + out.first[j])
    return spend(w, 3 * most)


cdef inline int corner_below(const Envelopes* envelopes, int j, double value) noexcept nogil:
    """The last corner of column j that is not above the value; else its first."""
    cdef int k = envelopes.first[j]
    while k + 1 < envelopes.first[j + 1] and envelopes.corners[k + 1].value <= value:
        k += 1
    return k


cdef Corner charges(const Envelopes* envelopes, const Node* node) noexcept nogil:
    """The sums of the costs and of the uses, at the columns' values."""
    cdef Corner sums = Corner(0, 0, 0)
    cdef const Corner* below
    cdef double share
    cdef int j, k
    for j in range(1, node.count):
        k = corner_below(envelopes, j, node.columns[j].value)
        below = envelopes.corners + k
        sums.cost, sums.use = sums.cost + below.cost, sums.use + below.use
        if k + 1 < envelopes.first[j + 1]:
            share = (node.columns[j].value - below.value) / (below[1].value - below.value)
            sums.cost += share * (below[1].cost - below.cost)
            sums.use += share * (below[1].use - below.use)
    return sums
