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
    double* price  # of each side row
    double side_height  # the part of the height that comes from their limits
    double* step  # from the expansion's point
    double* residual  # A - pos, for each row
    int* clipped  # the rows whose residual was out of range
    int clips
    double excess  # how far out, in all
    double mass  # of the terms that were added up for the residuals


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


cdef int allocate_cut(Worker* w, const Node* node, Cut* cut) except -1 nogil:
    cut.slope = take_doubles(w, 3 * node.count + w.sides.count)
    cut.error, cut.step = cut.slope + node.count, cut.slope + 2 * node.count
    cut.price, cut.mass = cut.slope + 3 * node.count, 0
    cut.residual = take_doubles(w, vectors_in(node.rows) * WIDTH)
    cut.clipped = take_ints(w, node.rows + WIDTH)
    return 0


cdef int predict_residuals(Worker* w, const Node* node, const Expansion* e, Cut* cut) except -1 nogil:
    """The residuals that the expansion predicts at the columns' values, clipped to their range."""
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef doubles* residual = <doubles*> cut.residual
    cdef doubles before, wanted, moved, mass = splat(0.0), excess = splat(0.0)
    cdef Py_ssize_t block, start, vectors, at
    cdef uint32_t lanes
    cdef int j, clips = 0
    for j in range(node.count):
        cut.step[j] = node.columns[j].value - e.point[j]
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        combine(node, cut.step, start, vectors, residual + start // WIDTH)
        for at in range(start // WIDTH, start // WIDTH + vectors):
            before = (<doubles*> e.residual)[at]
            wanted = before + (<doubles*> e.curvature)[at] * residual[at]
            residual[at] = smaller(larger(wanted, -pos[at]), neg[at])
            moved = absolute(wanted - residual[at])
            excess += moved
            mass += absolute(before) + absolute(residual[at]) + (<doubles*> e.curvature)[at]
            lanes = doubles_below(splat(0.0), moved)
            while lanes:
                cut.clipped[clips] = at * WIDTH + lowest_bit(lanes)
                clips, lanes = clips + 1, lanes & (lanes - 1)
        spend(w, 30 + 2 * node.count + vectors * (2 + 0.35 * node.count))
    cut.clips, cut.excess, cut.mass = clips, total(excess), max(cut.mass, total(mass))
    return 0


cdef int make_cut(Worker* w, const Node* node, const Expansion* e, bint lattice, Cut* cut) except -1 nogil:
    """The plane of the cut's residuals. After a Newton step with none clipped, its slope is zero to rounding,
    save on columns at a bound."""
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef const doubles* residual = <const doubles*> cut.residual
    cdef doubles height
    cdef double spacing = node.scale if lattice else 0, rounding = DBL_EPSILON * (48 + blocks_in(node) / 2)
    cdef Py_ssize_t block, start, vectors, at
    cdef int j
    memset(cut.slope, 0, node.count * sizeof(double))
    cut.height = 0
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors, height = block_vectors(node, start), splat(0.0)
        for at in range(start // WIDTH, start // WIDTH + vectors):
            height += row_height(w, pos[at] + residual[at], neg[at] - residual[at], spacing)
        cut.height += total(height)
        add_dots(node, start, vectors, residual + start // WIDTH, cut.slope)
        spend(w, 50 + 2 * node.count + vectors * (7 + 0.3 * node.count))
    # The margins cover the rounding of each sum, at one part in 2**53 a term, and of the merged weights.
    cut.height -= rounding * (cut.height + 1) + w.fuzz * cut.height
    for j in range(node.count):
        cut.error[j] = rounding * cut.mass * node.columns[j].size
    price_sides(w, node, e, cut)
    return 0


cdef void price_sides(Worker* w, const Node* node, const Expansion* e, Cut* cut) noexcept nogil:
    """Add price * (row . v - limit), which no feasible model makes positive, for each side row.

    Any prices will do. A stiff row's is too coarse to leave no slope on a free intercept, so the highest is
    set to do that.
    """
    cdef const double* row
    cdef double price, limit, left = cut.slope[0]
    cdef int r, j, highest = -1
    for r in range(w.sides.count):
        row, price = w.sides.rows + r * w.sides.stride, e.price[r]
        for j in range(node.count):
            price += e.spring[r] * row[node.columns[j].feature] * cut.step[j]
        cut.price[r], left = price, left + price * row[w.features]
        if row[w.features] == 1 and price != 0 and (highest < 0 or fabs(price) > fabs(cut.price[highest])):
            highest = r
    if w.free_scale and highest >= 0:
        cut.price[highest] -= left
    cut.side_height = 0
    for r in range(w.sides.count):
        row, price = w.sides.rows + r * w.sides.stride, cut.price[r]
        limit = w.sides.high[r] if price > 0 else w.sides.low[r]
        if price == 0 or isinf(limit):
            cut.price[r] = 0
            continue
        cut.side_height -= price * limit + 8 * DBL_EPSILON * fabs(price * limit)
        for j in range(node.count):
            cut.slope[j] += price * row[node.columns[j].feature]
            cut.error[j] += 64 * DBL_EPSILON * fabs(price * row[node.columns[j].feature])
    cut.height += cut.side_height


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
