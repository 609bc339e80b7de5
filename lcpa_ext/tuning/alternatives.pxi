# Which features to take together as a choice, and when to split one.
#
# Neighbouring thresholds, and other ways to write the same categories, each give a subtree much like the
# others'. Together they give one. Its bounds are lower by what the alternatives add to each other, which is
# affordable where even the subtree's best support is well over the cutoff.


cdef inline bint worth_choices(const Node* node, double objective) noexcept nogil:
    """A quadratic says nothing where a model with this objective nearly separates the labels."""
    return objective > NEARLY_SEPARATED * node.problem.null_loss


cdef inline bint worth_fit_for_choices(const Node* node, int room) noexcept nogil:
    """Whether a node should make a shrunken fit that only choices need."""
    return room >= CHOICE_FIT_ROOM and can_afford_shrunk_fit(node)


cdef inline double smooth_limit(const QuadraticFit* fit, const Node* node, double limit) noexcept nogil:
    """The least estimated loss at which a support is usually closed, if its bound has to reach `limit`."""
    return limit - CHOICE_LIFT * greatest_lift(node, &fit.at.e)


cdef inline double allowed_looseness(const Node* node, double best, double smooth) noexcept nogil:
    """What alternatives may add to one another, where the best support has the estimated loss `best`."""
    return max(best - smooth, 0.0) * CHOICE_SHARE + CHOICE_ROWS * node.problem.row_weight


cdef inline bint leaves_much_open(const QuadraticFit* fit, double best, double smooth) noexcept nogil:
    """Whether a choice among the fit's columns had better be split, or not be made."""
    return smooth - best > LOOSE_CHOICE * (fit.value - best)


cdef int order_alternatives(
    Workspace* w, const QuadraticFit* chosen, const Node* node, int room, int tail, double limit,
    Order* order,
) except -1 nogil:
    """The first free column, and then those before the tail that add little to it."""
    cdef QuadraticFit fit
    cdef uint8_t* taken = <uint8_t*> zeros(w, node.count)
    cdef int end = node.count - tail, best, j
    cdef double smooth = smooth_limit(chosen, node, limit), least, gain
    start_order(w, node.count, order)
    add_to_order(order, node.chosen)
    copy_fit(w, chosen, &fit)
    add_to_fit(w, &node.columns[node.chosen], &fit)
    cdef double value = greedy_value(w, &fit, node, node.chosen + 1, room - 1)
    cdef double allowed = allowed_looseness(node, value, smooth)
    while not leaves_much_open(&fit, value, smooth):
        best, least = -1, allowed
        for j in range(node.chosen + 1, end):
            gain = INFINITY if taken[j] else gain_of(&fit, &node.columns[j])
            if gain < least:
                best, least = j, gain
        if best < 0:
            break
        add_to_order(order, best)
        taken[best], allowed, value = True, allowed - least, value - least
        add_to_fit(w, &node.columns[best], &fit)
    return 0


cdef int required_to_choose(
    Workspace* w, const QuadraticFit* chosen, const Node* node, int room, double limit
) except -1 nogil:
    """A column of a required variable with no chosen one, whose columns together are worth little more than
    the place that they would take; 0 if there is none."""
    cdef QuadraticFit fit
    cdef double smooth = smooth_limit(chosen, node, limit), least = INFINITY
    cdef int variable, j, k
    for j in range(node.chosen, node.count):
        variable = node.columns[j].variable
        if not node.columns[j].required or first_of_variable(node, variable) < j:
            continue
        if least == INFINITY:
            least = greedy_value(w, chosen, node, node.chosen, room)
            least = max(least - REQUIRED_LOOSENESS * allowed_looseness(node, least, smooth), smooth)
        copy_fit(w, chosen, &fit)
        for k in range(j, node.count):
            if node.columns[k].variable == variable:
                add_to_fit(w, &node.columns[k], &fit)
        if greedy_value(w, &fit, node, node.chosen, room - 1) > least:
            return j
    return 0


cdef int choice_to_split(Workspace* w, const ShrunkFit* shrunk, const Node* node) except -1 nogil:
    """A column of the choice whose alternatives add most to the best of them, for their number."""
    cdef QuadraticFit certain, fit
    cdef double most = -INFINITY, single, added
    cdef int best = 0, first = first_choice(node), end, j
    if shrunk == NULL or end_of_choice(node, first) - first == node.extra + 1:
        return first
    fit_quadratic(w, shrunk, &certain)
    for j in range(1, node.chosen):
        if not node.columns[j].choice:
            add_to_fit(w, &node.columns[j], &certain)
    for first in range(first, node.chosen):
        if node.columns[first].choice in (0, node.columns[first - 1].choice):
            continue
        end, single = end_of_choice(node, first), INFINITY
        copy_fit(w, &certain, &fit)
        for j in range(1, node.chosen):
            if node.columns[j].choice and not first <= j < end:
                add_to_fit(w, &node.columns[j], &fit)
        for j in range(first, end):
            single = min(single, fit.value - gain_of(&fit, &node.columns[j]))
        for j in range(first, end):
            add_to_fit(w, &node.columns[j], &fit)
        added = (single - fit.value) / sqrt(end - first)
        if best == 0 or added > most:
            best, most = first, added
    return best


cdef bint is_too_loose(
    Workspace* w, const QuadraticFit* chosen, const Node* node, int room, double limit
) except -1 nogil:
    """Whether so many of the node's supports would stay open that it had better split a choice now."""
    cdef double best = greedy_value(w, chosen, node, node.chosen, room)
    return leaves_much_open(chosen, best, smooth_limit(chosen, node, limit))
