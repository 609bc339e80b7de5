# Which features to take together as a choice, and when to split one.
#
# Neighbouring thresholds, and other ways to write the same categories, each give a subtree much like the
# others'. Together they give one. Its bounds are lower by what the alternatives add to each other, which is
# affordable where even the subtree's best support is well over the cutoff.


cdef inline double smooth_limit(const QuadraticFit* fit, const Node* node, double limit) noexcept nogil:
    """The least smooth loss at which a support is usually closed. Lattice planes are higher than that."""
    cdef double lift = fit.shrunk.e.total_curvature * node.scale * node.scale / 8 if on_lattice(node) else 0
    return limit - CHOICE_LIFT * lift


cdef inline double allowed_looseness(
    const QuadraticFit* fit, const Node* node, double best, double limit
) noexcept nogil:
    """What alternatives may add to one another, where the best support has the estimated loss `best`."""
    cdef double excess = max(best - smooth_limit(fit, node, limit), 0.0)
    return excess * CHOICE_SHARE + CHOICE_ROWS * node.problem.row_weight


cdef inline bint leaves_much_open(
    const QuadraticFit* fit, const Node* node, double best, double limit
) noexcept nogil:
    """Whether a choice among the fit's columns had better be split, or not be made."""
    return smooth_limit(fit, node, limit) - best > LOOSE_CHOICE * (fit.value - best)


cdef int gather_alternatives(
    Workspace* w, const QuadraticFit* chosen, Node* node, int room, int tail, double limit
) except -1 nogil:
    """Move up beside the first free column those before the tail that add little to it. Return how many are
    then at the front."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit fit
    cdef Column column
    cdef int end = node.chosen + 1, best, j
    cdef double least, gain
    copy_fit(w, chosen, &fit)
    add_to_fit(w, &node.columns[node.chosen], &fit)
    cdef double value = greedy_value(w, &fit, node, end, room - 1)
    cdef double allowed = allowed_looseness(&fit, node, value, limit)
    while end < node.count - tail and not leaves_much_open(&fit, node, value, limit):
        best, least = -1, allowed
        for j in range(end, node.count - tail):
            gain = gain_of(&fit, &node.columns[j])
            if gain < least:
                best, least = j, gain
        if best < 0:
            break
        column = node.columns[best]
        memmove(node.columns + end + 1, node.columns + end, (best - end) * sizeof(Column))
        node.columns[end], end, allowed, value = column, end + 1, allowed - least, value - least
        add_to_fit(w, &column, &fit)
    w.memory.top = mark
    return end - node.chosen


cdef int gather_required(
    Workspace* w, const ShrunkFit* shrunk, Node* node, int room, double limit
) except -1 nogil:
    """Find a required variable with no chosen column, whose columns together are worth little more than the
    place that they would take. Move them to the front of the free ones, and return how many they are."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit chosen, fit
    cdef double least = INFINITY
    cdef int size = 0, variable, j, k
    for j in range(node.chosen, node.count):
        variable = node.columns[j].variable
        if not node.columns[j].required or first_of_variable(node, variable) < j:
            continue
        if least == INFINITY:
            fit_chosen_quadratic(w, shrunk, node, &chosen)
            least = greedy_value(w, &chosen, node, node.chosen, room)
            least -= REQUIRED_LOOSENESS * allowed_looseness(&chosen, node, least, limit)
            least = max(least, smooth_limit(&chosen, node, limit))
        copy_fit(w, &chosen, &fit)
        for k in range(j, node.count):
            if node.columns[k].variable == variable:
                add_to_fit(w, &node.columns[k], &fit)
        if greedy_value(w, &fit, node, node.chosen, room - 1) > least:
            for k in range(j, node.count):
                if node.columns[k].variable == variable:
                    swap_columns(node, node.chosen + size, k)
                    size += 1
            break
    w.memory.top = mark
    return size


cdef int choice_to_split(Workspace* w, const ShrunkFit* shrunk, const Node* node) except -1 nogil:
    """The first column of the choice whose alternatives add most to the best of them, for their number."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit certain, fit
    cdef double most = -INFINITY, single, added
    cdef int best = 0, first = 1, end, j
    while not node.columns[first].choice:
        first += 1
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
    w.memory.top = mark
    return best


cdef int is_too_loose(
    Workspace* w, const ShrunkFit* shrunk, const Node* node, int room, double limit
) except -1 nogil:
    """Whether so many of the node's supports would stay open that it had better split a choice now."""
    cdef Mark mark = w.memory.top
    cdef QuadraticFit fit
    fit_chosen_quadratic(w, shrunk, node, &fit)
    cdef double best = greedy_value(w, &fit, node, node.chosen, room)
    w.memory.top = mark
    return leaves_much_open(&fit, node, best, limit)
