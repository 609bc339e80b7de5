# The logistic loss of a node's rows.


cdef inline double smooth_block(
    const doubles* scores, const doubles* pos, const doubles* neg, Py_ssize_t vectors,
    doubles* residual, doubles* curvature, double* total_curvature,
) noexcept nogil:
    """The logistic loss, from exp(-|score|) alone, so that it is stable at any score.

    `residual` may be the memory of `scores`.
    """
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
    total_curvature[0] += total(bend)
    return total(loss)


cdef double mean_loss(Workspace* w, const Node* node, double* gradient) except? -1 nogil:
    """The loss at the columns' values; its gradient too, unless that is NULL."""
    cdef doubles scores[BLOCK_VECTORS]
    cdef doubles residual[BLOCK_VECTORS]
    cdef doubles buffer[BLOCK_VECTORS]
    cdef Mark mark = w.memory.top
    cdef Dots dots
    cdef double* point = take_doubles(w, node.count)
    cdef double loss = loss_constant(node), total_curvature = 0
    cdef Py_ssize_t block, start, vectors
    cdef int j
    for j in range(node.count):
        point[j] = node.columns[j].value
    if gradient != NULL:
        start_dots(node, gradient, &dots)
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        combine(node, point, start, vectors, scores)
        add_offsets(node, start, vectors, scores)
        loss += smooth_block(
            scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
            residual, buffer, &total_curvature,
        )
        if gradient != NULL:
            add_dots(node, start, residual, &dots)
        w.meter.work += 60 + vectors * (7 + pass_work(node))  # never stops: a model must be scored
    if gradient != NULL:
        finish_dots(node, &dots)
    w.memory.top = mark
    return loss


cdef inline void combine_exactly(
    const Node* node, const double* points, Py_ssize_t start, Py_ssize_t vectors, doubles* sums
) noexcept nogil:
    """As `combine`, for whole points. Whole parts are summed apart, so large terms cancel without error."""
    cdef doubles buffer[BLOCK_VECTORS]
    cdef doubles fractions[BLOCK_VECTORS]
    cdef const doubles* x
    cdef Py_ssize_t i
    cdef int j
    for i in range(vectors):
        sums[i], fractions[i] = splat(rint(points[0])), splat(points[0] - rint(points[0]))
    for j in range(1, node.count):
        x = read(&node.columns[j], start, vectors, buffer)
        for i in range(vectors):
            sums[i] += points[j] * nearest(x[i])
            fractions[i] += points[j] * (x[i] - nearest(x[i]))
    for i in range(vectors):
        sums[i] += fractions[i]


cdef double loss_of_points(
    Workspace* w, const Node* node, const double* points, bint exactly, double* slope
) noexcept nogil:
    """The loss at the node's scale times `points`, the intercept first. `slope` gets its slope in that."""
    cdef doubles scores[BLOCK_VECTORS]
    cdef doubles residual[BLOCK_VECTORS]
    cdef doubles buffer[BLOCK_VECTORS]
    cdef double loss = loss_constant(node), total_curvature = 0
    cdef Py_ssize_t block, start, vectors, i
    slope[0] = 0
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        if exactly:
            combine_exactly(node, points, start, vectors, scores)
        else:
            combine(node, points, start, vectors, scores)
        for i in range(vectors):
            scores[i] *= node.scale
        add_offsets(node, start, vectors, scores)
        loss += smooth_block(
            scores, <const doubles*> (node.pos + start), <const doubles*> (node.neg + start), vectors,
            residual, buffer, &total_curvature,
        )
        slope[0] += sum_of(residual, vectors)
        w.meter.work += 60 + vectors * (7 + pass_work(node))  # never stops: a model must be scored
    return loss
