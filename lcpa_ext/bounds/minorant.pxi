# A quadratic minorant: a quadratic function that is below the loss of every model whose loss is under a
# limit.
#
# Take any centre with a loss under the limit, and any reach R for each row. While a row's score stays within
# R of its score s at the centre, its loss is above a parabola that touches it at s. The curvature p (1 - p)
# only falls away from a score of 0, so the parabola that meets the loss again at R further from 0 will do.
# The parabolas add up to a quadratic Q, which is below the loss while every row is within its reach.
#
# Suppose that every point with Q under the limit has all rows strictly within reach, which their leverages
# show. The loss is convex, so it is under the limit all the way from the centre to a model that is. That way
# cannot leave the reaches, since Q would be under the limit where it did. So Q is below the model's loss.
#
# By convexity again, a parabola with 1 / k of the curvature holds for k times the reach, while scores can
# then only move the root of k further. So any reaches give a minorant, once the curvature is divided by
# enough.
#
# A row with an infinite reach is left out, and counts with its entropy, which is its least possible loss.

cdef struct Minorant:
    Form form  # of the node's features by column, minimised over the intercept
    double limit  # it holds for the models whose loss is under this
    double gap  # from the loss at the centre up to the limit; 0 if no leverages were found
    double margin  # to take off any least value that is found from it
    double most_terms  # the margin holds for coefficients whose terms add up to this many log-odds
    double flattening  # the k above
    double curvature, full_curvature  # the sums over the rows: of its parabolas before that, and of the loss

# What the rows that are not left out come to.
cdef struct KeptRows:
    double longest_reach
    double largest_score  # with its offset, or without


cdef inline bint suits_minorant(const Node* node) noexcept nogil:
    """Its margin is derived for whole columns under a free scale."""
    return node.problem.free_scale and node.count > 1 and node.extra == 0 and all_whole(node)


cdef inline doubles least_curvature(doubles score, doubles reach) noexcept nogil:
    """Of the parabola that stays below a loss of weight 1 within `reach` of `score`.

    With p the smaller of the two risks, the loss rises above its tangent by p R + log(1 - p + p exp(-R)).
    """
    cdef doubles odds = exp_of_minus(absolute(score)), decay = exp_of_minus(reach)
    cdef doubles rise = divide(odds * reach, odds + 1.0)
    rise -= log_one_plus(divide(odds * (1.0 - decay), odds * decay + 1.0))
    return divide(rise * (2 * parabola_factor()), reach * reach)


cdef int touch_rows(
    Workspace* w, const Node* node, const double* reach, Expansion* e, Minorant* out, KeptRows* kept
) except -1 nogil:
    """Find the loss and the residuals at the expansion's point, and give each row its parabola's
    curvature."""
    cdef doubles pos[BLOCK_VECTORS]
    cdef doubles neg[BLOCK_VECTORS]
    cdef doubles bend[BLOCK_VECTORS]
    cdef doubles unused[BLOCK_VECTORS]
    cdef doubles zero = splat(0.0), longest = zero, largest = zero, curvature = zero, entropy, own, far
    cdef doubles* scores
    cdef Py_ssize_t block, vectors, i, at
    combine_rows(w, node, e.point, False, e.residual)
    e.value, out.full_curvature = loss_constant(node), 0
    for block in range(blocks_in(node)):
        scores, vectors = <doubles*> (e.residual + block * BLOCK), block_vectors(node, block * BLOCK)
        add_offsets(node, block * BLOCK, vectors, scores)
        entropy, far = zero, splat(longest_reach())
        for i in range(vectors):
            at = block * BLOCK_VECTORS + i
            pos[i], neg[i] = (<const doubles*> node.pos)[at], (<const doubles*> node.neg)[at]
            own = (<const doubles*> reach)[at]
            if doubles_below(own, far) != (1u << WIDTH) - 1:
                entropy += if_less(own, far, zero, row_height(NULL, pos[i], neg[i], 0))
                pos[i], neg[i] = if_less(own, far, pos[i], zero), if_less(own, far, neg[i], zero)
            own = if_less(zero, pos[i] + neg[i], larger(own, splat(shortest_reach())), splat(1.0))
            bend[i] = larger((pos[i] + neg[i]) * least_curvature(scores[i], own) - U, zero)
            longest = larger(longest, if_less(zero, pos[i] + neg[i], own, zero))
            largest = larger(largest, if_less(zero, pos[i] + neg[i], absolute(scores[i]), zero))
            curvature += bend[i]
        e.value += total(entropy)
        e.value += smooth_block(scores, pos, neg, vectors, scores, unused, &out.full_curvature)
        memcpy(e.curvature + block * BLOCK, bend, vectors * sizeof(doubles))
        spend(w, 50 + 25 * vectors)
    out.curvature = total(curvature)
    kept.longest_reach, kept.largest_score = greatest(longest), greatest(largest) + largest_offset(node)
    return 0


cdef int as_form(Workspace* w, const Node* node, const Expansion* e, Form* form) except -1 nogil:
    """The expansion's change from its value, in the step from its point. The intercept takes the last place.

    A ridge of the size of rounding keeps the pivots of dependent columns positive.
    """
    cdef int last = node.count, i, j
    cdef double* row
    cdef double size
    for i in range(node.count):
        row = form_row(form, i or last)
        row[0] = -e.gradient[i]
        for j in range(1, i or last):
            row[j] = e.hessian[i * e.stride + j]
        size = max(node.columns[i].size, 1.0)
        row[i or last] = e.hessian[i * e.stride + i] + ridge() * e.hessian[0] * size * size
    return spend(w, 20 + 0.3 * node.count * node.count)


cdef double most_leverage_in_reach(
    const Node* node, const double* leverage, const double* reach
) noexcept nogil:
    """The greatest leverage over the square of the reach, among the rows that are not left out."""
    cdef doubles most = splat(0.0), zero = splat(0.0), huge = splat(1e200), own, share, weight
    cdef Py_ssize_t i
    for i in range(vectors_in(node.rows)):
        own, share = (<const doubles*> reach)[i], (<const doubles*> leverage)[i]
        weight = (<const doubles*> node.pos)[i] + (<const doubles*> node.neg)[i]
        weight = if_less(own, splat(longest_reach()), weight, zero)
        own, share = larger(own, splat(shortest_reach())), if_less(share, huge, share, huge)
        most = larger(most, if_less(zero, weight, divide(share, own * own), zero))
    return greatest(most)


cdef void move_origin(const Node* node, const Expansion* e, double flattening, Form* form) noexcept nogil:
    """Divide the curvature of `as_form` by `flattening`, and state the form in the coefficients
    themselves."""
    cdef int last = node.count, i, j
    cdef double* constant = form_row(form, 0)
    cdef double* row
    cdef double pull
    for i in range(1, last + 1):
        row = form_row(form, i)
        for j in range(1, i + 1):
            row[j] *= 1 / flattening
    constant[0] = 2 * e.value
    for i in range(1, last + 1):
        row, pull = form_row(form, i), 0
        for j in range(1, last + 1):
            pull += form_entry(form, i, j) * e.point[j % last]
        constant[0] += (2 * row[0] + pull) * e.point[i % last]
        row[0] += pull


cdef int make_minorant(
    Workspace* w, const Node* node, double limit, const double* reach, double* leverage, Minorant* out
) except -1 nogil:
    """Make one around the columns' values, and return whether that worked. `out.form` must have been started
    with a place more than the node has columns. `leverage` gets each row's under these reaches."""
    cdef Mark mark = w.memory.top
    cdef Problem unpriced = node.problem[0]
    cdef Node plain = node[0]
    cdef Expansion e
    cdef KeptRows kept
    cdef Form factors
    cdef double share, spare
    cdef bint worked = suits_minorant(node)
    cdef int j
    unpriced.priced.count, plain.problem = 0, &unpriced
    allocate_expansion(w, &plain, node.count, &e)
    allocate_rows(w, &plain, &e)
    for j in range(node.count):
        e.point[j] = node.columns[j].value
    touch_rows(w, &plain, reach, &e, out, &kept)
    differentiate(w, &plain, &e, node.count, NULL)
    out.form.size, out.form.entries[0], out.limit, out.flattening = node.count + 1, 0, limit, INFINITY
    as_form(w, node, &e, &out.form)
    copy_form(w, &out.form, &factors)
    worked = minimise_form(w, &factors, 1) and worked and e.value < limit
    out.gap = limit - e.value if worked else 0
    if worked:
        find_leverages(w, node, &factors, leverage)
        share = most_leverage_in_reach(node, leverage, reach)
        # Under the limit, a step's length in the flattened form is at most twice the gradient's, plus the
        # root of twice the gap. Elimination has left the square of the gradient's length, negated, at place
        # 0.
        spare = 1 - 2 * sqrt(share * fabs(factors.entries[0]))
        out.flattening = max(2 * gap_factor() * out.gap * share / (spare * spare), 1.0)
        out.most_terms = most_terms(node, e.point, out.flattening * kept.longest_reach, kept.largest_score)
        out.margin = minorant_error(node, out.curvature, out.most_terms, e.value)
        worked = spare > 0 and out.margin < (gap_factor() - 1) * out.gap
    if worked:
        move_origin(node, &e, out.flattening, &out.form)
        worked = minimise_form(w, &out.form, node.count)
    w.meter.counts[<int> MINORANTS] += worked
    w.memory.top = mark
    return worked
