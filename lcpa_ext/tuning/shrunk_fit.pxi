# Newton's method for the shrunken fit of shrinking.pxi, and other choices for the subset bound.

# An expansion near a node's shrunken fit, which its descendants start from.
cdef struct ShrunkFit:
    Expansion e
    Problem problem  # without priced rows
    Node node
    double* pos
    double* neg
    double reach  # see `shrink`
    int count
    int* slot  # by feature: its place in the expansion


cdef int start_from_ancestor(Workspace* w, Node* node, const ShrunkFit* fit, Expansion* e) except -1 nogil:
    """The ancestor's expansion on the node's columns, with the others moved to 0."""
    cdef double* gone = take_doubles(w, fit.count)
    cdef const double* row
    cdef int i, j
    memcpy(gone, fit.e.point, fit.count * sizeof(double))
    for j in range(node.count):
        node.columns[j].slot = i = fit.slot[node.columns[j].feature]
        node.columns[j].value, gone[i] = gone[i], 0
    inherit(w, node, &fit.e, e)
    for i in range(fit.count):
        if gone[i] != 0:
            row = fit.e.hessian + i * fit.e.stride
            for j in range(node.count):
                e.gradient[j] -= gone[i] * row[fit.slot[node.columns[j].feature]]
            e.value -= gone[i] * fit.e.gradient[i]
            for j in range(fit.count):
                e.value += gone[i] * row[j] * gone[j] / 2
    return 0


cdef int follow_separation(Workspace* w, Node* node, const Expansion* e) except -1 nogil:
    """Where some columns separate a few rows from the rest, Newton's method moves those by only one unit a step.

    If the step, rounded to whole units, moves no row away from its label, go far along it.
    """
    cdef doubles t[BLOCK_VECTORS]
    cdef doubles against = splat(0.0), zero = splat(0.0)
    cdef double* direction = take_doubles(w, node.count)
    cdef double span
    cdef Py_ssize_t block, i, at
    cdef int j
    for j in range(node.count):
        span = fabs(node.columns[j].step) if j else 1
        direction[j] = rint((node.columns[j].value - e.point[j]) * span * 0.85) / span if span else 0
    for block in range(blocks_in(node)):
        combine(node, direction, block * BLOCK, block_vectors(node, block * BLOCK), t)
        for i in range(block_vectors(node, block * BLOCK)):
            at = block * BLOCK_VECTORS + i
            against += if_less(t[i], zero, -(<const doubles*> node.pos)[at], (<const doubles*> node.neg)[at]) * t[i]
    for j in range(node.count if total(against) < 1e-12 else 0):
        node.columns[j].value += TUNE[19] * direction[j]
    return spend(w, vectors_in(node.rows) * (1 + pass_work(node)))


cdef int expand_uncertain_rows(Workspace* w, Node* node, Expansion* e) except -1 nogil:
    evaluate(w, node, e)
    drop_certain_rows(w, node, e, TUNE[3])
    STATS[0] += 1
    return differentiate(w, node, e, node.count, NULL)


cdef double step_shrunk(Workspace* w, Node* node, int room, double limit, const Expansion* e, ShrunkFit* fit) except? -1 nogil:
    cdef double longest = shrink(w, node, e, room, limit, &fit.reach)
    if node.problem.free_scale and longest > 0.6 and e == &fit.e:
        follow_separation(w, node, e)
    expand_uncertain_rows(w, node, &fit.e)
    return longest


cdef int fit_shrunk(
    Workspace* w, Node* node, int included, int room, double limit, const ShrunkFit* ancestor, ShrunkFit* fit
) except -1 nogil:
    """Set the values near the shrunken fit, and expand there. The first `included` columns have no penalty."""
    cdef Expansion first
    cdef double longest = INFINITY
    cdef int j
    fit.problem, fit.node = node.problem[0], node[0]
    fit.problem.priced.count, fit.node.problem, fit.node.chosen = 0, &fit.problem, included
    fit.count, fit.slot = node.count, take_ints(w, node.problem.features + 1)
    fit.reach = 0.5 if ancestor == NULL else ancestor.reach
    for j in range(node.count):
        fit.slot[node.columns[j].feature] = j
    fit.pos, fit.neg = take_doubles(w, padded(node.rows)), take_doubles(w, padded(node.rows))
    fit.node.pos = <const double*> memcpy(fit.pos, node.pos, padded(node.rows) * sizeof(double))
    fit.node.neg = <const double*> memcpy(fit.neg, node.neg, padded(node.rows) * sizeof(double))
    allocate_expansion(w, &fit.node, node.count, &fit.e)
    allocate_rows(w, &fit.node, &fit.e)
    cdef Mark mark = w.memory.top
    if ancestor == NULL:
        fit_chosen(w, &fit.node)
        expand_uncertain_rows(w, &fit.node, &fit.e)
    else:
        start_from_ancestor(w, &fit.node, ancestor, &first)
        longest = step_shrunk(w, &fit.node, room, limit, &first, fit)
    for _ in range(<int> TUNE[4]):
        if longest < TUNE[5]:
            break
        longest = step_shrunk(w, &fit.node, room, limit, &fit.e, fit)
    w.memory.top = mark
    return 0


cdef int refit_shrunk(
    Workspace* w, Node* node, int included, int room, double limit, const double* strain, double most, ShrunkFit* fit
) except -1 nogil:
    """Take another step. Rows that steps took out of range are left out from now on, if their loss is small."""
    cdef double lost = 0
    cdef double* pos
    cdef double* neg
    cdef Py_ssize_t i
    for i in range(node.rows):
        if strain[i] > 0.9 and min(node.pos[i], node.neg[i]) == 0:
            lost += fabs(fit.e.residual[i])
    if 0 < lost < most:
        STATS[22] += 1
        for i in range(node.rows):
            if strain[i] > 0.9 and min(node.pos[i], node.neg[i]) == 0:
                fit.pos[i] = fit.neg[i] = 0
        expand_uncertain_rows(w, &fit.node, &fit.e)
        return 0
    step_shrunk(w, &fit.node, room, limit, &fit.e, fit)
    return 0


cdef double variable_weight(const Node* node, const ShrunkFit* fit, int first) noexcept nogil:
    """About what the variable of column `first` takes off the loss in the fit. It has no column before that."""
    cdef const Expansion* e = &fit.e
    cdef double square = 0, mean = 0
    cdef int i, j, a, b
    for i in range(first, node.count):
        if node.columns[i].variable == node.columns[first].variable:
            a = fit.slot[node.columns[i].feature]
            mean += e.point[a] * e.hessian[fit.slot[node.columns[0].feature] * e.stride + a]
            for j in range(first, node.count):
                if node.columns[j].variable == node.columns[first].variable:
                    b = fit.slot[node.columns[j].feature]
                    square += e.point[a] * e.point[b] * e.hessian[a * e.stride + b]
    return (square - mean * mean / (e.hessian[0] + 1e-300)) / 2


cdef void choose_kept_slopes(const Node* node, const Expansion* e, int room, double* kept) noexcept nogil:
    """A column at an end of its range keeps the slope that holds it there."""
    cdef const Column* column
    cdef double slope, most
    cdef int j
    for j in range(node.count):
        column, slope, kept[j] = &node.columns[j], e.gradient[j], 0
        if is_held(node, j, column.value, slope):
            kept[j] = slope
        elif j and not node.problem.free_scale:
            most = e.hessian[j * e.stride + j] - e.hessian[j] ** 2 / (e.hessian[0] + 1e-300)
            most *= TUNE[2] / (room * (column.most - column.least) + 1e-300)
            kept[j] = slope - clamp(slope, -most, most)


cdef void rate_difficulty(const SubsetBound* bound, double limit, double* out) noexcept nogil:
    """The share of u, plus that of the height to spare, that each free column takes on its own."""
    cdef const Remainder* first = &bound.first
    cdef double slack = max(first.height - limit, 1e-12), step
    cdef int j
    for j in range(bound.count):
        step = fabs(first.slope[j]) / (fabs(first.own[j]) + 1e-12)
        out[j] = min(step * first.reach[j] + (step * fabs(first.loss[j]) + bound.fee[j]) / slack, 1e300)
