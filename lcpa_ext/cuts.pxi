# Cuts: planes under the loss, and the bound that one gives over a node.
#
# For any split of a row's weight into A and B, its loss at score s is A softplus(-s) + B softplus(s) +
# (A - pos) s. The first two terms are at least the entropy of (A, B) whatever s is, so the sum of entropies
# plus a linear function of the coefficients lies below the loss everywhere. Nothing has to have converged.
# Lattice cut: where every model's scores are whole multiples of the scale, the least of the two terms over
# those multiples may stand in for the entropy.

cdef struct Cut:
    double height  # loss(v) >= height + slope . v, with v in log-odds
    double* slope
    double* error  # how far rounding may have moved each slope
    bint clipped  # some row's split was out of range


cdef inline doubles row_height(Worker* w, doubles a, doubles b, double lattice) noexcept nogil:
    """The least of a softplus(-s) + b softplus(s): over all s, or over multiples of `lattice` if not 0."""
    cdef doubles rare = smaller(a, b), weight = a + b
    cdef doubles odds = larger(divide(rare, larger(a, b) + 1e-300), splat(1e-30))
    cdef doubles best = -logarithm(odds)
    cdef doubles entropy = weight * log_one_plus(odds) + rare * best
    cdef doubles points, k, below, above
    if lattice == 0:
        return entropy
    points = best * (1 / lattice)
    k = nearest(smaller(larger(points - 0.5, splat(0.0)), splat(14.0)))
    below = weight * look_up(w.softplus, k) + rare * lattice * k
    above = weight * look_up(w.softplus, k + 1.0) + rare * lattice * (k + 1.0)
    return if_less(points, splat(15.0), smaller(below, above), entropy)


cdef inline bint on_lattice(Worker* w, const Node* node) noexcept nogil:
    return not w.free_scale and all_whole(node)


cdef int make_cut(
    Worker* w, const Node* node, const Expansion* e, bint lattice, Cut* cut, Expansion* pinned
) except -1 nogil:
    """The cut whose residuals are those that the expansion predicts at the columns' values.

    After a Newton step its slope is zero to rounding, save on columns at a bound, unless a residual had to
    be clipped. `pinned`, unless NULL, gets the expansion's rows with the clipped ones held at their limit.
    """
    cdef doubles residual[BLOCK_VECTORS]
    cdef doubles buffer[BLOCK_VECTORS]
    cdef doubles height, pos, neg, before, wanted, moved, mass = splat(0.0), excess = splat(0.0)
    cdef double* step = take_doubles(w, node.count)
    cdef double spacing = node.scale if lattice else 0, rounding = DBL_EPSILON * (48 + blocks_in(node) / 2)
    cdef Py_ssize_t block, start, vectors, i, at
    cdef int j
    cut.slope, cut.error = <double*> zeros(w, node.count * sizeof(double)), take_doubles(w, node.count)
    cut.height = 0
    CNT[12] += 1  # DEBUG
    for j in range(node.count):
        step[j] = node.columns[j].value - e.point[j]
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors, height = block_vectors(node, start), splat(0.0)
        combine(node, step, start, vectors, residual, buffer)
        for i in range(vectors):
            at = start // WIDTH + i
            pos, neg = (<const doubles*> node.pos)[at], (<const doubles*> node.neg)[at]
            before = (<doubles*> e.residual)[at]
            wanted = before + (<doubles*> e.curvature)[at] * residual[i]
            residual[i] = smaller(larger(wanted, -pos), neg)
            moved = absolute(wanted - residual[i])
            excess += moved
            mass += absolute(before) + absolute(residual[i]) + (<doubles*> e.curvature)[at]
            height += row_height(w, pos + residual[i], neg - residual[i], spacing)
            if pinned != NULL:
                (<doubles*> pinned.residual)[at] = if_less(splat(0.0), moved, residual[i], before)
                (<doubles*> pinned.curvature)[at] = if_less(
                    splat(0.0), moved, splat(0.0), (<doubles*> e.curvature)[at]
                )
        cut.height += total(height)
        for j in range(node.count):
            cut.slope[j] += dot_column(&node.columns[j], start, vectors, residual, buffer)
        spend(w, 80 + 4 * node.count + vectors * (9 + 0.65 * node.count))
    # The margins cover the rounding of each sum, at one part in 2**53 a term, and of the merged weights.
    cut.height -= rounding * (cut.height + 1) + w.fuzz * cut.height
    cut.clipped = total(excess) > 0
    for j in range(node.count):
        cut.error[j] = rounding * total(mass) * node.columns[j].size
    price_sides(w, node, e, step, cut)
    return 0


cdef void price_sides(Worker* w, const Node* node, const Expansion* e, double* step, Cut* cut) noexcept nogil:
    """Add price * (row . v - limit), which no feasible model makes positive, for each side row."""
    cdef const double* row
    cdef double price, limit
    cdef int r, j
    for r in range(w.sides.count):
        row, price = w.sides.rows + r * w.sides.stride, e.price[r]
        for j in range(node.count):
            price += e.spring[r] * row[node.columns[j].feature] * step[j]
        limit = w.sides.high[r] if price > 0 else w.sides.low[r]
        if price == 0 or isinf(limit):
            continue
        cut.height -= price * limit + 8 * DBL_EPSILON * fabs(price * limit)
        for j in range(node.count):
            cut.slope[j] += price * row[node.columns[j].feature]
            cut.error[j] += 64 * DBL_EPSILON * fabs(price * row[node.columns[j].feature])


cdef double sum_of_lowest(double* terms, int count, int most) noexcept nogil:
    """The sum of the `most` lowest terms, which are moved to the front."""
    cdef double result = 0
    cdef int i, j, lowest
    for i in range(min(most, count)):
        if most < count:
            lowest = i
            for j in range(i + 1, count):
                if terms[j] < terms[lowest]:
                    lowest = j
            terms[i], terms[lowest] = terms[lowest], terms[i]
        result += terms[i]
    return result


cdef double bound_from(Worker* w, const Node* node, const Cut* cut) except? -1 nogil:
    """The least that the cut allows the loss of a model in the node to be.

    Each column takes the end of its range that the slope favours, and only as many free features as a
    model has room for can take anything. With a fixed scale, rounding errors count against the bound.
    A free scale can multiply any downward slope without limit, so the cut gives its height only if no
    model's direction slopes down by more than rounding, and gives nothing otherwise.
    """
    cdef double* terms = take_doubles(w, node.count)
    cdef double least = 0, slack, low, high
    cdef int j
    for j in range(w.free_scale, node.count):
        low, high = node.columns[j].low, node.columns[j].high
        slack = cut.error[j] if w.free_scale else -cut.error[j]
        terms[j] = min(cut.slope[j] * low + slack * fabs(low), cut.slope[j] * high + slack * fabs(high))
        if j >= node.chosen or low < 0 < high:
            terms[j] = min(terms[j], 0.0)
        if j < node.chosen:
            least += terms[j]
    least += sum_of_lowest(terms + node.chosen, node.count - node.chosen, w.max_size + 1 - node.chosen)
    if not w.free_scale:
        return cut.height + node.scale * least
    return cut.height if least >= 0 and fabs(cut.slope[0]) <= cut.error[0] else 0
