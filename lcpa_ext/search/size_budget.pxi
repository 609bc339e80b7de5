# Under a fixed scale: splitting on features by the relaxation within the size budget.
#
# Where the features together separate the labels, the plain relaxation is near 0 and says nothing. The best
# points are then near the ends of their ranges, so the limits on size and on points bound the loss instead.
# The feature with the largest share of the budget is taken and then dropped, until the node is closed.

cdef int price_places(Search* s, const Node* node) except -1 nogil:
    """Measure what a place on the card is worth, unless that is known or the node is too small to tell."""
    if node.problem.free_scale or not worth_pricing_places(s.known, node, room_left(s.goal, node)):
        return 0
    cdef Mark mark = s.w.memory.top
    cdef Node trial
    cdef BudgetRelaxation r = budget_relaxation(objective_limit(s.goal), BUDGET_ACCURACY, on_lattice(node))
    copy_node(s.w, node, node.count, &trial)
    relax_within_budget(s.w, &trial, &trial, &r)
    s.expected_price = r.price
    learn_place_price(s.known, node, r.price * budget_of(node) / (r.loss + 1e-300))
    s.w.memory.top = mark
    return 0


cdef bint narrow_within_budget(Search* s, Node* node) except -1 nogil:
    """Bound the node, and drop the features that the plane rules out. Return whether it is still open."""
    cdef Mark mark = s.w.memory.top
    cdef BudgetRelaxation r = budget_relaxation(loss_limit(s.goal, node), BUDGET_ACCURACY, on_lattice(node))
    cdef Plane plane
    s.w.meter.counts[<int> SIZE_BUDGET_NODES] += 1
    r.expected_price = s.expected_price
    relax_within_budget(s.w, node, node, &r)
    s.expected_price += PRICE_STEP * (r.price - s.expected_price)
    cdef bint closed = is_closed(s.goal, node) or is_closed_by_objective(s.goal, r.objective)
    if not closed:
        plane_on_columns(s.w, node, &r.plane, &plane)
        drop_by_slopes(s.w, s.goal, node, &plane)
    s.w.memory.top = mark
    return not closed and propagate(s.w, s.goal, node)


cdef bint take_and_drop_largest(Search* s, Node* node) except -1 nogil:
    """Return whether the node has been searched. If not, what is left has room for at most two features."""
    cdef Mark mark = s.w.memory.top
    cdef Node child
    cdef int best, j
    while narrow_within_budget(s, node):
        if room_left(s.goal, node) <= 2:
            return False
        s.w.meter.counts[<int> NODES] += 1
        best = node.chosen
        for j in range(node.chosen, node.count):
            if fabs(node.columns[j].value) > fabs(node.columns[best].value):
                best = j
        swap_columns(node, node.chosen, best)
        log_step(s.goal, "SUPPORTS", node, node.count - node.chosen - 1)
        copy_node(s.w, node, node.count, &child)
        child.chosen += 1
        visit(s, &child, NULL)
        s.w.memory.top = mark
        drop(node, node.chosen)
        if stops_splitting(s):
            leave_open(s, node)
            break
    return True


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
    try_plane(s.w, &alone, &newton, INFINITY, loss_limit(s.goal, node), &plane, node)
    if plane.height > -INFINITY:
        drop_by_slopes(s.w, s.goal, node, &plane)
    s.w.memory.top = mark
    return 0


cdef bint split_within_size_budget(Search* s, Node* node) except -1 nogil:
    cdef int room = room_left(s.goal, node)
    if node.problem.free_scale:
        return False
    price_places(s, node)
    if room > 1 and is_budget_tight(s.known):
        if take_and_drop_largest(s, node):
            return True
    elif room == 1 and not suits_bits(node, room):
        drop_weak_last_features(s, node)
        if not propagate(s.w, s.goal, node):
            return True
    if node.chosen < node.count:
        return False
    split_values(s, node, NULL)
    return True
