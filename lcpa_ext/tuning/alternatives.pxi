# Which features to take together as a choice, and when to split one. The quadratic of a shrunken fit tells.
#
# Neighbouring thresholds, and other ways to write the same categories, each give a subtree much like the
# others'. Together they give one. Its bounds are lower by what the alternatives add to each other, which is
# affordable where even the subtree's best support is well over the cutoff.


# The quadratic's minimum over the columns that were added, with all others at 0.
cdef struct QuadraticFit:
    const ShrunkFit* shrunk
    ScoreTest test
    double value


cdef int fit_quadratic(Workspace* w, const ShrunkFit* shrunk, QuadraticFit* fit) except -1 nogil:
    """With no column added."""
    cdef const Expansion* e = &shrunk.e
    cdef int count = shrunk.count, stride = padded(count), i, j
    cdef double* rows = take_doubles(w, (count + 3) * stride)
    memset(rows, 0, (count + 3) * stride * sizeof(double))
    fit.shrunk, fit.value = shrunk, e.value
    fit.test = ScoreTest(count, stride, 0, rows, rows + stride, rows + 2 * stride, rows + 3 * stride)
    for i in range(count):
        for j in range(count):
            fit.test.gradient[j] -= e.hessian[i * e.stride + j] * e.point[i]
    for j in range(count):
        fit.value -= e.point[j] * (e.gradient[j] + fit.test.gradient[j] / 2)
        fit.test.gradient[j] += e.gradient[j]
        fit.test.diagonal[j] = e.hessian[j * e.stride + j]
        fit.test.least[j] = 1e-7 * fit.test.diagonal[j] + 1e-12
    return spend(w, 0.2 * count * count)


cdef inline int copy_fit(Workspace* w, const QuadraticFit* fit, QuadraticFit* copy) except -1 nogil:
    """The two share their steps so far, and only the latest copy may take more."""
    cdef size_t size = 2 * fit.test.stride * sizeof(double)
    copy[0] = fit[0]
    copy.test.gradient = <double*> memcpy(take(w, size), fit.test.gradient, size)
    copy.test.diagonal = copy.test.gradient + fit.test.stride
    return 0


cdef inline double gain_of(const QuadraticFit* fit, const Column* column) noexcept nogil:
    cdef int slot = fit.shrunk.slot[column.feature]
    return score_gain(&fit.test, slot)


cdef inline int add_to_fit(Workspace* w, const Column* column, QuadraticFit* fit) except -1 nogil:
    fit.value -= gain_of(fit, column)
    return eliminate(w, &fit.shrunk.e, fit.shrunk.slot[column.feature], &fit.test)


cdef int fit_chosen_quadratic(
    Workspace* w, const ShrunkFit* shrunk, const Node* node, QuadraticFit* fit
) except -1 nogil:
    """The node must descend from the shrunken fit's."""
    cdef int j
    fit_quadratic(w, shrunk, fit)
    for j in range(node.chosen):
        add_to_fit(w, &node.columns[j], fit)
    return 0


cdef double greedy_value(
    Workspace* w, const QuadraticFit* start, const Node* node, int first, int room
) except? -1 nogil:
    """After adding `room` of the columns from `first` on, each time the best."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit fit
    cdef double most, gain
    cdef int best, j
    copy_fit(w, start, &fit)
    for _ in range(room):
        best, most = -1, 0
        for j in range(first, node.count):
            gain = gain_of(&fit, &node.columns[j])
            if gain > most:
                best, most = j, gain
        if best >= 0:
            add_to_fit(w, &node.columns[best], &fit)
    w.memory.top = mark
    spend(w, room * node.count)
    return fit.value


cdef int gather_alternatives(
    Workspace* w, const QuadraticFit* chosen, Node* node, int room, int tail, double limit
) except -1 nogil:
    """Move up beside the first free column those before the tail that add little to it. Return how many are
    then at the front."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit fit
    cdef Column column
    cdef int end = node.chosen + 1, best, j
    cdef double least, gain
    copy_fit(w, chosen, &fit)
    add_to_fit(w, &node.columns[node.chosen], &fit)
    cdef double excess = greedy_value(w, &fit, node, end, room - 1) - limit
    cdef double allowed = max(excess, 0.0) * CHOICE_SHARE + CHOICE_ROWS * node.problem.row_weight
    while end < node.count - tail:
        best, least = -1, allowed
        for j in range(end, node.count - tail):
            gain = gain_of(&fit, &node.columns[j])
            if gain < least:
                best, least = j, gain
        if best < 0:
            break
        column = node.columns[best]
        memmove(node.columns + end + 1, node.columns + end, (best - end) * sizeof(Column))
        node.columns[end], end, allowed = column, end + 1, allowed - least
        add_to_fit(w, &column, &fit)
    w.memory.top = mark
    return end - node.chosen


cdef int choice_to_split(Workspace* w, const ShrunkFit* shrunk, const Node* node) except -1 nogil:
    """The first column of the choice whose alternatives add most to the best one of them."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit certain, fit
    cdef double most = -INFINITY, single
    cdef int best = 0, first = 1, end, j
    while not node.columns[first].choice:
        first += 1
    if shrunk == NULL or end_of_choice(node, first) - first == node.extra + 1:
        return first
    fit_quadratic(w, shrunk, &certain)
    for j in range(node.chosen):
        if not node.columns[j].choice:
            add_to_fit(w, &node.columns[j], &certain)
    for first in range(first, node.chosen):
        if node.columns[first].choice in (0, node.columns[first - 1].choice):
            continue
        end, single = end_of_choice(node, first), INFINITY
        copy_fit(w, &certain, &fit)
        for j in range(node.chosen):
            if node.columns[j].choice and not first <= j < end:
                add_to_fit(w, &node.columns[j], &fit)
        for j in range(first, end):
            single = min(single, fit.value - gain_of(&fit, &node.columns[j]))
        for j in range(first, end):
            add_to_fit(w, &node.columns[j], &fit)
        if best == 0 or (single - fit.value) / (end - first) ** SPLIT_POWER > most:
            best, most = first, (single - fit.value) / (end - first) ** SPLIT_POWER
    w.memory.top = mark
    return best


cdef int is_too_loose(
    Workspace* w, const ShrunkFit* shrunk, const Node* node, int room, double limit
) except -1 nogil:
    """Whether so many of the node's supports would stay open that it had better split a choice now."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit fit
    fit_chosen_quadratic(w, shrunk, node, &fit)
    cdef double best = greedy_value(w, &fit, node, node.chosen, room)
    w.memory.top = mark
    return limit - best > LOOSE_CHOICE * (fit.value - best)


cdef inline double lift_guess(const ShrunkFit* shrunk, const Node* node) noexcept nogil:
    return CHOICE_LIFT * shrunk.e.total_curvature * node.scale * node.scale / 8 if shrunk != NULL and on_lattice(node) else 0
