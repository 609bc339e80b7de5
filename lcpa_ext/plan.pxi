# Planning a node: the order of its free features, and the tail of weak ones that need no search.
#
# If the relaxation on the chosen features and a tail reaches the cutoff, every better model uses a feature
# outside the tail, since the relaxation covers all the others. The order and the tail's length are guesses
# from a second-order model; only the relaxation's cut discards anything.

cdef enum:
    MOST_LEVELS = 8  # of a column that is enumerated on bits
    PART = 10  # the most features in one part of a tail that is proved in parts
    MOST_COLUMNS = 1500  # in a full Hessian

cdef struct Plan:
    Expansion e  # around the fit of the chosen features
    double* gain  # gain[t]: the estimated fall in loss from adding the last t columns


cdef double subsets(int items, int most) noexcept nogil:
    """How many non-empty subsets have at most `most` items."""
    cdef double term = 1, count = 0
    cdef int k
    for k in range(min(most, items, 40)):
        term *= (items - k) / (k + 1.0)
        count += term
    return count


cdef inline bint has_few_levels(const Column* column) noexcept nogil:
    return 0 < column.levels <= MOST_LEVELS


cdef bint suits_bits(Worker* w, const Node* node, int first, int space) noexcept nogil:
    """Whether the free columns from `first` on can be enumerated, with cells that still hold several rows."""
    cdef double cells = 1, levels = 0
    cdef int j
    for j in range(first, node.count):
        if not has_few_levels(&node.columns[j]):
            return False
        levels += node.columns[j].levels
    for j in range(1, node.chosen):
        if node.columns[j].levels == 0:
            return False
        cells *= node.columns[j].levels / 2.0
    return cells * (levels / (2.0 * (node.count - first))) ** space <= 1 + node.rows / 16.0


cdef double plain_work(Worker* w, const Node* node, bint on_bits, int free, int space) noexcept nogil:
    """The expected work of searching with `free` features left, without planning."""
    cdef const Costs* costs = &w.costs[on_bits]
    cdef double guess = 3 + node.rows / 500.0 if on_bits else 1500 + 4.0 * node.rows
    return subsets(free, space) * (costs.leaf_work + 1e5) / (costs.leaves + 1e5 / guess)


cdef inline double planning_work(const Node* node, int count) noexcept nogil:
    return 4000 + 20.0 * node.rows + 2 * hessian_work(node.rows, count, count) + 0.05 * count * count * count


cdef bint worth_planning(Worker* w, const Node* node, bint on_bits, int free, int space) noexcept nogil:
    cdef double saving = max(w.costs[on_bits].saving[min(space, ROOMS - 1)], 0.04)
    if space <= 0 or free < 2 or node.chosen + free > MOST_COLUMNS:
        return False
    cdef double work = planning_work(node, node.chosen + free) * (1 + w.costs[on_bits].tries[0].work)
    return saving * plain_work(w, node, on_bits, free, space) > work


cdef int fit_chosen(Worker* w, Node* node) except -1 nogil:
    """Set the columns' values to the relaxed fit of the chosen features alone."""
    cdef Mark mark = w.top
    cdef Node alone
    cdef int j
    copy_node(w, node, node.chosen, &alone)
    merge_if_coded(w, &alone)
    fit(w, &alone, 1e-5)
    for j in range(node.count):
        node.columns[j].value = alone.columns[j].value if j < node.chosen else 0
    node.scale = alone.scale
    w.top = mark
    return 0


cdef int make_plan(Worker* w, Node* node, Plan* plan) except -1 nogil:
    """Order the free columns from the back: each time, the one that adds least to those behind it.

    If most of them suit bits, the others go to the front, so that the rest can be enumerated.
    """
    cdef int count = node.count, free = node.count - node.chosen, awkward = 0, step, j, best
    cdef double gain, least
    cdef Screen screen
    fit_chosen(w, node)
    plan.gain = take_doubles(w, free + 1)
    expand(w, node, count, NULL, not w.free_scale, &plan.e)
    cdef Mark mark = w.top
    cdef Node before
    copy_node(w, node, count, &before)
    cdef const Column* columns = before.columns
    cdef double* handicap = take_doubles(w, count)
    for j in range(node.chosen, count):
        awkward += not has_few_levels(&columns[j])
    for j in range(node.chosen, count):
        handicap[j] = 1e30 if 2 * awkward < free and not has_few_levels(&columns[j]) else 0
    start_screen(w, node, &plan.e, NULL, count, &screen)
    plan.gain[0] = 0
    for step in range(free):
        best, least = -1, INFINITY
        for j in range(node.chosen, count):
            gain = min(score_gain(&screen, j) * columns[j].boost, 1e20) + handicap[j]
            if handicap[j] < INFINITY and (best < 0 or gain < least):
                best, least = j, gain
        node.columns[count - 1 - step], handicap[best] = columns[best], INFINITY
        plan.gain[step + 1] = plan.gain[step] + least
        eliminate(w, &plan.e, best, &screen)
    w.top = mark
    return 0


cdef int longest_tail(const Plan* plan, int shortest, int longest, double allowed) noexcept nogil:
    while longest > shortest and not plan.gain[longest] <= allowed:
        longest -= 1
    return longest


cdef int relax_tail(
    Worker* w, const Node* node, const Plan* plan, int start, int end, double target, Relaxation* relaxed
) except -1 nogil:
    """Relax the chosen features with the free ones from `start` to `end` places from the back.

    Newton's method crawls on long-tailed real columns, so many of those start from where they last ended.
    """
    cdef Mark mark = w.top
    cdef Node trial, recalled
    cdef int j
    copy_node(w, node, node.count, &trial)
    memcpy(trial.columns + node.chosen, node.columns + node.count - end, (end - start) * sizeof(Column))
    trial.count = node.chosen + end - start
    cdef bint wide = end - start > PART and most_levels(&trial) == 0
    cdef const Expansion* given = &plan.e
    if wide:
        copy_node(w, &trial, trial.count, &recalled)
        for j in range(trial.count):
            recalled.columns[j].value = w.recalled[trial.columns[j].feature]
        move_into_region(w, &recalled)
        if plain_loss(w, &recalled, NULL) < plan.e.value:
            trial, given = recalled, NULL
    relax(w, &trial, given, target, 1e-9, QUICK, relaxed)
    for j in range(trial.count if wide else 0):
        w.recalled[trial.columns[j].feature] = relaxed.e.point[j]
    w.top = mark
    return 0


cdef inline bint worth_a_try(const Tries* tries, double worth, double usual) noexcept nogil:
    return worth * tries.held > 1.5 * usual * tries.work


cdef int find_tail(Worker* w, const Node* node, const Plan* plan, bint on_bits, int space) except -1 nogil:
    """The length of a tail such that no model under the cutoff adds only features from it, and at least one.

    With room for just one feature, the tail may be proved in parts.
    """
    cdef Relaxation relaxed
    cdef Costs* costs = &w.costs[on_bits]
    cdef Tries* tries
    cdef double* optimism = &costs.optimism[min(space, ROOMS - 1)]
    cdef double target = cutoff(w) - w.penalty * max(node.chosen, node.min_size)
    cdef double slack = plan.e.value - target, worth, usual, before, gain
    cdef double factor = optimism[0] or costs.optimism[0], caution = 2.5 if space == 1 else 1.05
    cdef int proved = 0, most = node.count - node.chosen, attempts = 0, start, tail
    if on_lattice(w, node):
        slack += 0.5 * plan.e.spread * node.scale * node.scale / 8
    while attempts < 4:
        start = proved if space == 1 else 0
        tail = min(most, start + PART) if space == 1 else most
        tail = longest_tail(plan, proved, tail, plan.gain[start] + slack / (factor * caution))
        worth = plain_work(w, node, on_bits, tail, space) - plain_work(w, node, on_bits, proved, space)
        usual, tries = planning_work(node, node.chosen + tail - start), &costs.tries[proved > 0]
        if tail <= start + 1 if space == 1 else not worth_a_try(tries, worth, usual):
            tries.held += 0.02 * (1 - tries.held) * (tail > proved)
            break
        before, w.allowance = w.work, w.work + worth
        relax_tail(w, node, plan, start, tail, target, &relaxed)
        w.allowance, gain = INFINITY, max(plan.gain[tail] - plan.gain[start], 1e-9)
        if space > 1:
            tries.work += 0.15 * ((w.work - before) / usual - tries.work)
            tries.held += 0.15 * ((relaxed.bound >= target) - tries.held)
        factor = clamp((plan.e.value - relaxed.estimate) / gain, 0.2, 20)
        if relaxed.bound < target:
            factor = clamp(1.1 * slack / gain, factor, 20)
        if attempts == 0:
            optimism[0] = optimism[0] or costs.optimism[0]
            optimism[0] += (0.1 if relaxed.bound >= target else 0.4) * (factor - optimism[0])
            costs.optimism[0] = optimism[0]
        if relaxed.bound >= target:
            proved, attempts = tail, attempts + (space > 1)
            if space == 1:
                factor, most = optimism[0], node.count - node.chosen
        else:
            most, attempts = tail - 1, attempts + 1
    return proved
