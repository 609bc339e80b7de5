# From real coefficients to whole points. This only finds models.

@cython.no_gc
cdef class Candidate:
    """A support with real coefficients, or a model with whole points."""

    cdef double objective, intercept, scale  # the intercept is in log-odds
    cdef dict values  # by feature


cdef Candidate as_candidate(const Node* node, double objective, bint whole):
    cdef Candidate made = Candidate.__new__(Candidate)
    made.objective, made.intercept, made.scale = objective, node.columns[0].value, node.scale
    made.values = {
        node.columns[j].feature: node.columns[j].low if whole else node.columns[j].value
        for j in range(1, node.chosen)
    }
    return made


def objective_of(Candidate candidate):
    return candidate.objective


cdef int node_for(
    Worker* w, const Node* base, Candidate candidate, double unit, bint with_free, Node* node
) except -1:
    """`base` with the candidate's features chosen, at `unit` times its values."""
    cdef int* marks = w.rules.place
    cdef int j, feature, picked
    for feature in candidate.values:
        marks[feature] = 0
    node[0] = base[0]
    node.count = base.count if with_free else base.chosen + len(candidate.values)
    node.columns, node.count = <Column*> take(w, (node.count + 1) * sizeof(Column)), 0
    for picked in range(1, -with_free, -1):
        for j in range(base.count):
            if (j < base.chosen or marks[base.columns[j].feature] == 0) == picked:
                node.columns[node.count] = base.columns[j]
                node.columns[node.count].value, node.count = 0, node.count + 1
        if picked:
            node.chosen = node.count
    for feature in candidate.values:
        marks[feature] = -1
    for j in range(1, node.chosen):
        node.columns[j].value = unit * <double> candidate.values.get(node.columns[j].feature, 0)
    node.scale, node.columns[0].value = candidate.scale, candidate.intercept
    return spend(w, 600 + 3 * base.count)


cdef Candidate try_points(Worker* w, const Node* base, Candidate model, double target):
    """The model with its best intercept and scale, offered if good. None if infeasible or over target."""
    cdef Mark mark = w.top
    cdef Node node
    cdef Candidate result = None
    cdef double objective = INFINITY, penalty, bound
    cdef int j
    node_for(w, base, model, 1, False, &node)
    for j in range(1, node.count):
        node.columns[j].low = max(node.columns[j].low, node.columns[j].value)
        node.columns[j].high = min(node.columns[j].high, node.columns[j].value)
    with nogil:
        if propagate(w, &node):
            penalty = least_penalty(w, &node)
            objective = calibrate(w, &node, target - penalty, &bound) + penalty
        if objective < w.limits.cutoff:
            offer(w, &node)
    if objective < target:
        result = as_candidate(&node, objective, True)
    w.top = mark
    return result


cdef double round_in_sequence(
    Worker* w, const Node* node, const double* factors, double scale, bint keep_all, double* points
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


cdef list rays(Worker* w, Node* node):
    """Roundings of the node's values, the most promising first: at many scales if that is free."""
    cdef int count = node.count, steps = 24 if w.free_scale else 1, i, j
    cdef double* factors = take_rows(w, count, count)
    cdef double* points = take_doubles(w, count)
    cdef double tightest = 0, widest = 1, scale = node.scale
    cdef Expansion e
    cdef Candidate model
    expand(w, node, count, NULL, False, &e)
    for i in range(count):
        memcpy(factors + i * padded(count), e.hessian + i * e.stride, count * sizeof(double))
        points[i] = least_pivot(1e7 * e.hessian[i * e.stride + i], node.columns[i].size)
        if i and node.columns[i].value != 0:
            widest = max(node.columns[i].high if node.columns[i].value > 0 else -node.columns[i].low, 1.0)
            tightest = max(tightest, fabs(node.columns[i].value) / widest)
    factorise(w, factors, count, points)
    found = {}
    for i in range(steps):
        if w.free_scale:
            scale = max(tightest, 1e-9) * 0.4 * 1.09 ** i
        model = Candidate.__new__(Candidate)
        model.objective = round_in_sequence(w, node, factors, scale, w.rules.count or node.min_size, points)
        model.intercept, model.scale = points[0] * scale, scale
        model.values = {node.columns[j].feature: points[j] for j in range(1, count) if points[j]}
        key = tuple(model.values.items())
        if key not in found or model.objective < (<Candidate> found[key]).objective:
            found[key] = model
    return sorted(found.values(), key=objective_of)


cdef Candidate round_support(Worker* w, const Node* base, Candidate fitted, double effort):
    """The best rounding of a fit. Then branch and bound on its support, for `effort` times that work."""
    cdef Mark mark = w.top
    cdef Node node, small
    cdef Candidate best = None, model
    cdef double before = w.work
    node_for(w, base, fitted, 1, False, &node)
    with nogil:
        merge_if_coded(w, &node)
    small = node
    small.chosen = base.chosen
    for model in rays(w, &node)[:3]:
        best = try_points(w, &small, model, INFINITY if best is None else best.objective) or best
    w.budget, w.depth = w.work + effort * (w.work - before + 2e4), 0
    if effort > 0:
        with nogil:
            visit(w, &node, NULL)
    w.top = mark
    return best
