# The best intercept for one choice of points, and the best scale if that is free.

cdef void meet_risk_ranges(Scored* scored) noexcept nogil:
    """Move a free scale and intercept into the range that the priced rows leave."""
    cdef const PricedRows* priced = &scored.problem.priced
    cdef Node* pair = &scored.node
    cdef Span scales = feasible_scales(scored)
    cdef double low = -INFINITY, high = INFINITY
    cdef int r
    pair.scale = pair.columns[1].value = max(min(pair.scale, scales.most), scales.least)
    for r in range(priced.count):
        low = max(low, priced.low[r] - pair.scale * scored.priced_scores[2 * r])
        high = min(high, priced.high[r] - pair.scale * scored.priced_scores[2 * r])
    pair.columns[0].value = clamp(pair.columns[0].value, low, high)


cdef double fit_scale(Workspace* w, Scored* scored, double target) except? -1 nogil:
    """Fit a free scale and intercept. Return the loss, unless the node's bound reaches the target."""
    cdef Mark mark = w.memory.top
    cdef Node* pair = &scored.node
    cdef Relaxation relaxed
    cdef const double* hessian
    cdef double loss = INFINITY, size = pair.columns[1].size
    meet_risk_ranges(scored)
    if fabs(pair.columns[0].value) < size * pair.scale:
        recentre(scored, -pair.columns[0].value / pair.scale)
    for attempt in range(4):
        relax(w, pair, NULL, target, 1e-12, EXACT, &relaxed)
        if pair.bound >= target:
            return INFINITY
        meet_risk_ranges(scored)
        loss, hessian = mean_loss(w, pair, NULL), relaxed.newton.e.hessian
        if loss - pair.bound < fitted_ray_gap() or attempt == 3:
            break
        if hessian[0] > 0:
            recentre(scored, clamp(hessian[1] / hessian[0], -2 * size, 2 * size))
        if attempt == 1:
            pair.scale = pair.columns[0].value = pair.columns[1].value = 0
        w.memory.top = mark
    return loss


cdef double fit_intercept(Workspace* w, Node* pair) except? -1 nogil:
    """The loss is convex in the intercept, so the best whole one is next to the best real one."""
    cdef Column* intercept = &pair.columns[0]
    cdef double below, loss, above
    fit(w, pair, 1e-9)
    below = clamp(floor(intercept.value / pair.scale), intercept.low, intercept.high)
    intercept.value = pair.scale * min(below + 1, intercept.high)
    above = mean_loss(w, pair, NULL)
    intercept.value = pair.scale * below
    loss = mean_loss(w, pair, NULL)
    if above < loss:
        intercept.value = pair.scale * (below + 1)
    return min(loss, above)


cdef double calibrate(Workspace* w, Node* node, double target) except? -1 nogil:
    """Give a model its best intercept, and scale if that is free, which also bounds it. Return its loss.

    The loss is infinite if the model is infeasible, or was shown to be at `target` or above.
    """
    cdef Mark mark = w.memory.top
    cdef Scored scored
    cdef Node* pair = &scored.node
    cdef double loss = INFINITY
    score_rows(w, node, &scored)
    if not node.problem.free_scale:
        loss = fit_intercept(w, pair)
    elif not close_if_no_scale(&scored):
        loss = fit_scale(w, &scored, target)
    share_bound(pair, node)
    node.columns[0].value = pair.columns[0].value - pair.scale * pair.columns[1].bottom
    node.scale = 1 if node.problem.free_scale and node.count == 1 else pair.scale
    w.memory.top = mark
    return loss


cdef int offer_points(Search* s, Node* node) except -1 nogil:
    """Offer the points that the node's features are held to, with their best intercept and scale."""
    cdef double penalty
    if propagate(s.w, s.goal, node):
        penalty = least_penalty(node)
        if calibrate(s.w, node, s.goal.cutoffs.cutoff - penalty) + penalty < s.goal.cutoffs.cutoff:
            offer(s.w, s.goal, s.root, node)
    return 0
