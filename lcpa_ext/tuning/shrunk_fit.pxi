# Newton's method for the shrunken fit of shrinking.pxi, and other choices for the subset bound.

# An expansion near a node's shrunken fit, which its descendants start from.
cdef struct ShrunkFit:
    Expansion e
    Problem problem  # without priced rows
    Node node  # with the weights below, in which some rows may be left out
    double* pos
    double* neg
    double strength  # of the penalty
    int count
    int* slot  # by feature: its place in the expansion
    Mark before_rows  # descendants need none of the memory after this, which holds the arrays by row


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
    """Where some columns separate a few rows from the rest, Newton's method moves those by only one unit a
    step.

    If the step, rounded to whole units, moves no row away from its label, go six times as far.
    """
    cdef doubles t[BLOCK_VECTORS]
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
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
            against += if_less(t[i], zero, -pos[at], neg[at]) * t[i]
    for j in range(node.count if total(against) < 1e-12 else 0):
        node.columns[j].value += 6 * direction[j]
    return spend(w, vectors_in(node.rows) * (1 + pass_work(node)))


cdef double step_shrunk(
    Workspace* w, const Expansion* e, int room, double limit, ShrunkFit* fit
) except? -1 nogil:
    """Take a step from `e`, and expand there. Return the longest change of a value, in log-odds."""
    cdef double longest = shrink(w, &fit.node, e, room, limit, &fit.strength)
    if fit.problem.free_scale and longest > 0.6 and e == &fit.e:
        follow_separation(w, &fit.node, e)
    expand_uncertain_rows(w, &fit.node, CERTAIN_RISK, &fit.e)
    return longest


cdef inline bint is_fully_shrunk(const ShrunkFit* fit) noexcept nogil:
    return fit.strength > 0.9 * MOST_SHRINKAGE


cdef bint any_free_value(const Node* node) noexcept nogil:
    cdef int j
    for j in range(node.chosen, node.count):
        if node.columns[j].value != 0:
            return True
    return False


cdef int fit_shrunk(
    Workspace* w, Node* node, int room, double limit, const ShrunkFit* ancestor, ShrunkFit* fit
) except -1 nogil:
    """Set the values near the shrunken fit, and expand there."""
    cdef Expansion first
    cdef double longest = INFINITY
    cdef int j
    fit.problem, fit.node = node.problem[0], node[0]
    fit.problem.priced.count, fit.node.problem = 0, &fit.problem
    fit.count, fit.slot = node.count, take_ints(w, node.problem.features + 1)
    fit.strength = 0.5 if ancestor == NULL else ancestor.strength
    for j in range(node.count):
        fit.slot[node.columns[j].feature] = j
    allocate_expansion(w, &fit.node, node.count, &fit.e)
    fit.before_rows = w.memory.top
    fit.pos, fit.neg = take_doubles(w, padded(node.rows)), take_doubles(w, padded(node.rows))
    fit.node.pos = <const double*> memcpy(fit.pos, node.pos, padded(node.rows) * sizeof(double))
    fit.node.neg = <const double*> memcpy(fit.neg, node.neg, padded(node.rows) * sizeof(double))
    allocate_rows(w, &fit.node, &fit.e)
    cdef Mark mark = w.memory.top
    if ancestor == NULL:
        if not any_free_value(node):
            fit_chosen(w, &fit.node)
        expand_uncertain_rows(w, &fit.node, CERTAIN_RISK, &fit.e)
    else:
        start_from_ancestor(w, &fit.node, ancestor, &first)
        longest = step_shrunk(w, &first, room, limit, fit)
    for _ in range(4):
        if longest < 1:
            break
        longest = step_shrunk(w, &fit.e, room, limit, fit)
    w.memory.top = mark
    return 0


cdef int refit_shrunk(
    Workspace* w, int room, double limit, const double* moved, double slack, ShrunkFit* fit
) except -1 nogil:
    """Leave out the rows of one label that steps moved nearly out of range, if that costs under a third of
    the height to spare. Otherwise take another step."""
    cdef double lost = 0
    cdef Py_ssize_t i
    for i in range(fit.node.rows):
        if moved[i] > 0.9 and min(fit.pos[i], fit.neg[i]) == 0:
            lost += fabs(fit.e.residual[i])
    if not 0 < lost < 0.3 * slack:
        step_shrunk(w, &fit.e, room, limit, fit)
        return 0
    for i in range(fit.node.rows):
        if moved[i] > 0.9 and min(fit.pos[i], fit.neg[i]) == 0:
            fit.pos[i] = fit.neg[i] = 0
    return expand_uncertain_rows(w, &fit.node, CERTAIN_RISK, &fit.e)


cdef void choose_kept_slopes(const Node* node, const Expansion* e, int room, double* kept) noexcept nogil:
    """A column at an end of its range keeps the slope that holds it there. Under a fixed scale, so does one
    whose slope would take more than twice its share of u to remove, as far as that excess goes."""
    cdef const Column* column
    cdef double slope, most
    cdef int j
    for j in range(node.count):
        column, slope, kept[j] = &node.columns[j], e.gradient[j], 0
        if is_held(node, j, column.value, slope):
            kept[j] = slope
        elif j and not node.problem.free_scale:
            most = e.hessian[j * e.stride + j] - e.hessian[j] ** 2 / (e.hessian[0] + 1e-300)
            most *= 2 / (room * (column.most - column.least) + 1e-300)
            kept[j] = slope - clamp(slope, -most, most)


cdef int sort_by_difficulty(Workspace* w, const SubsetScan* scan, int* columns, int count) except -1 nogil:
    """By the share of u, plus that of the height to spare, that each free column takes on its own.

    Return whether enough of them are easy for a scan to be worth starting.
    """
    cdef const SubsetBound* bound = scan.bound
    cdef const Remainder* first = &bound.first
    cdef double* difficulty = take_doubles(w, bound.count)
    cdef double slack = max(first.height - scan.limits[1], 1e-12), step
    cdef int j, k, at
    for k in range(count):
        j, at = columns[k], k
        step = fabs(first.slope[j]) / (fabs(first.own[j]) + 1e-12)
        difficulty[j] = step * first.reach[j] + (step * fabs(first.cost[j]) + bound.fee[j]) / slack
        while at > 0 and difficulty[columns[at - 1]] > difficulty[j]:
            columns[at], at = columns[at - 1], at - 1
        columns[at] = j
    return count <= 3 or difficulty[columns[count * 2 // 3]] * scan.room <= HOPELESS_DIFFICULTY
