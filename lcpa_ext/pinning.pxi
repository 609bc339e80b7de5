# The best cut that a Newton step allows.
#
# A step's predicted residuals give a cut with no slope, unless some had to be clipped to their range. The
# slope that clipping leaves costs the bound dearly, so those rows are pinned at their limits and the step is
# solved again. This only chooses the residuals: any that are in range give a valid cut.

cdef enum:
    MOST_PIN_ROUNDS = 12


cdef int inherit(Worker* w, Node* node, const Expansion* given, Expansion* e) except -1 nogil:
    """The part of `given` on the node's columns. Its other columns must be 0 at its point."""
    cdef int i, j, slot
    allocate_expansion(w, node, node.count, e)
    e.residual, e.curvature, e.value, e.spread = given.residual, given.curvature, given.value, given.spread
    e.tension, e.ceiling = given.tension, given.ceiling
    memcpy(e.shift, given.shift, 3 * w.sides.count * sizeof(double))
    for i in range(node.count):
        slot = node.columns[i].slot
        e.point[i], e.gradient[i] = given.point[slot], given.gradient[slot]
        for j in range(node.count):
            e.hessian[i * e.stride + j] = given.hessian[slot * given.stride + node.columns[j].slot]
    for i in range(node.count):
        node.columns[i].slot = i
    return spend(w, 20 + 0.3 * node.count * node.count)


cdef int pin_rows(Worker* w, const Node* node, Expansion* e, const Cut* cut) except -1 nogil:
    """Give the cut's clipped rows their limit as a residual, and no curvature."""
    cdef Mark mark = w.top
    cdef Node few
    cdef Expansion change
    cdef int k, row, i, j
    copy_node(w, node, node.count, &few)
    few.rows = cut.clips
    for j in range(1, node.count):
        gather_rows(w, &few.columns[j], cut.clipped, cut.clips)
    allocate_expansion(w, &few, few.count, &change)
    memset(change.spring, 0, w.sides.count * sizeof(double))
    change.residual, change.curvature = take_rows(w, 1, cut.clips), take_rows(w, 1, cut.clips)
    for k in range(cut.clips):
        row = cut.clipped[k]
        change.residual[k], change.curvature[k] = cut.residual[row] - e.residual[row], -e.curvature[row]
        e.value -= change.residual[k] * change.residual[k] / (e.curvature[row] + 1e-30)
        e.residual[row], e.curvature[row] = cut.residual[row], 0
    differentiate(w, &few, &change, few.count, NULL)
    for i in range(node.count):
        e.gradient[i] += change.gradient[i]
        change.hessian[i * e.stride + i] *= 1 - 1e-13  # keeps the difference above its rounding error
        for j in range(node.count):
            e.hessian[i * e.stride + j] += change.hessian[i * e.stride + j]
    w.top = mark
    return spend(w, 50 + cut.clips * (3 + 0.5 * node.count))


cdef void refine_gradient(const Node* node, Expansion* e, const Cut* cut) noexcept nogil:
    """Make the expansion's gradient at the columns' values the slope that the cut turned out to have."""
    cdef int i, j
    for i in range(node.count):
        e.gradient[i] = cut.slope[i]
        for j in range(node.count):
            e.gradient[i] -= e.hessian[i * e.stride + j] * (node.columns[j].value - e.point[j])


cdef double score_range(Worker* w, const Node* node) noexcept nogil:
    """No model of the node has a score larger than this, in log-odds."""
    cdef double reach = 0
    cdef int j
    for j in range(node.count):
        reach += max(-node.columns[j].low, node.columns[j].high) * node.columns[j].size
    return INFINITY if w.free_scale else reach * node.scale


cdef double certify(
    Worker* w, const Node* node, const Expansion* e, double predicted, double spare, double target, Cut* cut
) except? -1 nogil:
    """A bound from the cut at the columns' values, which minimise the expansion at `predicted`.

    It gives up once pinning has cost more than `spare`. If the bound is above 0, `cut` is where it came from.
    """
    cdef bint lattice = on_lattice(w, node)
    cdef double reach = score_range(w, node), bound = 0, lost = 0
    cdef Expansion pinned
    cdef Node trial
    cdef int turn, refined = 0
    allocate_cut(w, node, cut)
    for turn in range(MOST_PIN_ROUNDS, -1, -1):
        predict_residuals(w, node, e, cut)
        if turn == 0 or cut.clips == 0 or cut.excess * reach < min(spare - lost, 1e-3) / 2:
            make_cut(w, node, e, lattice, cut)
            bound = bound_from(w, node, cut)
            if not w.free_scale or bound > 0 or cut.height < target or refined == 2:
                break
            refined += 1
        elif 4 * cut.clips > node.rows > 65536 or cut.excess > spare - lost:
            break
        if e != &pinned:
            copy_node(w, node, node.count, &trial)
            inherit(w, &trial, e, &pinned)
            allocate_rows(w, node, &pinned)
            memcpy(pinned.residual, e.residual, vectors_in(node.rows) * sizeof(doubles))
            memcpy(pinned.curvature, e.curvature, vectors_in(node.rows) * sizeof(doubles))
            node, e = &trial, &pinned
        if cut.clips:
            pin_rows(w, &trial, &pinned, cut)
            lost = predicted - minimise_expansion(w, &trial, &pinned)
        else:
            refine_gradient(&trial, &pinned, cut)
            minimise_expansion(w, &trial, &pinned)
        if not lost <= spare:
            break
    return bound if bound > 0 else 0  # also for NaN; no loss is negative
