# Planes under the loss, and the bound that one gives over a node.
#
# For any split of a row's weight into A and B, its loss at score s is A softplus(-s) + B softplus(s) +
# (A - pos) s. The first two terms are at least the entropy of (A, B) whatever s is, so the sum of entropies
# plus a linear function of the coefficients lies below the loss everywhere. Nothing has to have converged.
# A row's offset is a part of s that adds to the height.
#
# Lattice plane: where every model's scores are whole multiples of the scale, the least of the two terms over
# those multiples may stand in for the entropy. A row's offset shifts its multiples.

cdef struct Plane:
    double height  # loss(v) >= height + slope . v, with v in log-odds
    double priced_height  # the part of the height that comes from the priced rows' limits
    double* slope
    double* error  # how far rounding may have moved each slope
    const double* residual  # A - pos, for each row
    double* price  # of each priced row


cdef inline doubles row_height(const double* softplus, doubles a, doubles b, double lattice) noexcept nogil:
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
    below = weight * look_up(softplus, k) + rare * lattice * k
    above = weight * look_up(softplus, k + 1.0) + rare * lattice * (k + 1.0)
    return if_less(points, splat(15.0), smaller(below, above), entropy)


cdef inline doubles split_loss(doubles a, doubles b, doubles score) noexcept nogil:
    """a softplus(-score) + b softplus(score)"""
    cdef doubles margin = absolute(score)
    return (a + b) * log_one_plus(exp_of_minus(margin)) + if_less(score, splat(0.0), a, b) * margin


cdef inline doubles shifted_row_height(doubles a, doubles b, doubles offset, double lattice) noexcept nogil:
    """The least of `split_loss` over the offset plus multiples of `lattice`. It is convex, so that is next to
    its least over all scores. A row that is all but certain counts as 0."""
    cdef doubles rare = smaller(a, b), odds = divide(rare, larger(a, b) + 1e-300)
    cdef doubles margin = -logarithm(larger(odds, splat(1e-30)))
    cdef doubles points = (if_less(a, b, -margin, margin) - offset) * (1 / lattice)
    cdef doubles below = offset + lattice * nearest(points - 0.5)
    cdef doubles height = smaller(split_loss(a, b, below), split_loss(a, b, below + lattice))
    return if_less(odds, splat(1e-30), splat(0.0), height)


cdef enum:
    PLANE_LINES = 12  # of the lattice's polyline, in a rough plane


cdef inline doubles rough_heights(const Lines* lines, const doubles* a, const doubles* b) noexcept nogil:
    """The sum of two vectors of rows' heights, in floats. `lines` is NULL off the lattice."""
    cdef floats weights = joined(a[0] + b[0], a[1] + b[1])
    cdef floats rare = joined(smaller(a[0], b[0]), smaller(a[1], b[1]))
    cdef floats t = float_divide(rare, weights + float_splat(1e-30))
    cdef floats height = unit_entropy(t) if lines == NULL else unit_lattice_height(lines, PLANE_LINES, t)
    return folded(weights * height)


cdef inline floats float_split_loss(floats a, floats b, floats score) noexcept nogil:
    cdef floats margin = float_absolute(score)
    return (a + b) * float_log_one_plus(float_exp_of_minus(margin)) + if_negative(score, a, b) * margin


cdef inline doubles rough_shifted_heights(
    const doubles* a, const doubles* b, doubles first_offset, doubles second_offset, double lattice
) noexcept nogil:
    """The sum of two vectors of `shifted_row_height`, in floats.

    The best score is off by under 1e-4. So if the wrong pair of lattice points is tried, it still has the one
    that is that near to the best, which is the lowest.
    """
    cdef floats events = joined(a[0], a[1]), others = joined(b[0], b[1]), spacing = float_splat(lattice)
    cdef floats shift = joined(
        first_offset - lattice * nearest(first_offset * (1 / lattice)),
        second_offset - lattice * nearest(second_offset * (1 / lattice)),
    )
    cdef floats least_odds = float_splat(1e-13)
    cdef floats odds = float_divide(
        float_smaller(events, others), float_larger(events, others) + float_splat(1e-30)
    )
    cdef floats margin = -float_logarithm(float_larger(odds, least_odds))
    cdef floats points = (if_negative(events - others, -margin, margin) - shift) * float_splat(1 / lattice)
    cdef floats below = shift + spacing * float_nearest(points - float_splat(0.5))
    cdef floats height = float_smaller(
        float_split_loss(events, others, below), float_split_loss(events, others, below + spacing)
    )
    height *= float_splat(1) - rough_shifted_share(margin, spacing)
    return folded(if_negative(odds - least_odds, float_splat(0), height))


cdef int allocate_plane(Workspace* w, const Node* node, Plane* plane) except -1 nogil:
    plane.slope = take_doubles(w, 2 * node.count + node.problem.priced.count)
    plane.error, plane.price = plane.slope + node.count, plane.slope + 2 * node.count
    return 0


cdef void add_prices(const Node* node, const double* prices, Plane* plane) noexcept nogil:
    """Add price * (row . v - limit) for each priced row. No feasible model makes that positive, whatever the
    price, so the plane stays below their loss."""
    cdef const PricedRows* priced = &node.problem.priced
    cdef const double* row
    cdef double price, limit
    cdef int r, j
    plane.priced_height = 0
    for r in range(priced.count):
        row, price = priced_row(node.problem, r), prices[r]
        limit = priced.high[r] if price > 0 else priced.low[r]
        plane.price[r] = 0 if isinf(limit) else price
        if plane.price[r] == 0:
            continue
        plane.priced_height -= price * limit + price_error(price * limit)
        for j in range(node.count):
            plane.slope[j] += price * row[node.columns[j].feature]
            plane.error[j] += price_error(price * row[node.columns[j].feature])
    plane.height += plane.priced_height


cdef double weighted_magnitude(const Node* node, const Column* column, const double* residual) noexcept nogil:
    """The sum over the rows of |x| times the sum of |A - pos| and the smaller of A and B."""
    cdef doubles buffer[BLOCK_VECTORS]
    cdef const doubles* x
    cdef doubles result = splat(0.0), r, rare
    cdef Py_ssize_t block, i, at
    for block in range(blocks_in(node)):
        x = read(column, block * BLOCK, block_vectors(node, block * BLOCK), buffer)
        for i in range(block_vectors(node, block * BLOCK)):
            at = block * BLOCK_VECTORS + i
            r = (<const doubles*> residual)[at]
            rare = smaller((<const doubles*> node.pos)[at] + r, (<const doubles*> node.neg)[at] - r)
            result += absolute(x[i]) * (absolute(r) + rare)
    return total(result)


cdef double forgiven_on(const Node* node, int j, const Plane* plane) noexcept nogil:
    """Under a free scale a slope within this counts as 0, so it must not be generous: a column's few huge
    values may excuse only the error that they really cause."""
    cdef const Column* column = &node.columns[j]
    cdef double error = forgiven_slope(node)
    if error * column.typical < fabs(plane.slope[j]) < error * column.size:
        return error * (column.typical + weighted_magnitude(node, column, plane.residual))
    return error * column.typical


cdef int make_plane(
    Workspace* w, const Node* node, Dual* dual, bint lattice, Plane* plane, bint rough=False
) except -1 nogil:
    """The plane of any dual point, whose residuals are clipped to their range here.

    A `rough` one may have its height summed in floats, and is then lower by up to about 1e-5.
    """
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef const doubles* offsets
    cdef doubles* residual = <doubles*> dual.residual
    cdef const double* softplus = &node.problem.polyline.softplus[0]
    cdef doubles a[BLOCK_VECTORS + 1]
    cdef doubles b[BLOCK_VECTORS + 1]
    cdef doubles height, r, magnitude = splat(0.0)
    cdef double spacing = node.scale if lattice else 0, work = pass_work(node)
    cdef Py_ssize_t block, vectors, i, at, second
    cdef Lines lines
    cdef Dots dots
    cdef int j
    cdef bint shifted = lattice and node.offsets != NULL
    rough = rough and node.rows >= 16 and (not lattice or suits_lines(spacing))
    if rough and lattice:
        tabulate_lines(softplus, spacing, PLANE_LINES, &lines)
    start_dots(node, plane.slope, &dots)
    plane.height, plane.residual = 0, dual.residual
    for block in range(blocks_in(node)):
        vectors, height = block_vectors(node, block * BLOCK), splat(0.0)
        for i in range(vectors):
            at = block * BLOCK_VECTORS + i
            residual[at] = r = smaller(larger(residual[at], -pos[at]), neg[at])
            a[i], b[i], magnitude = pos[at] + r, neg[at] - r, magnitude + absolute(r)
        a[vectors] = b[vectors] = splat(0.0)
        offsets = <const doubles*> (node.offsets.values + block * BLOCK) if shifted else NULL
        if rough and shifted:
            for i in range(0, vectors, 2):
                second = min(i + 1, vectors - 1)  # one past the end has no weight, and no offsets
                height += rough_shifted_heights(a + i, b + i, offsets[i], offsets[second], spacing)
        elif rough:
            for i in range(0, vectors, 2):
                height += rough_heights(&lines if lattice else NULL, a + i, b + i)
        elif shifted:
            for i in range(vectors):
                height += shifted_row_height(a[i], b[i], offsets[i], spacing)
        else:
            for i in range(vectors):
                height += row_height(softplus, a[i], b[i], spacing)
        plane.height += total(height)
        add_dots(node, block * BLOCK, residual + block * BLOCK_VECTORS, &dots)
        spend(w, 50 + vectors * ((3 if rough else 8) * (2.5 if shifted else 1) + work))
    finish_dots(node, &dots)
    plane.height -= height_error(node, plane.height) + rough * rough_height_error(plane.height)
    cdef double error = dot_error(node) * total(magnitude)  # under a fixed scale it counts against the bound
    cdef double from_offsets
    if node.offsets != NULL:
        from_offsets = offsets_times(node, plane.residual)
        plane.height += from_offsets + node.offsets.constant
        plane.height -= error * node.offsets.size + node.problem.weight_error * max(from_offsets, 0.0)
        plane.height -= shifted * shifted_lattice_error(node)
    for j in range(node.count):
        if node.problem.free_scale:
            plane.error[j] = forgiven_on(node, j, plane)
        else:
            plane.error[j] = error * node.columns[j].size
    add_prices(node, dual.price, plane)
    w.meter.counts[<int> LATTICE_PLANES] += lattice
    w.meter.counts[<int> ROUGH_PLANES] += rough
    return spend(w, 4 * node.count)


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


cdef double finest_difference(const Node* node) noexcept nogil:
    """About the least difference that one point makes between two rows, and at most 1."""
    cdef const Column* column
    cdef double finest = 1
    cdef int j
    for j in range(1, node.count):
        column = &node.columns[j]
        finest = min(finest, column.typical or 1, (column.most - column.least) or 1)
    return finest


cdef double centred_term(const Node* node, int j, const Plane* plane, double finest) noexcept nogil:
    """Under a free scale, the least of a wide column's slope times its points.

    The intercept has no slope, so the column may be centred, on the rows whose residuals matter. Its slope is
    then forgiven only in proportion to its spread among those rows, which is as far as moving their residuals
    by a rounding error could change it. The other rows' residuals may stay or go to 0, whichever helps.
    """
    cdef const Column* column = &node.columns[j]
    cdef doubles buffer[BLOCK_VECTORS]
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef const doubles* values
    cdef const double* row
    cdef double tolerance = forgiven_slope(node), centre = 0
    cdef doubles zero = splat(0.0), mass, moment, spread, kept, rest, r, weight, x
    cdef Py_ssize_t block, i, at
    cdef int turn, k
    for turn in range(2):
        mass = moment = spread = kept = rest = zero
        for block in range(blocks_in(node)):
            values = read(column, block * BLOCK, block_vectors(node, block * BLOCK), buffer)
            for i in range(block_vectors(node, block * BLOCK)):
                at, x = block * BLOCK_VECTORS + i, values[i] - centre
                r = (<const doubles*> plane.residual)[at]
                weight = absolute(r) + smaller(pos[at] + r, neg[at] - r)
                weight = if_less(weight, splat(4 * tolerance), zero, weight)
                mass, moment, spread = mass + weight, moment + weight * x, spread + weight * absolute(x)
                kept += if_less(zero, weight, r * x, zero)
                rest += if_less(zero, weight, zero, r * x)
        if turn == 0:
            centre = total(moment) / (total(mass) + 1e-300)
    cdef double slope = total(kept), error = tolerance * (2 * total(spread) + 100 * finest), term
    for k in range(node.problem.priced.count):
        row = priced_row(node.problem, k)
        term = plane.price[k] * (row[column.feature] - centre * row[node.problem.features])
        slope, error = slope + term, error + price_error(term)
    return min(
        slope * column.low + error * fabs(column.low) + max(total(rest) * column.low, 0.0),
        slope * column.high + error * fabs(column.high) + max(total(rest) * column.high, 0.0),
    )


cdef double least_slope(const Node* node, const Plane* plane, double wide, double* terms) noexcept nogil:
    """The least of the plane's slopes times a model's points. Columns larger than `wide` are also centred.

    Each column takes the end of its range that the slope favours, and only as many free features as a
    model has room for can take anything.
    """
    cdef double least = 0, slack, low, high
    cdef bint free_scale = node.problem.free_scale
    cdef int room = places_left(node), j
    for j in range(free_scale, node.count):
        low, high = node.columns[j].low, node.columns[j].high
        slack = plane.error[j] if free_scale else -plane.error[j]
        terms[j] = min(plane.slope[j] * low + slack * fabs(low), plane.slope[j] * high + slack * fabs(high))
        if node.columns[j].size > wide:
            terms[j] = min(terms[j], centred_term(node, j, plane, wide / widest_plain_column()))
        if j >= node.chosen or low < 0 < high:
            terms[j] = min(terms[j], 0.0)
        if j < node.chosen:
            least += terms[j]
    return least + sum_of_lowest(terms + node.chosen, node.count - node.chosen, room)


cdef double least_of_plane(Workspace* w, const Node* node, const Plane* plane) except? -1 nogil:
    """The least that the plane allows the loss of a model in the node to be.

    With a fixed scale, rounding errors count against the bound. A free scale can multiply any downward slope
    without limit, so the plane gives its height only if no model's direction slopes down by more than
    rounding, and gives nothing otherwise. What is forgiven on a wide column could hide a real slope on a fine
    one, so wide columns must pass a second time, centred.
    """
    cdef double* terms = take_doubles(w, node.count)
    cdef double least = least_slope(node, plane, INFINITY, terms), wide
    cdef int j
    if not node.problem.free_scale:
        least *= node.scale
        return plane.height + least - node.problem.weight_error * max(least + plane.priced_height, 0.0)
    if not (least >= 0 and fabs(plane.slope[0]) <= plane.error[0]):
        return 0
    wide = widest_plain_column() * finest_difference(node)
    for j in range(1, node.count):
        if node.columns[j].size > wide:
            return plane.height if least_slope(node, plane, wide, terms) >= 0 else 0
    return plane.height


cdef double bound_by_plane(
    Workspace* w, Node* node, Dual* dual, Plane* plane, bint rough=False
) except? -1 nogil:
    """Raise the node's bound to what the dual point's plane gives, and return that; 0 if it gives nothing."""
    make_plane(w, node, dual, on_lattice(node), plane, rough)
    cdef double bound = least_of_plane(w, node, plane)
    if not bound > 0:  # also for NaN; no loss is negative
        return 0
    node.bound = max(node.bound, bound)
    return bound
