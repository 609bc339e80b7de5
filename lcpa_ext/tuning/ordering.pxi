# The order of a node's free features, and guesses at how many weak ones at the end are of no use on their
# own.

cdef struct Plan:
    Expansion e  # around the fit of the chosen features
    double* gain  # gain[t]: the estimated fall in loss from adding the last t columns


cdef int fit_chosen(Workspace* w, Node* node, double precision=1e-5) except -1 nogil:
    """Set the columns' values to the relaxed fit of the chosen features alone."""
    cdef Mark mark = w.memory.top
    cdef Node alone
    cdef int j
    copy_node(w, node, node.chosen, &alone)
    merge_if_coded(w, &alone)
    fit(w, &alone, precision)
    for j in range(node.count):
        node.columns[j].value = alone.columns[j].value if j < node.chosen else 0
    node.scale = alone.scale
    w.memory.top = mark
    return 0


cdef int make_plan(Workspace* w, Node* node, Plan* plan) except -1 nogil:
    """Order the free columns from the back: each time, the one that adds least to those behind it.

    If most of them suit bits, the others go to the front, so that the rest can be enumerated.
    """
    cdef int count = node.count, free = node.count - node.chosen, awkward = 0, step, j, best
    cdef double gain, least
    cdef ScoreTest test
    fit_chosen(w, node)
    plan.gain = take_doubles(w, free + 1)
    expand(w, node, count, NULL, not node.problem.free_scale, &plan.e)
    cdef Mark mark = w.memory.top
    cdef Node before
    copy_node(w, node, count, &before)
    cdef const Column* columns = before.columns
    cdef double* last_resort = take_doubles(w, count)
    for j in range(node.chosen, count):
        awkward += not has_few_levels(&columns[j])
    for j in range(node.chosen, count):
        last_resort[j] = 1e30 if 2 * awkward < free and not has_few_levels(&columns[j]) else 0
    start_score_test(w, node, &plan.e, NULL, count, &test)
    plan.gain[0] = 0
    for step in range(free):
        best, least = -1, INFINITY
        for j in range(node.chosen, count):
            gain = min(score_gain(&test, j) * columns[j].gain_factor, 1e20) + last_resort[j]
            if last_resort[j] < INFINITY and (best < 0 or gain < least):
                best, least = j, gain
        node.columns[count - 1 - step], last_resort[best] = columns[best], INFINITY
        plan.gain[step + 1] = plan.gain[step] + least
        eliminate(w, &plan.e, best, &test)
    w.memory.top = mark
    return 0


cdef int measure_gain_factors(Workspace* w, Node* node) except -1 nogil:
    """The score test misjudges a column with a long tail. Note by how much, from a fit of each on its own."""
    cdef Mark start = w.memory.top, mark
    cdef Expansion e
    cdef ScoreTest test
    cdef Node single
    cdef double* diagonal
    cdef double gain
    cdef int j
    if 0 < most_levels(node) <= MOST_LEVELS:
        return 0
    fit_chosen(w, node)
    diagonal = take_doubles(w, node.count)
    expand(w, node, node.chosen, diagonal, True, &e)
    start_score_test(w, node, &e, diagonal, node.chosen, &test)
    mark = w.memory.top
    for j in range(node.chosen, node.count):
        if node.columns[j].levels != 2 and score_gain(&test, j) > 1e-3 * e.value:
            copy_node(w, node, node.chosen, &single)
            single.columns[node.chosen], single.count = node.columns[j], node.chosen + 1
            gain = e.value - fit(w, &single, 1e-4)
            node.columns[j].gain_factor = clamp(gain / score_gain(&test, j), 0.25, 10)
            w.memory.top = mark
    w.memory.top = start
    return 0


cdef int longest_tail(const Plan* plan, int shortest, int longest, double allowed) noexcept nogil:
    while longest > shortest and not plan.gain[longest] <= allowed:
        longest -= 1
    return longest


# The search for a long tail. Lengths count from the back of the order.
cdef struct TailGuess:
    Costs* costs
    bint on_bits
    int room, attempts
    int proved, most  # the longest that is proved, and the longest that is still worth trying
    int start, end  # of the attempt at hand; with room for one feature, a tail may be proved in parts
    double slack  # by how much the chosen features' loss is over the limit
    double factor  # a tail's real gain over its estimated one
    double worth, usual  # the work that the attempt would save, and would usually take


cdef TailGuess first_tail_guess(
    Costs* both, const Node* node, const Plan* plan, bint on_bits, int room, double limit
) noexcept nogil:
    cdef TailGuess guess
    guess.costs, guess.on_bits, guess.room = &both[on_bits], on_bits, room
    guess.attempts, guess.proved, guess.most = 0, 0, node.count - node.chosen
    guess.factor = guess.costs.optimism[min(room, ROOMS - 1)] or guess.costs.optimism[0]
    guess.slack = plan.e.value - limit
    if on_lattice(node):
        guess.slack += 0.5 * plan.e.total_curvature * node.scale * node.scale / 8
    return guess


cdef bint next_tail(const Costs* both, const Node* node, const Plan* plan, TailGuess* guess) noexcept nogil:
    """Choose the next attempt. Return whether it is worth making."""
    cdef bint in_parts = guess.room == 1, worthwhile
    cdef Tries* tries = &guess.costs.tries[guess.proved > 0]
    cdef double allowed = guess.slack / (guess.factor * (TAIL_PART_CAUTION if in_parts else TAIL_CAUTION))
    if guess.attempts >= TAIL_ATTEMPTS:
        return False
    guess.start = guess.proved if in_parts else 0
    guess.end = min(guess.most, guess.start + TAIL_PART) if in_parts else guess.most
    guess.end = longest_tail(plan, guess.proved, guess.end, plan.gain[guess.start] + allowed)
    guess.worth = plain_work(both, node, guess.on_bits, guess.end, guess.room)
    guess.worth -= plain_work(both, node, guess.on_bits, guess.proved, guess.room)
    guess.usual = planning_work(node, node.chosen + guess.end - guess.start)
    if in_parts:
        worthwhile = guess.end > guess.start + 1
    else:
        worthwhile = guess.worth * tries.held > 1.5 * guess.usual * tries.work
    if not worthwhile:  # a run of failures is slowly forgotten
        tries.held += 0.02 * (1 - tries.held) * (guess.end > guess.proved)
    return worthwhile


cdef void learn_from_tail(
    const Node* node, const Plan* plan, TailGuess* guess, bint held, double work, double least_loss
) noexcept nogil:
    """`least_loss` is the estimate that the attempt's relaxation ended with."""
    cdef Costs* costs = guess.costs
    cdef Tries* tries = &costs.tries[guess.proved > 0]
    cdef double* optimism = &costs.optimism[min(guess.room, ROOMS - 1)]
    cdef double gain = max(plan.gain[guess.end] - plan.gain[guess.start], 1e-9)
    if guess.room > 1:
        tries.work += 0.15 * (work / guess.usual - tries.work)
        tries.held += 0.15 * (held - tries.held)
    guess.factor = clamp((plan.e.value - least_loss) / gain, 0.2, 20)
    if not held:
        guess.factor = clamp(1.1 * guess.slack / gain, guess.factor, 20)
    if guess.attempts == 0:
        optimism[0] = optimism[0] or costs.optimism[0]
        optimism[0] += (0.1 if held else 0.4) * (guess.factor - optimism[0])
        costs.optimism[0] = optimism[0]
    if not held:
        guess.most, guess.attempts = guess.end - 1, guess.attempts + 1
    elif guess.room > 1:
        guess.proved, guess.attempts = guess.end, guess.attempts + 1
    else:
        guess.proved, guess.factor, guess.most = guess.end, optimism[0], node.count - node.chosen
