# Discrete coordinate descent with swaps, steered by second-order estimates.

# The loss to second order around a model, once the intercept and a free scale have adjusted.
cdef struct Neighbourhood:
    Node node
    Expansion e
    ScoreTest test


cdef int survey(Workspace* w, Neighbourhood* near) except -1 nogil:
    cdef Node* node = &near.node
    cdef int count = node.count, chosen = node.chosen, i, j
    cdef double* diagonal = take_doubles(w, count)
    cdef double* along = <double*> zeros(w, count * sizeof(double))
    cdef double length = 0
    expand(w, node, chosen, diagonal, True, &near.e)
    node.chosen = 0
    start_score_test(w, node, &near.e, diagonal, 2, &near.test)
    node.chosen = chosen
    eliminate(w, &near.e, 0, &near.test)
    if node.problem.free_scale:
        for i in range(1, chosen):
            for j in range(count):
                along[j] += node.columns[i].value * coupling(near, i, j)
        for i in range(1, chosen):
            length += node.columns[i].value * along[i]
        for j in range(count):
            along[j] = along[j] / sqrt(length) if length > 1e-30 else 0
            near.test.done[near.test.stride + j] = along[j]
            near.test.diagonal[j] -= along[j] ** 2
        near.test.steps = 2
    return 0


cdef inline double coupling(const Neighbourhood* near, int i, int j) noexcept nogil:
    cdef double entry = near.e.hessian[i * near.e.stride + j]
    cdef const double* done = near.test.done
    cdef int step
    for step in range(near.test.steps):
        entry -= done[step * near.test.stride + i] * done[step * near.test.stride + j]
    return entry


cdef double move_estimate(
    const Neighbourhood* near, int i, double first, int j, double second
) noexcept nogil:
    """The change in loss from adding `first` points to column i and `second` to column j."""
    cdef double a = first * near.node.scale, b = second * near.node.scale, offset
    cdef const double* top = near.e.hessian
    cdef double change = a * (near.test.gradient[i] + a * near.test.diagonal[i] / 2)
    change += b * (near.test.gradient[j] + b * near.test.diagonal[j] / 2 + a * coupling(near, i, j))
    if near.node.problem.free_scale or top[0] <= 0:
        return change
    offset = (near.e.gradient[0] + a * top[i] + b * top[j]) / (top[0] * near.node.scale)
    offset = (offset - rint(offset)) * near.node.scale
    return change + (top[0] * offset * offset - near.e.gradient[0] * near.e.gradient[0] / top[0]) / 2


cdef list moves_after(Workspace* w, const Neighbourhood* near, int i, double first, bint may_add, int wanted):
    """The best few moves that add `first` points to column i, and any number to one other column."""
    cdef const Node* node = &near.node
    cdef double* estimates = take_doubles(w, 2 * node.count)
    cdef double* changes = estimates + node.count
    cdef double held, ideal, second, estimate
    cdef int j, up, last = node.count if may_add else node.chosen
    for j in range(1, last):
        estimates[j], held = INFINITY, rint(node.columns[j].value / node.scale)
        ideal = -(near.test.gradient[j] / node.scale + first * coupling(near, i, j))
        ideal /= max(near.test.diagonal[j], near.test.least[j])
        for up in range(2):
            second = floor(ideal) + up or 2 * up - 1
            second = clamp(second, node.columns[j].low - held, node.columns[j].high - held)
            estimate = move_estimate(near, i, first, j, second) + node.problem.penalty * (j >= node.chosen)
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


cdef list promising_moves(Workspace* w, const Neighbourhood* near):
    """Changes of one or two coefficients, swaps among them, by their second-order estimates."""
    cdef const Node* node = &near.node
    cdef bint may_add = node.chosen <= node.problem.max_size
    cdef int i, wanted = 8 if node.problem.constraints.count else 3
    cdef double held, step
    cdef list moves = moves_after(w, near, 0, 0, may_add, 2 * wanted)
    for i in range(1, node.chosen):
        held = rint(node.columns[i].value / node.scale)
        moves.append((move_estimate(near, i, -held, 0, 0) - node.problem.penalty, i, -held, 0, 0))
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


cdef Candidate descend(Search* s, const Node* domain, Candidate model, set seen):
    """Discrete coordinate descent with swaps. Each step checks a dozen promising moves exactly."""
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef Neighbourhood near
    cdef Candidate best, other
    cdef int left
    while frozenset(model.values.items()) not in seen:
        seen.add(frozenset(model.values.items()))
        node_for(w, domain, model, model.scale, True, &near.node)
        with nogil:
            survey(w, &near)
        best, left = model, 12
        for move in promising_moves(w, &near):
            other = try_points(s, domain, moved(&near, model, move), INFINITY)
            if other is not None:
                left -= 1 if best is model else 4
                if other.objective < best.objective - 1e-10:
                    best = other
            if left <= 0:
                break
        model, w.memory.top = best, mark
    return model
