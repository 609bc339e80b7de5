# Branching on features by the relaxation within the size budget of relax/budget.pxi.
#
# Where the features together separate the labels, the plain relaxation is near 0 and says nothing. The best
# points are then near the ends of their ranges, so the limits on size and on points bound the loss instead.
# The feature with the largest share of the budget is taken and then dropped, until the node is closed.

cdef int add_steepest_columns(Node* node, int working, double* slopes) noexcept nogil:
    """Move a few of the columns from `working` on to the front of those. Return where they end."""
    cdef int end = min(working + BUDGET_ENTRANTS, node.count), best, j
    for j in range(working, node.count):
        slopes[j] = min(slopes[j] * node.columns[j].low, slopes[j] * node.columns[j].high)
    for working in range(working, end):
        best = working
        for j in range(working, node.count):
            best = j if slopes[j] < slopes[best] else best
        swap_columns(node, working, best)
        slopes[best] = slopes[working]
    return end


cdef double converge_within_budget(Workspace* w, Node* node, double precision) except? -1 nogil:
    """Return the price of a place on the card."""
    cdef Newton newton
    cdef double price
    cdef int j
    start_newton(w, node, NULL, True, &newton)
    for _ in range(30):
        for j in range(node.count):
            newton.start[j] = node.columns[j].value
        newton.start[node.count], newton.value = node.scale, newton.e.value
        newton.predicted = minimise_within_budget(w, node, &newton.e, &price)
        if not newton.value - newton.predicted > precision or not take_step(w, node, &newton, False):
            break
    return price


cdef double bound_at_values(Workspace* w, Node* node, Plane* plane, double* loss) except? -1 nogil:
    """Bound the node by the plane that touches its loss at the columns' values."""
    cdef Expansion e
    cdef Dual dual
    allocate_expansion(w, node, 0, &e)
    allocate_rows(w, node, &e)
    allocate_plane(w, node, plane)
    evaluate(w, node, &e)
    dual.residual, dual.price, loss[0] = e.residual, e.price, e.value
    return bound_by_plane(w, node, &dual, plane, True)


cdef double relax_within_budget(Workspace* w, Node* node, double target, Plane* plane) except? -1 nogil:
    """Try to raise the node's bound to `target`. Return the price of all its room, over its loss.

    Only the columns with a value, and a few with steep slopes, are fitted in each round. That reorders them.
    """
    cdef Mark mark = w.memory.top
    cdef Node fitted
    cdef int room = places_left(node), working, turn, j
    cdef double used, bound, loss, price = 0
    move_into_region(node)
    used = max(budget_used(node) / room, 1.0)
    for j in range(node.chosen, node.count):
        node.columns[j].value /= used
    for turn in range(BUDGET_ROUNDS, -1, -1):
        w.memory.top, working = mark, node.chosen
        for j in range(node.chosen, node.count):
            if node.columns[j].value != 0:
                swap_columns(node, working, j)
                working += 1
        bound = bound_at_values(w, node, plane, &loss)
        if node.bound >= target or turn == 0:
            break
        if turn < BUDGET_ROUNDS and loss - bound < BUDGET_ACCURACY * max(target - loss, 1e-4 * loss):
            break
        copy_node(w, node, add_steepest_columns(node, working, plane.slope), &fitted)
        merge_if_coded(w, &fitted)
        price = converge_within_budget(w, &fitted, 1e-4 * loss)
        for j in range(fitted.count):
            node.columns[j].value = fitted.columns[j].value
    return price * room / (loss + 1e-300)


cdef int is_budget_tight(Search* s, const Node* node, int room) except -1 nogil:
    """Whether to search within the size budget. The first node that asks decides it."""
    cdef Mark mark = s.w.memory.top
    cdef Node trial
    cdef Plane plane
    cdef bint large = room > 2 and subsets(node.count - node.chosen, room) > LEAST_BUDGET_SUPPORTS
    if s.costs[0].budget_price < 0 and large:
        copy_node(s.w, node, node.count, &trial)
        s.costs[0].budget_price = relax_within_budget(s.w, &trial, cutoff(s.proof), &plane)
        s.w.memory.top = mark
    return s.costs[0].budget_price > TIGHT_BUDGET_PRICE


cdef int narrow_within_budget(Search* s, Node* node) except -1 nogil:
    """Bound the node, and drop the features that the plane rules out. Return whether it is still open."""
    cdef Mark mark = s.w.memory.top
    cdef Plane plane
    s.w.meter.counts[<int> SIZE_BUDGET_NODES] += 1
    relax_within_budget(s.w, node, loss_limit(s.proof, node), &plane)
    cdef bint closed = is_closed(s.proof, node)
    if not closed:
        drop_by_slopes(s.w, s.proof, node, &plane)
    s.w.memory.top = mark
    return not closed and propagate(s.w, s.proof, node)


cdef int branch_within_budget(Search* s, Node* node) except -1 nogil:
    """Return 1 once the node has been searched, or 0 to leave what remains of it to another method."""
    cdef Mark mark = s.w.memory.top
    cdef Node child
    cdef int best, j
    while narrow_within_budget(s, node):
        if room_left(s.proof, node) <= 2:
            return 0
        s.w.meter.counts[<int> NODES] += 1
        best = node.chosen
        for j in range(node.chosen, node.count):
            best = j if fabs(node.columns[j].value) > fabs(node.columns[best].value) else best
        swap_columns(node, node.chosen, best)
        log_step(s.proof, "SUPPORTS", node, node.count - node.chosen - 1)
        copy_node(s.w, node, node.count, &child)
        child.chosen += 1
        visit(s, &child, NULL)
        s.w.memory.top = mark
        drop(node, node.chosen)
        if stops_splitting(s):
            leave_open(s, node)
            break
    return 1


cdef int drop_weak_last_features(Search* s, Node* node) except -1 nogil:
    """With room for one more feature, most can go by their slope at the fit of the chosen ones."""
    cdef Mark mark = s.w.memory.top
    cdef Node alone = node[0]  # it shares the columns, and so their values
    cdef Newton newton
    cdef Plane plane
    cdef double intercept = recall_newest(s, node)
    cdef int j
    alone.count = node.chosen
    for j in range(node.chosen, node.count):
        node.columns[j].value = 0
    if most_levels(&alone):
        fit_chosen(s.w, node)
    converge(s.w, &alone, 1e-4, &newton)
    remember_newest(s, node, intercept)
    try_plane(s.w, &alone, &newton, INFINITY, loss_limit(s.proof, node), &plane, node)
    if plane.height > -INFINITY:
        drop_by_slopes(s.w, s.proof, node, &plane)
    s.w.memory.top = mark
    return 0
