# From real coefficients to whole points.


cdef double round_in_sequence(
    const Node* node, const double* factors, double scale, bint keep_all, double* points
) noexcept nogil:
    """Round from the last column to the first, each after the earlier errors have been made up for.

    Return the second-order estimate of what that adds to the loss. The intercept stays real.
    """
    cdef int count = node.count, j, k
    cdef const double* row
    cdef double wanted, rise = 0
    for j in range(count - 1, -1, -1):
        row, wanted = factors + j * padded(count), node.columns[j].value / scale
        for k in range(j + 1, count):
            wanted -= row[k] / row[j] * (points[k] - node.columns[k].value / scale)
        points[j] = wanted
        if j:
            if keep_all and rint(wanted) == 0:
                points[j] = 1 if node.columns[j].low >= 0 or (wanted > 0 and node.columns[j].high > 0) else -1
            points[j] = clamp(rint(points[j]), node.columns[j].low, node.columns[j].high)
        rise += (row[j] * (points[j] - wanted)) ** 2
    return rise * scale * scale / 2


cdef list rays(Workspace* w, Node* node):
    """Roundings of the node's values, the most promising first: at many scales if that is free."""
    cdef int count = node.count, steps = 24 if node.problem.free_scale else 1, i, j
    cdef double* factors = take_rows(w, count, count)
    cdef double* points = take_doubles(w, count)
    cdef double tightest = 0, widest = 1, scale = node.scale
    cdef bint keep_all = is_constrained(node)
    cdef Expansion e
    cdef Candidate model
    expand(w, node, count, NULL, False, &e)
    for i in range(count):
        memcpy(factors + i * padded(count), e.hessian + i * e.stride, count * sizeof(double))
        points[i] = least_pivot(1e7 * e.hessian[i * e.stride + i], node.columns[i].typical)
        if i and node.columns[i].value != 0:
            widest = max(node.columns[i].high if node.columns[i].value > 0 else -node.columns[i].low, 1.0)
            tightest = max(tightest, fabs(node.columns[i].value) / widest)
    factorise(w, factors, count, points)
    found = {}
    for i in range(steps):
        if node.problem.free_scale:
            scale = max(tightest, 1e-9) * 0.4 * 1.09 ** i
        model = Candidate.__new__(Candidate)
        model.objective = round_in_sequence(node, factors, scale, keep_all, points)
        model.intercept, model.scale = points[0] * scale, scale
        model.values = {node.columns[j].feature: points[j] for j in range(1, count) if points[j]}
        key = tuple(model.values.items())
        if key not in found or model.objective < (<Candidate> found[key]).objective:
            found[key] = model
    return sorted(found.values(), key=objective_of)


cdef Candidate round_support(Search* s, const Node* domain, Candidate fitted, double effort):
    """The best rounding of a fit. Then branch and bound on its support, for `effort` times that work."""
    cdef Workspace* w = s.w
    cdef Search brief = s[0]
    cdef Mark mark = w.memory.top
    cdef Node node, small
    cdef Candidate best = None, model
    cdef double before = w.meter.work
    node_for(w, domain, fitted, 1, False, &node)
    with nogil:
        merge_if_coded(w, &node)
    small = node
    small.chosen = domain.chosen
    for model in rays(w, &node)[:3]:
        best = try_points(s, &small, model, INFINITY if best is None else best.objective) or best
    brief.budget, brief.open_tasks = w.meter.work + effort * (w.meter.work - before + 2e4), NULL
    if effort > 0:
        with nogil:
            visit(&brief, &node, NULL)
    w.memory.top = mark
    return best
