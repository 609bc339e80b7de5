# The features that promise most when added to a support, by the score test.

cdef struct Proposal:
    double estimate  # of the change in the objective
    double step  # the feature's coefficient
    double slope, bend  # of the loss, downhill and without the gain factor
    int column

cdef struct Proposals:
    Node node  # the support, then every feature that may join it
    Expansion e
    ScoreTest test
    int* loose  # the chosen column that each step of the test has eliminated
    Proposal* waiting
    int count


# A Newton step of over 2 log-odds moves rows whose risk was far from their labels. The curvature grows on
# their way to a risk near 1/2, so the real step is shorter. These two curves were fitted to that case.

cdef inline double stiffening(double jump) noexcept nogil:
    return jump * jump / (4 * jump - 4 + 2.4 * (jump * log(jump / 2) - jump + 2)) if jump > 2 else 1


cdef inline double longest_jump(double jump) noexcept nogil:
    return 3 + 1.8 * log(jump / 2)


cdef inline Proposal first_step(const Node* node, const ScoreTest* test, int j, bint untried) noexcept nogil:
    """A free column's Newton step within its range, and the change in loss that it promises.

    A long tail makes a whole point look far worse than it is, so an untried column is not held to one.
    """
    cdef const Column* column = &node.columns[j]
    cdef double slope = test.gradient[j], bend = max(test.diagonal[j], test.least[j]) / column.gain_factor
    cdef double sign = 1 if column.low >= 0 or (slope < 0 and column.high > 0) else -1
    cdef double length = max(-sign * slope / bend, 0.0) if test.diagonal[j] > test.least[j] else 0
    cdef double jump = length * fabs(column.step), most = column.high if sign > 0 else -column.low
    if column.levels == 2 and jump > 2:
        bend *= stiffening(jump)
        length = min(-sign * slope / bend, longest_jump(jump) / fabs(column.step))
    if not node.problem.free_scale:
        length = clamp(length, 0 if untried else node.scale * least_points(column), node.scale * most)
    length *= sign
    return Proposal(length * (slope + length * bend / 2), length, -sign * slope, test.diagonal[j], j)


cdef double factor_for_gain(const Proposal* proposal, double gain, double shortest) noexcept nogil:
    """The gain factor with which a step of at least `shortest` would have promised this gain; 0 if none."""
    cdef double slope = proposal.slope, bend
    if not (slope > 0 and (shortest or gain > 0)):
        return 0
    if 2 * gain > slope * shortest:
        bend = slope * slope / (2 * gain)
    else:
        bend = 2 * (slope * shortest - gain) / (shortest * shortest)
    return clamp(proposal.bend / bend, 0.25, 1000)


cdef inline bint is_at_bound(const Node* node, int j) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    cdef double points = column.value / node.scale
    return (j or not node.problem.free_scale) and (points < column.low + 1e-6 or points > column.high - 1e-6)


cdef int propose(Workspace* w, const CellSums* sums, const uint8_t* untried, Proposals* out) except -1 nogil:
    """Score the free columns of `out.node`.

    Chosen columns at a bound do not adjust, so that a feature which adds to their effect gets the credit.
    """
    cdef Node* node = &out.node
    cdef double* diagonal = take_doubles(w, node.count)
    cdef Proposal proposal
    cdef int chosen = node.chosen, j
    expand_on_cells(w, sums, node, diagonal, &out.e)
    node.chosen = 0
    start_score_test(w, node, &out.e, diagonal, chosen, &out.test)
    node.chosen, out.loose = chosen, take_ints(w, chosen)
    for j in range(chosen):
        if not is_at_bound(node, j):
            out.loose[out.test.steps] = j
            eliminate(w, &out.e, j, &out.test)
    out.count, out.waiting = node.count - chosen, <Proposal*> take(w, node.count * sizeof(Proposal))
    for j in range(chosen, node.count):
        proposal = first_step(node, &out.test, j, untried[node.columns[j].feature])
        proposal.estimate *= OPTIMISM if proposal.estimate < 0 else 1
        proposal.estimate += node.problem.penalty + node.columns[j].surcharge
        out.waiting[j - chosen] = proposal
    return spend(w, 8 * out.count)


cdef int take_best(Workspace* w, Proposals* proposals, double limit, Proposal* best) except -1 nogil:
    """Remove the best proposal, and all that are not under the limit. Return 0 if there was none."""
    cdef Proposal* waiting = proposals.waiting
    cdef int kept = 0, which = 0, k
    spend(w, 2 * proposals.count)
    for k in range(proposals.count):
        if waiting[k].estimate < limit:
            waiting[kept] = waiting[k]
            which = kept if waiting[kept].estimate < waiting[which].estimate else which
            kept += 1
    proposals.count = max(kept - 1, 0)
    best[0] = waiting[which]
    waiting[which] = waiting[proposals.count]
    return kept > 0


cdef int apply_steps(
    Workspace* w, const Proposals* proposals, int added, const int* columns, const double* steps, Node* child
) except -1 nogil:
    """The support with one or two columns added. The others adjust, but keep their signs."""
    cdef const Node* node = &proposals.node
    cdef const ScoreTest* test = &proposals.test
    cdef int last = node.chosen, step, j, k
    cdef double* change = <double*> zeros(w, last * sizeof(double))
    cdef const double* row
    cdef double wanted
    copy_node(w, node, last + 1, child)
    child.count = child.chosen = last + added
    for k in range(added):
        child.columns[last + k] = node.columns[columns[k]]
        child.columns[last + k].value = steps[k]
    for step in range(test.steps - 1, -1, -1):
        j, row = proposals.loose[step], test.done + step * <size_t> test.stride
        wanted = 0
        for k in range(added):
            wanted -= row[columns[k]] * steps[k]
        for k in range(j + 1, last):
            wanted -= row[k] * change[k]
        change[j] = wanted / row[j] if row[j] > 0 else 0
        if j == 0 or change[j] * node.columns[j].value > -0.9 * node.columns[j].value ** 2:
            child.columns[j].value += change[j]
        else:
            child.columns[j].value *= 0.1
    return 0
