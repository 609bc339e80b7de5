# What a relaxation under a fixed scale charges each column: the convex envelope of its points' costs, and its
# use of a budget. Both are linear between the column's corners.
#
# The budget is the limit on the points' magnitudes, if there is one. Otherwise it is the room on the card. A
# free feature then takes a whole place at the value that is cheapest for its size, given the price of a
# place, and a share of one up to there. That is the perspective of its cost. With no cost it is the end of
# its range.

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


cdef inline double relaxed_fee(const Node* node, int j) noexcept nogil:
    """For using a free column. Its least penalty is left out where the node's least size already pays
    some."""
    return node.columns[j].surcharge + (node.problem.penalty if node.min_size <= places_taken(node) else 0)


cdef inline double relaxed_cost(const Node* node, int j, double points) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    if j == 0 or points == 0:
        return 0 if j == 0 or j >= node.chosen or column.choice else INFINITY
    return extra_cost(node, column, points) + (relaxed_fee(node, j) if j >= node.chosen else 0)


cdef double filling_points(const Node* node, int j, double end, double price) noexcept nogil:
    """From 0 to one end of free column j's range, the value that takes a whole place."""
    cdef double best = end, least = INFINITY, points = end, cost
    while points != 0 and has_extra_costs(node, &node.columns[j]):
        cost = (price + relaxed_cost(node, j, points)) / fabs(points)
        if cost < least:
            best, least = points, cost
        points -= 1 if end > 0 else -1
    return best


# One column's corners so far.
cdef struct Hull:
    Corner* corners
    int count


cdef inline void add_corner(const Node* node, int j, double points, Hull* hull) noexcept nogil:
    """Add a value above all so far, in place of those that it shows to be above the envelope of the costs. A
    corner on the envelope stays, since the use of the budget may bend there."""
    cdef const Column* column = &node.columns[j]
    cdef bint takes_place = j >= node.chosen and points != 0
    cdef Corner new = Corner(node.scale * points, relaxed_cost(node, j, points), takes_place)
    cdef Corner a, b
    if j and limits_points(node):
        new.use = max(fabs(points), least_points(column) if j < node.chosen and not column.choice else 0)
    if isinf(new.cost) or (hull.count and not new.value > hull.corners[hull.count - 1].value):
        return
    while hull.count > 1:
        a, b = hull.corners[hull.count - 2], hull.corners[hull.count - 1]
        if (b.cost - a.cost) * (new.value - b.value) <= (new.cost - b.cost) * (b.value - a.value):
            break
        hull.count -= 1
    hull.corners[hull.count], hull.count = new, hull.count + 1


cdef int list_corners(const Node* node, int j, double price, Corner* corners) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    cdef Hull hull = Hull(corners, 0)
    cdef double points = column.low, below = 0, above = 0
    cdef int side
    add_corner(node, j, points, &hull)
    if has_extra_costs(node, column):
        if j >= node.chosen and not limits_points(node):
            below = filling_points(node, j, column.low, price)
            above = filling_points(node, j, column.high, price)
        while points < column.high:
            points += 1
            if points == 0 or not below < points < above:
                add_corner(node, j, points, &hull)
    elif j and (j >= node.chosen or limits_points(node)):
        for side in range(-1, 2):
            points = side if j < node.chosen and not (column.choice or column.continuous) else 0
            if column.low < points < column.high:
                add_corner(node, j, points, &hull)
    add_corner(node, j, column.high, &hull)
    if hull.count == 0:  # every value is barred, which propagation will find
        corners[0], hull.count = Corner(node.scale * column.low, 0, 0), 1
    return hull.count


cdef int make_envelopes(Workspace* w, const Node* node, double price, Envelopes* out) except -1 nogil:
    """`price` is a guess at that of a place."""
    cdef const Column* column
    cdef size_t most = 0
    cdef int j
    for j in range(node.count):
        column = &node.columns[j]
        most += <size_t> (column.high - column.low) + 1 if has_extra_costs(node, column) else 4
    out.corners, out.first = <Corner*> take(w, most * sizeof(Corner)), take_ints(w, node.count + 1)
    out.budget, out.first[0] = budget_of(node), 0
    for j in range(node.count):
        out.first[j + 1] = out.first[j] + list_corners(node, j, price, out.corners + out.first[j])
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
