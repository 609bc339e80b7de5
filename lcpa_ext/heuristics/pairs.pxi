# Pairs of features that promise more together than apart, such as two thresholds that mark out a band.
#
# The score test for a pair needs its entry of the Hessian. That follows from the diagonal if both columns are
# 0/1 and one of the four combinations never occurs, as with the thresholds or categories of one variable.

cdef enum Overlap:
    UNRELATED
    DISJOINT
    FIRST_INSIDE
    SECOND_INSIDE
    COVERING

cdef struct PairProposal:
    double estimate  # of the change in the objective
    double steps[2]
    int columns[2]


cdef inline bint is_indicator(const Column* column) noexcept nogil:
    return column.kind == BITS and column.bottom + column.top == 1 and column.bottom * column.top == 0


cdef Overlap overlap_of(const Column* first, const Column* second, Py_ssize_t rows) noexcept nogil:
    cdef uint64_t flip_first = -<int> (first.top == 0), flip_second = -<int> (second.top == 0), used
    cdef uint64_t both = 0, only_first = 0, only_second = 0, neither = 0, a, b
    cdef Py_ssize_t i
    if not (is_indicator(first) and is_indicator(second)):
        return UNRELATED
    for i in range((rows + 63) // 64):
        used = ~(<uint64_t> 0) >> max(64 * (i + 1) - rows, 0)
        a = ((<const uint64_t*> first.data)[i] ^ flip_first) & used
        b = ((<const uint64_t*> second.data)[i] ^ flip_second) & used
        both, only_first, only_second = both | a & b, only_first | a & ~b, only_second | b & ~a
        neither |= ~(a | b) & used
        if both and only_first and only_second and neither:
            return UNRELATED
    if not both:
        return DISJOINT
    return FIRST_INSIDE if not only_first else SECOND_INSIDE if not only_second else COVERING


cdef const uint8_t* find_overlaps(Workspace* w, const Node* node) except NULL nogil:
    """[feature][distance - 1]: its Overlap with the next few features, up to the first unrelated one."""
    cdef uint8_t* overlaps = <uint8_t*> zeros(w, (node.problem.features + 1) * PAIR_DISTANCE)
    cdef int i, j, distance
    cdef Overlap overlap
    for i in range(node.chosen, node.count):
        j = i
        for j in range(i + 1, node.count):
            distance = node.columns[j].feature - node.columns[i].feature
            if not 0 < distance <= PAIR_DISTANCE:
                break
            overlap = overlap_of(&node.columns[i], &node.columns[j], node.rows)
            if overlap == UNRELATED:
                break
            overlaps[node.columns[i].feature * PAIR_DISTANCE + distance - 1] = overlap
        spend(w, (j - i) * (5 + node.rows / 50))
    return overlaps


cdef inline double within_range(const Node* node, int j, double step) noexcept nogil:
    """The nearest coefficient on the same side of 0 that the column may have; 0 if there is none."""
    cdef const Column* column = &node.columns[j]
    cdef double most = column.high if step > 0 else -column.low
    if most <= 0:
        return 0
    if node.problem.free_scale:
        return step
    return clamp(fabs(step), node.scale * least_points(column), most * node.scale) * (1 if step > 0 else -1)


cdef inline void consider_pair(
    const Proposals* p, int i, int j, uint8_t overlap, PairProposal* best
) noexcept nogil:
    """Pairs that nearly depend on the support are left out: the Hessian is summed in floats."""
    cdef const ScoreTest* test = &p.test
    cdef const double* top = p.e.hessian  # a 0/1 column's entry in the intercept's row is its diagonal one
    cdef double cross = (
        0 if overlap == DISJOINT
        else top[i] if overlap == FIRST_INSIDE
        else top[j] if overlap == SECOND_INSIDE
        else top[i] + top[j] - top[0]
    )
    cdef double first = test.diagonal[i], second = test.diagonal[j], a, b, slope, bend, length, jump, change
    cdef int step
    for step in range(test.steps):
        cross -= test.done[step * test.stride + i] * test.done[step * test.stride + j]
    cdef double determinant = first * second - cross * cross
    if not (first > 1e-4 * top[i] and second > 1e-4 * top[j] and determinant > 1e-3 * first * second):
        return
    a = (cross * test.gradient[j] - second * test.gradient[i]) / determinant
    b = (cross * test.gradient[i] - first * test.gradient[j]) / determinant
    slope = a * test.gradient[i] + b * test.gradient[j]
    if not slope / 2 < min(best.estimate, -LEAST_SYNERGY * (score_gain(test, i) + score_gain(test, j))):
        return
    jump, length = max(fabs(a), fabs(b)), 1
    bend = stiffening(jump)
    if jump > 2:
        length = min(1 / bend, longest_jump(jump) / jump)
    a, b = within_range(&p.node, i, length * a), within_range(&p.node, j, length * b)
    change = a * test.gradient[i] + b * test.gradient[j]
    change += bend * (a * a * first / 2 + a * b * cross + b * b * second / 2)
    if a != 0 and b != 0 and change < best.estimate:
        best.estimate, best.steps[0], best.steps[1], best.columns[0], best.columns[1] = change, a, b, i, j


cdef int best_pairs(
    Workspace* w, const Proposals* p, const uint8_t* overlaps, const uint8_t* barred, const int* variable,
    PairProposal* out,
) except -1 nogil:
    """Fill `out` with the best pair from each of the best few runs of related columns. Return how many."""
    cdef const Node* node = &p.node
    cdef int found = 0, i, j, distance, feature, k
    cdef uint8_t overlap
    cdef PairProposal best
    best.estimate = 0
    for i in range(node.chosen, node.count):
        feature, j = node.columns[i].feature, i + 1
        for j in range(i + 1, node.count + 1):
            distance = node.columns[j].feature - feature if j < node.count else 0
            overlap = overlaps[feature * PAIR_DISTANCE + distance - 1] if 0 < distance <= PAIR_DISTANCE else 0
            if not overlap or variable[feature] != variable[feature + distance]:
                break
            if not (barred[feature] or barred[feature + distance]):
                consider_pair(p, i, j, overlap, &best)
        if j == i + 1 and best.estimate < 0:
            if found < PAIRS_FITTED or best.estimate < out[PAIRS_FITTED - 1].estimate:
                k = min(found, PAIRS_FITTED - 1)
                while k and best.estimate < out[k - 1].estimate:
                    out[k], k = out[k - 1], k - 1
                out[k], found = best, min(found + 1, PAIRS_FITTED)
            best.estimate = 0
        spend(w, (j - i) * (4 + 0.5 * node.chosen))
    return found
