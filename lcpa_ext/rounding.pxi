# From real coefficients to whole points, and discrete descent from there. These only find models.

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
    """The model with its best intercept and scale, offered if it is good. None if infeasible or over target."""
    cdef Mark mark = w.top
    cdef Node node
    cdef Candidate result = None
    cdef double objective = INFINITY, bound
    cdef int j
    node_for(w, base, model, 1, False, &node)
    for j in range(1, node.count):
        node.columns[j].low = max(node.columns[j].low, node.columns[j].value)
        node.columns[j].high = min(node.columns[j].high, node.columns[j].value)
    with nogil:
        if propagate(w, &node):
            objective = calibrate(w, &node, target - least_penalty(w, &node), &bound) + least_penalty(w, &node)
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
    """The best rounding of a fit. Then branch and bound on its support, for `effort` times the rounding's work."""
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


# The loss to second order around a model, once the intercept and a free scale have adjusted.
cdef struct Neighbourhood:
    Node node
    Expansion e
    Screen screen


cdef int survey(Worker* w, Neighbourhood* near) except -1 nogil:
    cdef Node* node = &near.node
    cdef int count = node.count, chosen = node.chosen, i, j
    cdef double* diagonal = take_doubles(w, count)
    cdef double* along = <double*> zeros(w, count * sizeof(double))
    cdef double length = 0
    expand(w, node, chosen, diagonal, True, &near.e)
    node.chosen = 0
    start_screen(w, node, &near.e, diagonal, 2, &near.screen)
    node.chosen = chosen
    eliminate(w, &near.e, 0, &near.screen)
    if w.free_scale:
        for i in range(1, chosen):
            for j in range(count):
                along[j] += node.columns[i].value * coupling(near, i, j)
        for i in range(1, chosen):
            length += node.columns[i].value * along[i]
        for j in range(count):
            along[j] = along[j] / sqrt(length) if length > 1e-30 else 0
            near.screen.done[near.screen.stride + j] = along[j]
            near.screen.diagonal[j] -= along[j] ** 2
        near.screen.steps = 2
    return 0


cdef inline double coupling(const Neighbourhood* near, int i, int j) noexcept nogil:
    cdef double entry = near.e.hessian[i * near.e.stride + j]
    cdef const double* done = near.screen.done
    cdef int step
    for step in range(near.screen.steps):
        entry -= done[step * near.screen.stride + i] * done[step * near.screen.stride + j]
    return entry


cdef double move_estimate(
    Worker* w, const Neighbourhood* near, int i, double first, int j, double second
) noexcept nogil:
    """The change in loss from adding `first` points to column i and `second` to column j."""
    cdef double a = first * near.node.scale, b = second * near.node.scale, offset
    cdef const double* top = near.e.hessian
    cdef double change = a * (near.screen.gradient[i] + a * near.screen.diagonal[i] / 2 + b * coupling(near, i, j))
    change += b * (near.screen.gradient[j] + b * near.screen.diagonal[j] / 2)
    if w.free_scale or top[0] <= 0:
        return change
    offset = (near.e.gradient[0] + a * top[i] + b * top[j]) / (top[0] * near.node.scale)
    offset = (offset - rint(offset)) * near.node.scale
    return change + (top[0] * offset * offset - near.e.gradient[0] * near.e.gradient[0] / top[0]) / 2


cdef list moves_after(Worker* w, const Neighbourhood* near, int i, double first, bint may_add, int wanted):
    """The best few moves that add `first` points to column i, and any number to one other column."""
    cdef const Node* node = &near.node
    cdef double* estimates = take_doubles(w, 2 * node.count)
    cdef double* changes = estimates + node.count
    cdef double held, ideal, second, estimate
    cdef int j, up, last = node.count if may_add else node.chosen
    for j in range(1, last):
        estimates[j], held = INFINITY, rint(node.columns[j].value / node.scale)
        ideal = -(near.screen.gradient[j] / node.scale + first * coupling(near, i, j))
        ideal /= max(near.screen.diagonal[j], near.screen.least[j])
        for up in range(2):
            second = floor(ideal) + up
            second = clamp(second if second else 2 * up - 1, node.columns[j].low - held, node.columns[j].high - held)
            estimate = move_estimate(w, near, i, first, j, second) + w.penalty * (j >= node.chosen)
            if j != i and second != 0 and estimate < estimates[j]:
                estimates[j], changes[j] = estimate, second
    return [(estimate, i, first, j, changes[j]) for estimate, j in lowest_few(estimates, 1, last, wanted)]


cdef list lowest_few(double* values, int first, int last, int wanted):
    """The lowest finite values in the range, with their places. They are overwritten."""
    cdef list found = []
    cdef int j, best
    for _ in range(min(wanted, last - first)):
        best = first
        for j in range(first, last):
            if values[j] < values[best]:
                best = j
        if not values[best] < INFINITY:
            break
        found.append((values[best], best))
        values[best] = INFINITY
    return found


cdef list promising_moves(Worker* w, const Neighbourhood* near):
    """Changes of one or two coefficients, swaps among them, by their second-order estimates."""
    cdef const Node* node = &near.node
    cdef bint may_add = node.chosen <= w.max_size
    cdef int i, wanted = 8 if w.rules.count else 3
    cdef double held, step
    cdef list moves = moves_after(w, near, 0, 0, may_add, 2 * wanted)
    for i in range(1, node.chosen):
        held = rint(node.columns[i].value / node.scale)
        moves.append((move_estimate(w, near, i, -held, 0, 0) - w.penalty, i, -held, 0, 0))
        moves += moves_after(w, near, i, -held, True, wanted)
        for step in (-1, 1):
            if step != -held and node.columns[i].low <= held + step <= node.columns[i].high:
                moves += moves_after(w, near, i, step, may_add, wanted // 2)
    moves.sort()
    return moves


cdef Candidate moved(const Neighbourhood* near, Candidate model, tuple move):
    cdef Candidate other = Candidate.__new__(Candidate)
    cdef int j
    cdef double change
    other.scale, other.intercept, other.values = model.scale, model.intercept, model.values.copy()
    for j, change in (move[1:3], move[3:]):
        if j:
            feature = near.node.columns[j].feature
            other.values[feature] = other.values.get(feature, 0) + change
            other.intercept -= change * model.scale * near.e.hessian[j] / (near.e.hessian[0] + 1e-9)
            if not other.values[feature]:
                del other.values[feature]
    return other


cdef Candidate descend(Worker* w, const Node* base, Candidate model, int checks, set seen):
    """Discrete coordinate descent with swaps. Each step checks up to `checks` promising moves exactly."""
    cdef Mark mark = w.top
    cdef Neighbourhood near
    cdef Candidate best, other
    cdef int left
    while frozenset(model.values.items()) not in seen:
        seen.add(frozenset(model.values.items()))
        node_for(w, base, model, model.scale, True, &near.node)
        with nogil:
            survey(w, &near)
        best, left = model, checks
        for move in promising_moves(w, &near):
            other = try_points(w, base, moved(&near, model, move), INFINITY)
            if other is not None:
                left -= 1 if best is model else 4
                if other.objective < best.objective - 1e-10:
                    best = other
            if left <= 0:
                break
        model, w.top = best, mark
    return model
