# Which column's range of points to split.

cdef enum:
    # The depth down to which a dominant column's sign is split. Each split adds two relaxations, and tables
    # have few such columns.
    MOST_SIGN_SPLITS = 8
    # A dominant column's range is this many times that of most others. With points up to 5, one point on it
    # then outweighs two of them.
    DOMINANCE = 10
    # An intercept with more values is not split, but fitted once the points are fixed. Where rounding keeps
    # planes from closing its neighbours, splitting would try them one at a time.
    MOST_SPLIT_INTERCEPTS = 2000


cdef inline double span_of(const Column* column) noexcept nogil:
    return column.most - column.least


cdef int dominant_column(const Node* node, int depth) noexcept nogil:
    """Under a free scale with nothing chosen: the widest column, if it dwarfs two thirds of all; else -1."""
    cdef const Column* columns = node.columns
    cdef int widest = 1, dwarfed = 0, j
    if not node.problem.free_scale or node.chosen > 1 or node.count < 5 or depth > MOST_SIGN_SPLITS:
        return -1
    for j in range(2, node.count):
        if columns[j].continuous:
            continue
        if columns[widest].continuous or span_of(&columns[j]) > span_of(&columns[widest]):
            widest = j
    for j in range(1, node.count):
        dwarfed += DOMINANCE * span_of(&columns[j]) < span_of(&columns[widest])
    return widest if 3 * dwarfed >= 2 * (node.count - 1) else -1


cdef int steepest_column(const Node* node, int first, const double* slope) noexcept nogil:
    """Of the columns from `first` on, the one whose points can lower a plane most."""
    cdef double least = INFINITY, term
    cdef int best = first, j
    for j in range(first, node.count):
        term = min(slope[j] * node.columns[j].low, slope[j] * node.columns[j].high)
        if term < least:
            best, least = j, term
    return best


cdef int anchor_column(const Node* node) noexcept nogil:
    """With a free scale, the largest coefficient is fixed first, which gives the others their unit."""
    cdef int j, best = -1
    for j in range(1, node.count):
        if node.columns[j].low == node.columns[j].high:
            return -1
        if node.columns[j].continuous:
            continue
        if best < 0 or fabs(node.columns[j].value) > fabs(node.columns[best].value):
            best = j
    return best


cdef int branching_column(Workspace* w, const Node* node, const Expansion* e) except -2 nogil:
    """The column for which moving to a whole value costs most."""
    cdef int j, best = anchor_column(node) if node.problem.free_scale else -1
    if best >= 0:
        return best
    cdef double* variances = take_doubles(w, node.count)
    cdef double points, distance, cost, most = 0
    find_variances(w, node, e, variances)
    cdef bint long_range = node.columns[0].high - node.columns[0].low > MOST_SPLIT_INTERCEPTS
    cdef int first = node.problem.free_scale or (long_range and not has_one_choice_of_points(node))
    for j in range(first, node.count):
        if can_split(node, j):
            points = relaxed_points(node, j)
            distance = fabs(points - rint(points))
            if 0 < j < node.chosen and fabs(points) < 1:
                distance = 1 - fabs(points)
            cost = (distance + 0.2) ** 2 / variances[j]
            if best < 0 or cost > most:
                best, most = j, cost
    return best
