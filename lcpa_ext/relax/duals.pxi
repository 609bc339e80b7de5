# The dual point that a Newton step predicts: a residual for each row, and a price for each priced row.
#
# bounds/planes.pxi turns any dual point into a plane under the loss. This one's plane has no slope, unless
# some residuals had to be clipped to their range. The slope that clipping leaves costs the bound dearly, so
# those rows can be fixed at their limits and the step solved again.

cdef struct Dual:
    double* residual  # per row: its weight times its risk, less its weight of events
    double* price
    double* step  # per column, from the expansion's point
    int* clipped  # the rows whose residual was out of range
    int clips
    double excess  # how far out, in all


cdef int allocate_dual(Workspace* w, const Node* node, Dual* dual) except -1 nogil:
    dual.step = take_doubles(w, node.count + node.problem.priced.count)
    dual.price = dual.step + node.count
    dual.residual = take_doubles(w, vectors_in(node.rows) * WIDTH)
    dual.clipped = take_ints(w, node.rows + WIDTH)
    return 0


cdef void predict_prices(const Node* node, const Expansion* e, Dual* dual) noexcept nogil:
    """A stiff row's price is too inexact to leave no slope on a free intercept, so the highest is set to."""
    cdef const double* row
    cdef double price, slope = sum_of(<const doubles*> dual.residual, vectors_in(node.rows))
    cdef int intercept = node.problem.features, r, j, highest = -1
    for r in range(node.problem.priced.count):
        row, price = priced_row(node.problem, r), e.price[r]
        for j in range(node.count):
            price += e.penalty_curvature[r] * row[node.columns[j].feature] * dual.step[j]
        dual.price[r], slope = price, slope + price * row[intercept]
        if row[intercept] == 1 and price != 0 and (highest < 0 or fabs(price) > fabs(dual.price[highest])):
            highest = r
    if node.problem.free_scale and highest >= 0:
        dual.price[highest] -= slope


cdef int predict_dual(Workspace* w, const Node* node, const Expansion* e, Dual* dual) except -1 nogil:
    """What the expansion predicts at the columns' values, with each residual clipped to its range."""
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef const doubles* before = <const doubles*> e.residual
    cdef const doubles* curvature = <const doubles*> e.curvature
    cdef doubles* residual = <doubles*> dual.residual
    cdef doubles wanted, kept, moved, excess = splat(0.0)
    cdef Py_ssize_t vectors = vectors_in(node.rows), group, at
    cdef uint64_t lanes
    cdef int j, clips = 0
    for j in range(node.count):
        dual.step[j] = node.columns[j].value - e.point[j]
    combine_rows(w, node, dual.step, e.in_floats, dual.residual)
    for group in range((node.rows + 63) // 64):  # clipped rows are listed 64 at a time, with fewer branches
        lanes = 0
        for at in range(group * (64 // WIDTH), min((group + 1) * (64 // WIDTH), vectors)):
            wanted = before[at] + curvature[at] * residual[at]
            residual[at] = kept = smaller(larger(wanted, -pos[at]), neg[at])
            moved = absolute(wanted - kept)
            excess += moved
            lanes |= <uint64_t> doubles_below(splat(0.0), moved) << (at * WIDTH & 63)
        while lanes:
            dual.clipped[clips] = 64 * group + lowest_bit(lanes)
            clips, lanes = clips + 1, lanes & (lanes - 1)
    dual.clips, dual.excess = clips, total(excess)
    if node.problem.priced.count:
        predict_prices(node, e, dual)
    return spend(w, 20 + 1.5 * vectors)


cdef int fix_clipped_rows(Workspace* w, const Node* node, Expansion* e, const Dual* dual) except -1 nogil:
    """Give the clipped rows their limit as a residual, and no curvature."""
    cdef Mark mark = w.memory.top
    cdef Node few
    cdef Expansion change
    cdef int k, row, i, j
    copy_node(w, node, node.count, &few)
    few.rows = dual.clips
    w.meter.counts[<int> CLIPPED_ROWS_FIXED] += dual.clips
    if bundles_worth_using(&few) and bundles_for_products(&few, few.count, IN_DOUBLES):
        keep_bundle_rows(w, &few, dual.clipped, dual.clips)  # no column will be read
    else:
        for j in range(1, node.count):
            gather_rows(w, &few.columns[j], dual.clipped, dual.clips)
    allocate_expansion(w, &few, few.count, &change)
    memset(change.penalty_curvature, 0, node.problem.priced.count * sizeof(double))
    change.residual, change.curvature = take_rows(w, 1, dual.clips), take_rows(w, 1, dual.clips)
    for k in range(dual.clips):
        row = dual.clipped[k]
        change.residual[k], change.curvature[k] = dual.residual[row] - e.residual[row], -e.curvature[row]
        e.value -= change.residual[k] * change.residual[k] / (e.curvature[row] + 1e-30)
        e.residual[row], e.curvature[row] = dual.residual[row], 0
    differentiate(w, &few, &change, few.count, NULL)
    for i in range(node.count):
        e.gradient[i] += change.gradient[i]
        change.hessian[i * e.stride + i] *= 1 - 1e-13  # keeps the difference above its rounding error
        add_multiple(e.hessian + i * e.stride, 1, change.hessian + i * e.stride, node.count)
    w.memory.top = mark
    return spend(w, 50 + dual.clips * (3 + 0.5 * node.count))


cdef void refine_gradient(const Node* node, Expansion* e, const double* slope) noexcept nogil:
    """Make the expansion's gradient at the columns' values the slope that its plane turned out to have."""
    cdef int i, j
    for i in range(node.count):
        e.gradient[i] = slope[i]
        for j in range(node.count):
            e.gradient[i] -= e.hessian[i * e.stride + j] * (node.columns[j].value - e.point[j])
