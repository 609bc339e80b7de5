# What a search has measured of its own work, and the choices that it makes from that.

# Attempts at proving a tail.
cdef struct Tries:
    double work  # over the usual for their size
    double held  # the share that succeeded

# A search has one of these for supports that are fitted one by one, and one for those enumerated on bits.
cdef struct Costs:
    double leaf_work, leaves
    double budget_price  # what `relax_within_budget` first returned; -1 until then
    double choice_caution  # in rows' weights: by how much estimates have lately overrated nodes with choices
    Tries tries[2]  # at a first tail, and at a longer one
    double entropy_kept[ROOMS]  # by the number of chosen columns: the share of pairs that entropy left open
    double saving[ROOMS]  # by room: the share of a node's work that a tail saved
    double subset_saving[ROOMS]  # by room: the share of the open supports that the subset bound closed
    double optimism[ROOMS]  # by room: a tail's real gain over its estimated one; at 0, the latest


cdef void start_costs(Costs* costs) noexcept nogil:
    """The first guesses are the values that the public tables end near."""
    cdef int room
    costs.tries[0] = costs.tries[1] = Tries(1, 1)
    costs.optimism[0], costs.budget_price = 1.15, -1
    for room in range(ROOMS):
        costs.saving[room], costs.subset_saving[room] = 0.7, 0.95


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


cdef bint suits_bits(const Node* node, int first, int room) noexcept nogil:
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
    return cells * (levels / (2.0 * (node.count - first))) ** room <= 1 + node.rows / LEAST_CELL_ROWS


cdef inline double choice_factor(const Node* node) noexcept nogil:
    """How much longer a support takes on bits, for the cells that the node's alternatives add."""
    return 1 + ALTERNATIVE_WORK * node.extra


cdef double plain_work(const Costs* both, const Node* node, bint on_bits, int free, int room) noexcept nogil:
    """The expected work of searching with `free` features left, without planning."""
    cdef const Costs* costs = &both[on_bits]
    cdef double guess = 3 + node.rows / 500.0 if on_bits else 1500 + 4.0 * node.rows
    cdef double layers = 0
    cdef int j
    for j in range(node.chosen, node.count if on_bits else 0):
        layers += node.columns[j].levels - 1
    layers = max(layers / max(node.count - node.chosen, 1), 1.0)
    if layers > 1:  # a pair of counts takes several passes, and its dual step has every part of every cell
        guess = 4 * guess + 1.5 * min((layers + 1) ** (node.chosen - 1 + room), 4.0 * node.rows) / layers
    # The factor for many levels leans towards planning, which saved a fifth of the time on tables of counts.
    layers *= choice_factor(node) if on_bits else 1
    return layers * subsets(free, room) * (costs.leaf_work + 1e5) / (costs.leaves + 1e5 / guess)


cdef inline double planning_work(const Node* node, int count) noexcept nogil:
    cdef double hessian = products_work(node) * (count / <double> node.count) ** 2
    return 4000 + 20.0 * node.rows + 2 * hessian + 0.05 * count * count * count


cdef bint worth_planning(
    const Costs* both, const Node* node, bint on_bits, int free, int room
) noexcept nogil:
    cdef double saving = max(both[on_bits].saving[min(room, ROOMS - 1)], 0.04)
    if room <= 0 or free < 2 or node.chosen + free > MOST_COLUMNS:
        return False
    cdef double work = planning_work(node, node.chosen + free) * (1 + both[on_bits].tries[0].work)
    return saving * plain_work(both, node, on_bits, free, room) > work


cdef inline bint suits_subset_bound(const Node* node, int room) noexcept nogil:
    if not (2 <= room <= MOST_SUBSET and node.count <= MOST_SUBSET_COLUMNS and node.rows <= MOST_SUBSET_ROWS):
        return False
    return has_modest_columns(node)


cdef inline bint suits_choices(const Node* node) noexcept nogil:
    """They need a shrunken fit, which costs what it does for the subset bound."""
    return node.count <= MOST_SUBSET_COLUMNS and node.rows <= MOST_SUBSET_ROWS


cdef inline bint may_make_choices(const Proof* proof, const Node* node) noexcept nogil:
    """A proof file has no such split, and a quadratic says nothing where the labels are nearly separated."""
    return proof.log == NULL and cutoff(proof) > NEARLY_SEPARATED * node.problem.null_loss


cdef inline bint worth_shrunk_fit(
    const Costs* both, const Proof* proof, const Node* node, bint on_bits, int free, int room, int tail
) noexcept nogil:
    """Whether a node that skips the subset bound should make that fit, for its choices or its children."""
    if CHOICE_FIT_ROOM <= room < free - tail and suits_choices(node) and may_make_choices(proof, node):
        return True
    return worth_subset_bound(both, node, on_bits, free - 1, room - 1, 0)


cdef inline double subset_bound_work(const Node* node) noexcept nogil:
    return 3000 + 4.0 * node.rows + products_work(node) + 0.03 * node.count ** 3


cdef inline double scan_work(int free, int room, int tail) noexcept nogil:
    return 0.3 * (subsets(free, room) - subsets(tail, room))


cdef bint worth_subset_bound(
    const Costs* both, const Node* node, bint on_bits, int free, int room, int tail
) noexcept nogil:
    """Whether it is expected to save more than it costs, and to cost no more than a few children's tails."""
    if not suits_subset_bound(node, room):
        return False
    cdef double work = subset_bound_work(node), scan = scan_work(free, room, tail)
    cdef double rest = plain_work(both, node, on_bits, free, room)
    cdef double saving = both[on_bits].subset_saving[room]
    rest -= plain_work(both, node, on_bits, tail, room)
    rest = min(rest, (room - 1) * (free - tail) * work) * saving * saving
    return scan < LONGEST_SCAN * work and work + scan < rest


cdef inline bint prefers_subset_bound(
    const Costs* both, const Node* node, bint on_bits, int free, int room
) noexcept nogil:
    """Whether to use it alone, with no tail from a relaxation first."""
    if not worth_subset_bound(both, node, on_bits, free, room, 0):
        return False
    if not worth_planning(both, node, on_bits, free, room):
        return True
    if not both[on_bits].subset_saving[room] > SUBSET_ALONE_SAVING:
        return False
    return scan_work(free, room, 0) < LONGEST_SCAN_ALONE * subset_bound_work(node)


cdef inline void learn_subset_saving(Costs* costs, int room, int free, int before, int after) noexcept nogil:
    """`before` and `after` are the lengths of the tail."""
    cdef double closed = subsets(after, room) - subsets(before, room)
    cdef double share = closed / (subsets(free, room) - subsets(before, room))
    costs.subset_saving[room] += 0.25 * (share - costs.subset_saving[room])


cdef inline void forget_subset_failures(Costs* costs, int room) noexcept nogil:
    if 0 <= room <= MOST_SUBSET:
        costs.subset_saving[room] += 0.003 * (0.95 - costs.subset_saving[room])


cdef inline bint worth_splitting(const Costs* both, const Node* node, int free, int room) noexcept nogil:
    """Whether a node that could be enumerated on bits had better look for a tail."""
    return worth_planning(both, node, True, free, room) or prefers_subset_bound(both, node, True, free, room)


cdef inline bint worth_relaxing(const Costs* both, const Node* node, bint on_bits, int room) noexcept nogil:
    """Whether a search by values should go on as one, with so many supports left."""
    cdef int free = node.count - node.chosen
    return plain_work(both, node, on_bits, free, room) > 2 * planning_work(node, node.count)


cdef inline void learn_from_open_choices(Costs* costs) noexcept nogil:
    """A node with choices and no free features stayed open, so one of them was split too late."""
    costs.choice_caution = min(costs.choice_caution + 0.1, 10.0)


cdef inline void forget_open_choices(Costs* costs) noexcept nogil:
    costs.choice_caution *= 0.98


cdef inline void learn_leaf_work(Costs* costs, double work, double leaves) noexcept nogil:
    costs.leaf_work, costs.leaves = costs.leaf_work + work, costs.leaves + leaves


cdef inline void learn_saving(Costs* costs, int room, double work, double expected) noexcept nogil:
    cdef double* saving = &costs.saving[min(room, ROOMS - 1)]
    saving[0] += 0.05 * (1 - min(work / expected, 1.0) - saving[0])
