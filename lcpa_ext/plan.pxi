# Planning a node: the order of its free features, and the tail of weak ones that need no search.
#
# If the relaxation on the chosen features and a tail reaches the cutoff, every better model uses a feature
# outside the tail, since the relaxation covers all the others. The order and the tail's length are guesses
# from a second-order model; only the relaxation's cut discards anything.

cdef enum:
    MOST_LEVELS = 8  # of a column that is enumerated on bits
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
    cdef double saving = max(w.costs[on_bits].saving[min(space, ROOMS - 1)], TUNE[7])
    if space <= 0 or free < 2 or node.chosen + free > MOST_COLUMNS:
        return False
    return saving * plain_work(w, node, on_bits, free, space) > planning_work(node, node.chosen + free)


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
    CNT[6] += 1  # DEBUG
    fit_chosen(w, node)
    plan.gain = take_doubles(w, free + 1)
    expand(w, node, count, NULL, &plan.e)
    cdef Mark mark = w.top
    cdef Column* columns = <Column*> memcpy(take(w, count * sizeof(Column)), node.columns, count * sizeof(Column))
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


cdef int find_tail(Worker* w, const Node* node, const Plan* plan, bint on_bits, int space) except -1 nogil:
    """The length of a tail such that no model under the cutoff adds only features from it, and at least one."""
    cdef Mark mark = w.top
    cdef Node trial
    cdef Relaxation relaxed
    cdef double* optimism = &w.costs[on_bits].optimism[min(space, ROOMS - 1)]
    cdef double target = cutoff(w) - w.penalty * max(node.chosen, node.min_size), factor = optimism[0]
    cdef double slack = plan.e.value - target, worth
    cdef int proved = 0, most = node.count - node.chosen, tail, attempt, j
    if on_lattice(w, node):
        slack += TUNE[8] * plan.e.spread * node.scale * node.scale / 8
    for attempt in range(4):
        tail = longest_tail(plan, proved, most, slack / (factor * TUNE[9]))
        worth = plain_work(w, node, on_bits, tail, space) - plain_work(w, node, on_bits, proved, space)
        if worth < TUNE[10] * planning_work(node, node.chosen + tail):
            break
        copy_node(w, node, node.count, &trial)
        memcpy(trial.columns + node.chosen, node.columns + node.count - tail, tail * sizeof(Column))
        trial.count = node.chosen + tail
        CNT[7] += 1  # DEBUG
        w.allowance = w.work + worth
        if TUNE[20] and w.recalled != NULL and most_levels(&trial) == 0:
            for j in range(trial.count):
                trial.columns[j].value = w.recalled[trial.columns[j].feature]
            relax(w, &trial, NULL, target, 1e-9, SMOOTH, &relaxed)
        else:
            relax(w, &trial, &plan.e, target, 1e-9, SMOOTH, &relaxed)
        for j in range(trial.count):
            w.recalled[trial.columns[j].feature] = trial.columns[j].value
        w.top, w.allowance = mark, INFINITY
        if relaxed.bound >= target:
            proved = tail
            CNT[8] += 1  # DEBUG
        else:
            most = tail - 1
        if plan.gain[tail] > 1e-9:
            factor = clamp((plan.e.value - relaxed.estimate) / plan.gain[tail], 0.2, 20)
            if relaxed.bound < target:
                factor = max(factor, 1.1 * slack / plan.gain[tail])
            if attempt == 0:
                optimism[0] += 0.1 * (factor - optimism[0])
    return proved
