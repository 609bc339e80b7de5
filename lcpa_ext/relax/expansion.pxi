# The loss of a node's rows, to second order around a point.
#
# With a fixed scale and whole columns every model's scores are whole, so the loss may be replaced by the
# polyline through its values at whole scores. `smoothing` > 0 asks for that polyline, with its kinks rounded
# over about that many points. Priced rows enter by the method of multipliers.

cdef struct Expansion:
    double* residual  # per row: the loss's slope in the score, times the row's weight
    double* curvature
    double* point  # per column
    double* gradient
    double* hessian
    int stride
    bint in_floats  # it is found in single precision, so a step leaves a millionth of the gradient
    bint coarse  # the rows' curvatures may be rounded down; the Hessian is still exact for them
    double* multiplier  # per priced row: what its penalty is centred on
    double* price  # the penalty's slope
    double* penalty_curvature
    const Envelopes* envelopes  # unless NULL, `value` includes the columns' costs
    double stiffening  # multiplies the priced rows' stiffness
    double smoothing
    double value  # of the function that is being minimised
    double polyline_value  # without the smoothing, when that is set
    double total_curvature


cdef inline double greatest_lift(const Node* node, const Expansion* e) noexcept nogil:
    """About the most that the lattice can add to the smooth loss, with each score half a point from whole."""
    return e.total_curvature * node.scale * node.scale / 8 if on_lattice(node) else 0


cdef inline double polyline_block(
    const Polyline* polyline, const doubles* scores, const doubles* pos, const doubles* neg,
    Py_ssize_t vectors, double scale, double smoothing, doubles* residual, doubles* curvature,
    double* unsmoothed,
) noexcept nogil:
    """Each kink |t| becomes a hyperbola, which meets its neighbours halfway with the same slope."""
    cdef double reach = sqrt(0.25 + smoothing * smoothing), per_point = 1 / scale
    cdef doubles loss = splat(0.0), exact = splat(0.0), zero = splat(0.0)
    cdef doubles margin, k, t, radius, inverse, weight, wrong, slope, kink, line
    cdef Py_ssize_t i
    for i in range(vectors):
        margin = absolute(scores[i])
        t = smaller(margin * per_point, splat(15.49))
        k = nearest(t)
        t -= k
        radius = root(t * t + smoothing * smoothing)
        inverse = divide(splat(1.0), radius)
        weight = pos[i] + neg[i]
        wrong = if_less(scores[i], zero, pos[i], neg[i])
        slope = weight * look_up(polyline.mean_slope, k)
        kink = weight * look_up(polyline.kink, k)
        line = weight * look_up(polyline.softplus, k) + slope * t + wrong * margin
        exact += line + kink * absolute(t)
        loss += line + kink * (2 * reach * (radius - reach) + 0.5)
        kink *= 2 * reach * per_point * inverse
        slope = slope * per_point + kink * t + wrong
        residual[i] = if_less(scores[i], zero, -slope, slope)
        curvature[i] = kink * (smoothing * smoothing * per_point) * inverse * inverse
    unsmoothed[0] += total(exact)
    return total(loss)


cdef double smooth_block_in_floats(
    const doubles* scores, const doubles* pos, const doubles* neg, Py_ssize_t vectors,
    doubles* residual, doubles* curvature, double* total_curvature,
) noexcept nogil:
    """As `smooth_block`, to about six digits. That does an odd vector at the end."""
    cdef floats score[BLOCK_VECTORS]
    cdef floats odds[BLOCK_VECTORS]
    cdef doubles loss = splat(0.0)
    cdef floats bends = float_splat(0), events, others, sure, wrong, slope, bend
    cdef Py_ssize_t even = vectors & -2, i
    for i in range(vectors // 2):
        score[i] = joined(scores[2 * i], scores[2 * i + 1])
        odds[i] = float_exp_of_minus(float_absolute(score[i]))
    for i in range(vectors // 2):
        events, others = joined(pos[2 * i], pos[2 * i + 1]), joined(neg[2 * i], neg[2 * i + 1])
        sure = float_divide(float_splat(1), odds[i] + float_splat(1))
        wrong = if_negative(score[i], events, others)
        loss += folded((events + others) * float_log_one_plus(odds[i]) + wrong * float_absolute(score[i]))
        slope = sure * if_negative(score[i], others * odds[i] - events, others - events * odds[i])
        bend = (events + others) * odds[i] * sure * sure
        residual[2 * i], residual[2 * i + 1] = float_half(slope, 0), float_half(slope, 1)
        curvature[2 * i], curvature[2 * i + 1] = float_half(bend, 0), float_half(bend, 1)
        bends += bend
    total_curvature[0] += total(folded(bends))
    return total(loss) + smooth_block(
        scores + even, pos + even, neg + even, vectors & 1, residual + even, curvature + even, total_curvature
    )


cdef double penalise_priced_rows(const Node* node, Expansion* e) noexcept nogil:
    """The augmented Lagrangian's terms for the priced rows."""
    cdef const PricedRows* priced = &node.problem.priced
    cdef double value = 0, activity, stiffness
    cdef const double* row
    cdef int r, j
    for r in range(priced.count):
        row, stiffness = priced_row(node.problem, r), priced.stiffness[r] * e.stiffening
        activity = e.multiplier[r] / stiffness
        for j in range(node.count):
            activity += row[node.columns[j].feature] * e.point[j]
        e.price[r] = stiffness * (activity - clamp(activity, priced.low[r], priced.high[r]))
        e.penalty_curvature[r] = stiffness if e.price[r] != 0 else 0
        value += (e.price[r] * e.price[r] - e.multiplier[r] * e.multiplier[r]) / (2 * stiffness)
    return value


cdef int allocate_expansion(Workspace* w, const Node* node, int full, Expansion* e) except -1 nogil:
    """Room for all but the arrays per row. The Hessian gets `full` rows."""
    cdef int priced = node.problem.priced.count
    e.stride = rounded_up(node.count, 4)
    e.point = take_doubles(w, e.stride * <size_t> (rounded_up(full, 4) + 2) + 3 * priced)
    e.gradient = e.point + e.stride
    e.hessian = e.gradient + e.stride
    e.multiplier = e.hessian + e.stride * <size_t> rounded_up(full, 4)
    e.price, e.penalty_curvature = e.multiplier + priced, e.multiplier + 2 * priced
    memset(e.multiplier, 0, priced * sizeof(double))
    e.residual = e.curvature = NULL
    e.envelopes = NULL
    e.stiffening, e.smoothing, e.in_floats, e.coarse = 1, 0, False, False
    return 0


cdef inline int allocate_rows(Workspace* w, const Node* node, Expansion* e) except -1 nogil:
    e.residual = take_doubles(w, vectors_in(node.rows) * WIDTH)
    e.curvature = take_doubles(w, vectors_in(node.rows) * WIDTH)
    return 0


cdef int evaluate(Workspace* w, Node* node, Expansion* e) except -1 nogil:
    """Set the expansion's point to the columns' values, and find its value, residuals and curvatures."""
    cdef const doubles* scores
    cdef Py_ssize_t block, start, vectors
    cdef int j
    for j in range(node.count):
        e.point[j], node.columns[j].slot = node.columns[j].value, j
    e.value = penalise_priced_rows(node, e) + loss_constant(node)
    if e.envelopes != NULL:
        e.value += charges(e.envelopes, node).cost
    e.polyline_value = e.value
    if not e.smoothing:
        e.total_curvature = 0
    combine_rows(w, node, e.point, e.in_floats, e.residual)
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors, scores = block_vectors(node, start), <const doubles*> (e.residual + start)
        add_offsets(node, start, vectors, <doubles*> (e.residual + start))
        if e.smoothing:
            e.value += polyline_block(
                node.problem.polyline, scores, <const doubles*> (node.pos + start),
                <const doubles*> (node.neg + start), vectors, node.scale, e.smoothing,
                <doubles*> (e.residual + start), <doubles*> (e.curvature + start), &e.polyline_value,
            )
        elif e.in_floats:
            e.value += smooth_block_in_floats(
                scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
                <doubles*> (e.residual + start), <doubles*> (e.curvature + start), &e.total_curvature,
            )
        else:
            e.value += smooth_block(
                scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
                <doubles*> (e.residual + start), <doubles*> (e.curvature + start), &e.total_curvature,
            )
        spend(w, 40 + (4 if e.in_floats and not e.smoothing else 8) * vectors)
    return 0


cdef int inherit(Workspace* w, Node* node, const Expansion* given, Expansion* e) except -1 nogil:
    """The part of `given` on the node's columns. Its other columns must be 0 at its point."""
    cdef const double* row
    cdef double* out
    cdef int i, j
    allocate_expansion(w, node, node.count, e)
    cdef int* slots = take_ints(w, node.count)
    e.residual, e.curvature = given.residual, given.curvature
    e.value, e.total_curvature = given.value, given.total_curvature
    e.stiffening, e.polyline_value, e.in_floats = given.stiffening, given.polyline_value, given.in_floats
    memcpy(e.multiplier, given.multiplier, 3 * node.problem.priced.count * sizeof(double))
    for i in range(node.count):
        slots[i], node.columns[i].slot = node.columns[i].slot, i
    for i in range(node.count):
        e.point[i], e.gradient[i] = given.point[slots[i]], given.gradient[slots[i]]
        row, out = given.hessian + slots[i] * given.stride, e.hessian + i * e.stride
        for j in range(node.count):
            out[j] = row[slots[j]]
    return spend(w, 20 + 0.3 * node.count * node.count)
