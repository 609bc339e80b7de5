# What a search has measured of its own work, and which way of searching a node that favours.

# Attempts at proving a tail.
cdef struct Tries:
    double work  # over the usual for their size
    double held  # the share that succeeded

# Of the supports that are searched in one way.
cdef struct Costs:
    double leaf_work, leaves
    Tries tries[2]  # at a first tail, and at a longer one
    double saving[ROOMS]  # by room: the share of a node's work that a tail saved
    double subset_saving[ROOMS]  # by room: the share of the open supports that the subset bound closed
    double optimism[ROOMS]  # by room: a tail's real gain over its estimated one; at 0, the latest

cdef struct Estimates:
    Costs costs[2]  # by `on_bits`: for supports that are fitted one by one, and for those enumerated on bits
    double entropy_kept[ROOMS]  # by the number of chosen columns: the share of pairs that entropy left open
    double tightness  # of the size budget at the first node that asked, where above 1 it pays; else -1


cdef void start_estimates(Estimates* known) noexcept nogil:
    """The first guesses are the values that the public tables end near."""
    cdef Costs* costs
    cdef int on_bits, room
    memset(known, 0, sizeof(Estimates))
    known.tightness = -1
    for on_bits in range(2):
        costs = &known.costs[on_bits]
        costs.tries[0] = costs.tries[1] = Tries(1, 1)
        costs.optimism[0] = 1.15
        for room in range(ROOMS):
            costs.saving[room], costs.subset_saving[room] = 0.7, 0.95


cdef void assume_leaf_work(Estimates* known, double work) noexcept nogil:
    """Expect this much work for each support that no tail covers, whatever is measured later."""
    cdef int on_bits
    for on_bits in range(2):
        known.costs[on_bits].leaves, known.costs[on_bits].leaf_work = 1e15, 1e15 * work


cdef inline int by_room(int room) noexcept nogil:
    return min(max(room, 0), ROOMS - 1)


cdef double subsets(int items, int most) noexcept nogil:
    """How many non-empty subsets have at most `most` items."""
    cdef double term = 1, count = 0
    cdef int k
    for k in range(min(most, items, 40)):
        term *= (items - k) / (k + 1.0)
        count += term
    return count


# ---- Supports one by one, or on bits ----

cdef bint has_large_cells(const Node* node, int room) noexcept nogil:
    """Whether the cells of a support would still hold several rows, as enumerating on bits needs to pay."""
    cdef double cells = 1, levels = 0
    cdef int j
    for j in range(node.chosen, node.count):
        levels += node.columns[j].levels
    for j in range(1, node.chosen):
        cells *= node.columns[j].levels / 2.0
    return cells * (levels / (2.0 * (node.count - node.chosen))) ** room <= 1 + node.rows / LEAST_CELL_ROWS


cdef inline double choice_factor(const Node* node) noexcept nogil:
    """How much longer a support takes on bits, for the cells that the node's alternatives add."""
    return 1 + ALTERNATIVE_WORK * node.extra


cdef double plain_work(
    const Estimates* known, const Node* node, bint on_bits, int free, int room
) noexcept nogil:
    """The expected work of searching with `free` features left, without planning."""
    cdef const Costs* costs = &known.costs[on_bits]
    cdef double guess = 1500 + 4.0 * node.rows, factor = 1, layers = 0
    cdef int j
    if on_bits:
        for j in range(node.chosen, node.count):
            layers += node.columns[j].levels - 1
        layers, guess = max(layers / max(node.count - node.chosen, 1), 1.0), 3 + node.rows / 500.0
        if layers > 1:  # a pair of counts takes several passes, and its dual step has many parts in a cell
            guess = 4 * guess + 1.5 * min((layers + 1) ** (node.chosen - 1 + room), 4.0 * node.rows) / layers
        factor = layers * choice_factor(node)
    return factor * subsets(free, room) * (costs.leaf_work + 1e5) / (costs.leaves + 1e5 / guess)


cdef inline void learn_from_fits(Estimates* known, double work, int leaves) noexcept nogil:
    known.costs[False].leaf_work += work
    known.costs[False].leaves += leaves


cdef inline void learn_from_enumeration(
    Estimates* known, const Node* node, int room, int tail, double work
) noexcept nogil:
    known.costs[True].leaf_work += work / choice_factor(node)
    known.costs[True].leaves += subsets(node.count - node.chosen, room) - subsets(tail, room)


# ---- Cell entropy, or the dual step ----

cdef inline bint prefers_dual_step(
    const Estimates* known, const Node* node, int chosen, int cells, int levels
) noexcept nogil:
    """Whether entropy has lately left most pairs open, or a pair splits the cells so finely that it will."""
    if known.entropy_kept[by_room(chosen)] > STEP_FIRST_SHARE:
        return True
    return levels > 2 and node.rows < LEAST_CELL_ROWS * cells * levels * levels


cdef inline void forget_entropy_failures(Estimates* known, int chosen) noexcept nogil:
    known.entropy_kept[by_room(chosen)] *= 0.995


cdef inline void learn_from_entropy(Estimates* known, int chosen, int before, int after) noexcept nogil:
    """`before` and `after` count the open entries of a scan."""
    cdef double* kept = &known.entropy_kept[by_room(chosen)]
    kept[0] += min(before / 100.0, 0.3) * (after / <double> before - kept[0])


cdef inline bint worth_dual_step(int supports) noexcept nogil:
    return supports >= FEW_SUPPORTS


# ---- Tails ----

cdef inline double planning_work(const Node* node, int count) noexcept nogil:
    cdef double hessian = products_work(node) * (count / <double> node.count) ** 2
    return 4000 + 20.0 * node.rows + 2 * hessian + 0.05 * count * count * count


cdef bint worth_planning(
    const Estimates* known, const Node* node, bint on_bits, int free, int room
) noexcept nogil:
    """Whether to order the free features, and look for a tail by relaxations."""
    cdef double saving = max(known.costs[on_bits].saving[by_room(room)], 0.04)
    if room <= 0 or free < 2 or node.chosen + free > MOST_COLUMNS:
        return False
    cdef double work = planning_work(node, node.chosen + free) * (1 + known.costs[on_bits].tries[0].work)
    return saving * plain_work(known, node, on_bits, free, room) > work


cdef inline void learn_saving(
    Estimates* known, bint on_bits, int room, double work, double expected
) noexcept nogil:
    cdef double* saving = &known.costs[on_bits].saving[by_room(room)]
    saving[0] += 0.05 * (1 - min(work / expected, 1.0) - saving[0])


cdef inline bint worth_splitting(const Estimates* known, const Node* node, int free, int room) noexcept nogil:
    """Whether a node that could be enumerated on bits had better look for a tail."""
    if worth_planning(known, node, True, free, room):
        return True
    return prefers_subset_bound(known, node, True, free, room)


cdef inline bint worth_relaxing(
    const Estimates* known, const Node* node, bint on_bits, int room
) noexcept nogil:
    """Whether a search by values should go on as one, with so many supports left."""
    cdef int free = node.count - node.chosen
    return plain_work(known, node, on_bits, free, room) > 2 * planning_work(node, node.count)


# ---- The subset bound ----

cdef inline bint can_afford_shrunk_fit(const Node* node) noexcept nogil:
    return node.count <= MOST_SUBSET_COLUMNS and node.rows <= MOST_SUBSET_ROWS


cdef inline double subset_bound_work(const Node* node) noexcept nogil:
    return 3000 + 4.0 * node.rows + products_work(node) + 0.03 * node.count ** 3


cdef inline double scan_work(int free, int room, int tail) noexcept nogil:
    return 0.3 * (subsets(free, room) - subsets(tail, room))


cdef inline double work_for_joining(const Node* node, int listed, int room) noexcept nogil:
    """The most to spend on the supports that one more column makes with those of a tail."""
    return subset_bound_work(node) + subsets(listed, room - 1)


cdef bint worth_subset_bound(
    const Estimates* known, const Node* node, bint on_bits, int free, int room, int tail
) noexcept nogil:
    """Whether it is expected to save more than it costs, and to cost no more than a few children's tails."""
    if not (can_afford_shrunk_fit(node) and suits_subset_bound(node, room)):
        return False
    cdef double work = subset_bound_work(node), scan = scan_work(free, room, tail)
    cdef double rest = plain_work(known, node, on_bits, free, room)
    cdef double saving = known.costs[on_bits].subset_saving[by_room(room)]
    rest -= plain_work(known, node, on_bits, tail, room)
    rest = min(rest, (room - 1) * (free - tail) * work) * saving * saving
    return scan < LONGEST_SCAN * work and work + scan < rest


cdef inline bint prefers_subset_bound(
    const Estimates* known, const Node* node, bint on_bits, int free, int room
) noexcept nogil:
    """Whether to use it alone, with no tail from a relaxation first."""
    if not worth_subset_bound(known, node, on_bits, free, room, 0):
        return False
    if not worth_planning(known, node, on_bits, free, room):
        return True
    if not known.costs[on_bits].subset_saving[by_room(room)] > SUBSET_ALONE_SAVING:
        return False
    return scan_work(free, room, 0) < LONGEST_SCAN_ALONE * subset_bound_work(node)


cdef inline void learn_subset_saving(
    Estimates* known, bint on_bits, int room, int free, int before, int after
) noexcept nogil:
    """`before` and `after` are the lengths of the tail."""
    cdef double* saving = &known.costs[on_bits].subset_saving[by_room(room)]
    cdef double closed = subsets(after, room) - subsets(before, room)
    saving[0] += 0.25 * (closed / (subsets(free, room) - subsets(before, room)) - saving[0])


cdef inline void forget_subset_failures(Estimates* known, bint on_bits, int room) noexcept nogil:
    cdef double* saving = &known.costs[on_bits].subset_saving[by_room(room)]
    saving[0] += 0.003 * (0.95 - saving[0])


# ---- The size budget ----

cdef inline bint worth_pricing_places(const Estimates* known, const Node* node, int room) noexcept nogil:
    """Whether to measure what the room on a card is worth. The first large node does so, for all."""
    cdef int free = node.count - node.chosen
    return known.tightness < 0 and room > 2 and subsets(free, room) > LEAST_BUDGET_SUPPORTS


cdef double ridge_strength(const Node* node) noexcept nogil:
    """The mean over the free columns of the ridge that their costs resemble at 1, 2 and 3 points."""
    cdef const Column* column
    cdef double total = 0, sign, bend
    cdef int j
    for j in range(node.chosen, node.count):
        column = &node.columns[j]
        if max(-column.low, column.high) >= 3:
            sign = 1 if column.high >= 3 else -1
            bend = extra_cost(node, column, sign) - 2 * extra_cost(node, column, 2 * sign)
            bend += extra_cost(node, column, 3 * sign)
            if 0 < bend < INFINITY and column.most > column.least:
                total += bend / (2 * (node.scale * (column.most - column.least)) ** 2)
    return total / max(node.count - node.chosen, 1)


cdef inline void learn_place_price(Estimates* known, const Node* node, double price) noexcept nogil:
    """`price` is that of the whole budget, over the loss."""
    known.tightness = price / (TIGHT_POINT_PRICE if limits_points(node) else TIGHT_BUDGET_PRICE)
    known.tightness = max(known.tightness, ridge_strength(node) / STRONG_RIDGE)


cdef inline bint is_budget_tight(const Estimates* known) noexcept nogil:
    return known.tightness > 1
