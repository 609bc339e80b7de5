# The loss of a node's rows, and its expansion to second order around a point.
#
# With a fixed scale and whole columns every model's scores are whole, so the loss may be replaced by the
# polyline through its values at whole scores. `rounding` > 0 asks for that polyline with its kinks rounded
# over about that many points. It only steers the search for a good cut: no bound depends on it.

cdef struct Expansion:
    double* residual  # per row: the loss's slope in the score, times the row's weight
    double* curvature
    double* point  # per column
    double* gradient
    double* hessian
    int stride
    bint coarse  # the Hessian is summed in floats, so a step leaves a millionth of the gradient
    double* shift  # per side row: the multiplier that its penalty is centred on
    double* price  # the penalty's slope
    double* spring  # and its curvature
    double tension  # multiplies the side rows' stiffness
    double rounding
    double value  # of the function that is being minimised
    double ceiling  # of the polyline itself, when `rounding` is set
    double spread  # the sum of the curvatures


cdef void tabulate_polyline(Worker* w, double scale) noexcept nogil:
    cdef int k
    cdef double before, after
    for k in range(16):
        w.softplus[k] = log1p(exp(-scale * k))
    for k in range(16):
        before = w.softplus[k] - w.softplus[k - 1] if k else -w.softplus[1] - scale + w.softplus[0]
        after = w.softplus[k + 1] - w.softplus[k] if k < 15 else 0
        w.mean_slope[k], w.kink[k] = (before + after) / 2, (after - before) / 2


cdef inline double smooth_block(
    const doubles* scores, const doubles* pos, const doubles* neg, Py_ssize_t vectors,
    doubles* residual, doubles* curvature, double* spread,
) noexcept nogil:
    """The logistic loss, from exp(-|score|) alone, so that it is stable at any score."""
    cdef doubles loss = splat(0.0), bend = splat(0.0), zero = splat(0.0)
    cdef doubles margin, odds, sure, weight, wrong, right
    cdef Py_ssize_t i
    for i in range(vectors):  # two short loops overlap their steps better than a long one
        curvature[i] = exp_of_minus(absolute(scores[i]))
    for i in range(vectors):
        margin, odds = absolute(scores[i]), curvature[i]
        sure = divide(splat(1.0), odds + 1.0)
        weight = pos[i] + neg[i]
        wrong = if_less(scores[i], zero, pos[i], neg[i])
        right = if_less(scores[i], zero, neg[i], pos[i])
        loss += weight * log_one_plus(odds) + wrong * margin
        residual[i] = if_less(scores[i], zero, -sure, sure) * (wrong - right * odds)
        curvature[i] = weight * odds * sure * sure
        bend += curvature[i]
    spread[0] += total(bend)
    return total(loss)


cdef inline double polyline_block(
    Worker* w, const doubles* scores, const doubles* pos, const doubles* neg, Py_ssize_t vectors,
    double scale, double rounding, doubles* residual, doubles* curvature, double* ceiling,
) noexcept nogil:
    """Each kink |t| becomes a hyperbola, which meets its neighbours halfway with the same slope."""
    cdef double reach = sqrt(0.25 + rounding * rounding), per_point = 1 / scale
    cdef doubles loss = splat(0.0), exact = splat(0.0), zero = splat(0.0)
    cdef doubles margin, k, t, radius, inverse, weight, wrong, slope, kink, line
    cdef Py_ssize_t i
    for i in range(vectors):
        margin = absolute(scores[i])
        t = smaller(margin * per_point, splat(15.49))
        k = nearest(t)
        t -= k
        radius = root(t * t + rounding * rounding)
        inverse = divide(splat(1.0), radius)
        weight = pos[i] + neg[i]
        wrong = if_less(scores[i], zero, pos[i], neg[i])
        slope, kink = weight * look_up(w.mean_slope, k), weight * look_up(w.kink, k)
        line = weight * look_up(w.softplus, k) + slope * t + wrong * margin
        exact += line + kink * absolute(t)
        loss += line + kink * (2 * reach * (radius - reach) + 0.5)
        kink *= 2 * reach * per_point * inverse
        slope = slope * per_point + kink * t + wrong
        residual[i] = if_less(scores[i], zero, -slope, slope)
        curvature[i] = kink * (rounding * rounding * per_point) * inverse * inverse
    ceiling[0] += total(exact)
    return total(loss)


cdef double penalise_sides(Worker* w, const Node* node, Expansion* e) noexcept nogil:
    """The augmented Lagrangian's terms for the side rows."""
    cdef double value = 0, activity, stiffness
    cdef const double* row
    cdef int r, j
    for r in range(w.sides.count):
        row, stiffness = w.sides.rows + r * w.sides.stride, w.sides.stiffness[r] * e.tension
        activity = e.shift[r] / stiffness
        for j in range(node.count):
            activity += row[node.columns[j].feature] * e.point[j]
        e.price[r] = stiffness * (activity - clamp(activity, w.sides.low[r], w.sides.high[r]))
        e.spring[r] = stiffness if e.price[r] != 0 else 0
        value += (e.price[r] * e.price[r] - e.shift[r] * e.shift[r]) / (2 * stiffness)
    return value


cdef int allocate_expansion(Worker* w, const Node* node, int full, Expansion* e) except -1 nogil:
    """Room for all but the arrays per row. The Hessian gets `full` rows."""
    cdef int sides = w.sides.count
    e.stride = rounded_up(node.count, 4)
    e.point = take_doubles(w, e.stride * <size_t> (rounded_up(full, 4) + 2) + 3 * sides)
    e.gradient = e.point + e.stride
    e.hessian = e.gradient + e.stride
    e.shift = e.hessian + e.stride * <size_t> rounded_up(full, 4)
    e.price, e.spring = e.shift + sides, e.shift + 2 * sides
    memset(e.shift, 0, sides * sizeof(double))
    e.residual = e.curvature = NULL
    e.tension, e.rounding, e.coarse = 1, 0, False
    return 0


cdef inline int allocate_rows(Worker* w, const Node* node, Expansion* e) except -1 nogil:
    e.residual = take_doubles(w, vectors_in(node.rows) * WIDTH)
    e.curvature = take_doubles(w, vectors_in(node.rows) * WIDTH)
    return 0


cdef int evaluate(Worker* w, Node* node, Expansion* e) except -1 nogil:
    """Set the expansion's point to the columns' values, and find its value, residuals and curvatures."""
    cdef doubles scores[BLOCK_VECTORS]
    cdef Py_ssize_t block, start, vectors
    cdef int j
    for j in range(node.count):
        e.point[j], node.columns[j].slot = node.columns[j].value, j
    e.value = e.ceiling = penalise_sides(w, node, e)
    if not e.rounding:
        e.spread = 0
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        combine(node, e.point, start, vectors, scores)
        if e.rounding:
            e.value += polyline_block(
                w, scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
                node.scale, e.rounding, <doubles*> (e.residual + start), <doubles*> (e.curvature + start),
                &e.ceiling,
            )
        else:
            e.value += smooth_block(
                scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
                <doubles*> (e.residual + start), <doubles*> (e.curvature + start), &e.spread,
            )
        spend(w, 60 + vectors * (7 + 0.35 * node.count))
    return 0


cdef double plain_loss(Worker* w, const Node* node, double* gradient) except? -1 nogil:
    """The loss at the columns' values, without side rows; its gradient too, unless that is NULL."""
    cdef doubles scores[BLOCK_VECTORS]
    cdef doubles residual[BLOCK_VECTORS]
    cdef doubles buffer[BLOCK_VECTORS]
    cdef Mark mark = w.top
    cdef double* point = take_doubles(w, node.count)
    cdef double loss = 0, spread = 0
    cdef Py_ssize_t block, start, vectors
    cdef int j
    for j in range(node.count):
        point[j] = node.columns[j].value
    if gradient != NULL:
        memset(gradient, 0, node.count * sizeof(double))
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        combine(node, point, start, vectors, scores)
        loss += smooth_block(
            scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
            residual, buffer, &spread,
        )
        if gradient != NULL:
            add_dots(node, start, vectors, residual, gradient)
        w.work += 60 + vectors * (7 + 0.35 * node.count)  # never stops, so that a model can always be scored
    w.top = mark
    return loss
