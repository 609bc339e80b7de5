# Planes for a MIP solver's master problem.

cdef double plane_at_point(
    Searcher searcher, const double[::1] point, double scale, const double[::1] reach, bint lattice,
    double[::1] gradient,
) except? -1:
    """See `Searcher.cut`. It never raises `Stopped`."""
    cdef Workspace* w = &searcher.w
    cdef Problem unpriced = searcher.problem  # the master has those rows itself
    cdef Node node
    cdef Expansion e
    cdef Dual dual
    cdef Plane plane
    cdef int j
    searcher.at_point(point, scale, &node)
    unpriced.priced.count, node.problem, w.meter.next_clock = 0, &unpriced, INFINITY
    for j in range(node.count):
        lattice = lattice and (node.columns[j].whole or reach[node.columns[j].feature] == 0)
    try:
        with nogil:
            allocate_expansion(w, &node, 0, &e)
            allocate_rows(w, &node, &e)
            evaluate(w, &node, &e)
            allocate_plane(w, &node, &plane)
            dual.residual, dual.price = e.residual, NULL
            make_plane(w, &node, &dual, lattice, &plane)
    finally:
        w.meter.next_clock = 0
    for j in range(node.count):
        gradient[node.columns[j].feature] = scale * plane.slope[j]
        plane.height -= scale * plane.error[j] * reach[node.columns[j].feature]
    return plane.height


# The size budget. A free feature with points v takes up at least v / (the end of its range on that side) of a
# place on the card, and the master's LP knows this. So its relaxation at a node is the least loss over the
# node's ranges, with those shares adding up to at most the room. Nothing here proves anything.

cdef enum Place:
    AT_ZERO
    AT_END
    MOVING

cdef struct BudgetProgram:
    Node* node
    const Expansion* e
    double* gradient  # of the expansion, at the columns' values
    double* share  # of a place, for each unit of a free column's value. Its sign gives the side of 0.
    Place* places
    double room
    double price  # of a place


cdef inline double share_of(const Node* node, int j, double side) noexcept nogil:
    cdef double end = node.columns[j].high if side > 0 else node.columns[j].low
    return 1 / (node.scale * end) if j >= node.chosen and side != 0 and end != 0 else 0


cdef double budget_used(const Node* node) noexcept nogil:
    cdef double used = 0
    cdef int j
    for j in range(node.chosen, node.count):
        used += node.columns[j].value * share_of(node, j, node.columns[j].value)
    return used


cdef void move_column(BudgetProgram* p, int j, double value) noexcept nogil:
    cdef const double* row = p.e.hessian + j * p.e.stride
    cdef double change = value - p.node.columns[j].value
    cdef int i
    p.node.columns[j].value = value
    for i in range(p.node.count):
        p.gradient[i] += change * row[i]


cdef int step_within_budget(Workspace* w, BudgetProgram* p) except -1 nogil:
    """The Newton step in the moving columns, up to 0 or an end. Return whether one of those stopped it."""
    cdef Mark mark = w.memory.top
    cdef const Node* node = p.node
    cdef int* which = take_ints(w, node.count)
    cdef int size = 0, blocker = -1, i, j
    for j in range(node.count):
        if p.places[j] == MOVING:
            which[size] = j
            size += 1
    cdef int width = padded(size)
    cdef double* matrix = take_rows(w, size + 3, size)
    cdef double* step = matrix + size * width
    cdef double* per_price = step + width
    cdef double* least = per_price + width
    cdef double excess = budget_used(node) - p.room, give = 0, length = 1, stop = 0, end
    for i in range(size):
        for j in range(i, size):
            matrix[i * width + j] = p.e.hessian[which[i] * p.e.stride + which[j]]
        least[i] = least_pivot(matrix[i * width + i], node.columns[which[i]].typical)
        matrix[i * width + i] *= 1 + 1e-8  # columns that depend on one another then take bounded steps
        step[i], per_price[i] = -p.gradient[which[i]], p.share[which[i]]
    factorise(w, matrix, size, least)
    substitute(matrix, size, step)
    substitute(matrix, size, per_price)
    for i in range(size):
        excess, give = excess + p.share[which[i]] * step[i], give + p.share[which[i]] * per_price[i]
    p.price = excess / give if excess > 0 and give > 0 else 0
    for i in range(size):
        j = which[i]
        step[i] -= p.price * per_price[i]
        end = node.scale * (node.columns[j].high if step[i] > 0 else node.columns[j].low)
        if step[i] * p.share[j] < 0:
            end = 0
        if fabs(end - node.columns[j].value) < length * fabs(step[i]):
            length, blocker, stop = fabs((end - node.columns[j].value) / step[i]), j, end
    for i in range(size):
        j = which[i]
        move_column(p, j, stop if j == blocker else node.columns[j].value + length * step[i])
    if blocker >= 0:
        p.places[blocker] = AT_ZERO if stop == 0 and blocker >= node.chosen else AT_END
    w.memory.top = mark
    spend(w, 100 + node.count * (5 + 0.8 * size))
    return blocker >= 0


cdef bint release_within_budget(BudgetProgram* p) noexcept nogil:
    """Let the column move that would gain most by it, if any would."""
    cdef const Node* node = p.node
    cdef const Column* column
    cdef double best = 0, best_share = 0, side, share, pull
    cdef int j, which = -1
    for j in range(node.count):
        column = &node.columns[j]
        if p.places[j] == MOVING or column.low == column.high:
            continue
        if p.places[j] == AT_ZERO:
            side = -1 if p.gradient[j] > 0 else 1
            share = share_of(node, j, side)
            if share == 0:
                continue
        else:
            side, share = -1 if column.value >= node.scale * column.high else 1, p.share[j]
        pull = -side * (p.gradient[j] + p.price * share) / sqrt(p.e.hessian[j * p.e.stride + j] + 1e-200)
        if pull > best:
            best, best_share, which = pull, share, j
    if best > 1e-9:
        p.places[which], p.share[which] = MOVING, best_share
    return best > 1e-9


cdef double minimise_within_budget(
    Workspace* w, Node* node, const Expansion* e, double* price
) except? -1 nogil:
    """An active-set method. It moves the columns' values from the expansion's point, which must be within the
    ranges and the budget, and returns the expansion's value where they end."""
    cdef Mark mark = w.memory.top
    cdef int count = node.count, j
    cdef BudgetProgram p = BudgetProgram(
        node, e, take_doubles(w, count), take_doubles(w, count), <Place*> take(w, count * sizeof(Place)),
        node.problem.max_size + 1 - node.chosen, 0,
    )
    cdef const Column* column
    cdef double value = e.value
    cdef bint inside
    memcpy(p.gradient, e.gradient, count * sizeof(double))
    for j in range(count):
        column = &node.columns[j]
        p.share[j] = share_of(node, j, column.value)
        if j >= node.chosen and column.value == 0:
            p.places[j] = AT_ZERO
        else:
            inside = node.scale * column.low < column.value < node.scale * column.high
            p.places[j] = MOVING if inside else AT_END
    for _ in range(3 * count + 10):
        if not step_within_budget(w, &p) and not release_within_budget(&p):
            break
    for j in range(count):
        value += 0.5 * (e.gradient[j] + p.gradient[j]) * (node.columns[j].value - e.point[j])
    price[0], w.memory.top = p.price, mark
    return value


# The deepest plane at a node. The relaxation is solved on a working set of columns, whose rows merge well.
# Its plane is then made over all rows and columns, and names the columns that the set lacks.

cdef enum:
    MOST_WORKING = 160  # columns; with more, a shallower plane is cheaper than the Hessian

cdef struct Deepening:
    double target  # the loss that closes the node
    double accuracy  # the share of the distance to the target that may be left ungained
    double tolerance  # the same, as a loss
    double smoothing  # of the polyline loss; 0 for the smooth one
    double lift  # the most that the lattice can add to the smooth loss
    double price  # of a place on the card
    bint lattice


cdef int fit_within_budget(Workspace* w, Node* node, Deepening* d, Newton* newton) except -1 nogil:
    """Newton's method. The last step is proposed and not taken, so that the plane can be made from it."""
    cdef Expansion* e = &newton.e
    cdef double hope
    cdef bint converged
    cdef int j
    newton.start, newton.inherited = take_doubles(w, node.count + 1), False
    allocate_expansion(w, node, node.count, e)
    allocate_rows(w, node, e)
    e.smoothing, e.in_floats = d.smoothing, suits_floats(node)
    evaluate(w, node, e)
    differentiate(w, node, e, node.count, NULL)
    for _ in range(40):
        for j in range(node.count):
            newton.start[j] = node.columns[j].value
        newton.start[node.count], newton.value = node.scale, e.value
        hope = newton.predicted = minimise_within_budget(w, node, e, &d.price)
        if not d.smoothing:
            d.lift = e.total_curvature * node.scale * node.scale / 8 if d.lattice else 0
            hope += LATTICE_LIFT * d.lift
        d.tolerance = max(d.accuracy * min(fabs(d.target - hope), 0.1 * hope), 1e-10)
        converged = not newton.value - newton.predicted > d.tolerance
        if converged and not update_multipliers(&node.problem.priced, e, d.tolerance):
            break
        if not take_step(w, node, newton, converged):
            break
    return 0


cdef int plane_over_root(
    Workspace* w, const Node* root, const Node* fitted, const Expansion* e, bint lattice, Plane* plane
) except -1 nogil:
    """The plane of the step that was proposed on `fitted`. A row's risk depends on its score alone, so the
    root's rows get the risks of the merged ones."""
    cdef Node whole
    cdef Expansion again
    cdef Dual dual
    cdef int j
    copy_node(w, root, root.count, &whole)
    whole.scale = fitted.scale
    for j in range(whole.count):
        whole.columns[j].value = 0
    for j in range(fitted.count):
        whole.columns[place_in_root(fitted, j)].value = e.point[j]
    allocate_expansion(w, &whole, 0, &again)
    allocate_rows(w, &whole, &again)
    again.smoothing, again.stiffening = e.smoothing, e.stiffening
    memcpy(again.multiplier, e.multiplier, root.problem.priced.count * sizeof(double))
    evaluate(w, &whole, &again)
    for j in range(fitted.count):
        whole.columns[place_in_root(fitted, j)].value = fitted.columns[j].value
    allocate_dual(w, &whole, &dual)
    predict_dual(w, &whole, &again, &dual)
    return make_plane(w, &whole, &dual, lattice, plane)


cdef inline int place_in_root(const Node* node, int j) noexcept nogil:
    return node.columns[j].feature + 1 if j else 0


cdef int enlarge_working_set(
    Workspace* w, Node* node, int working, const Plane* plane, const Deepening* d
) except -1 nogil:
    """Bring the columns that lower the plane most to the end of the set. Return its new size."""
    cdef double* gain = take_doubles(w, node.count)
    cdef const Column* column
    cdef double slope
    cdef int most = min(max(working + 12, 2 * working), node.count, <int> MOST_WORKING), j, best
    for j in range(working, node.count):
        column, slope = &node.columns[j], node.scale * plane.slope[place_in_root(node, j)]
        gain[j] = -min(slope * column.low, slope * column.high) - d.price
    while working < most:
        best = working
        for j in range(working, node.count):
            if gain[j] > gain[best]:
                best = j
        if not gain[best] > 0:
            return working
        node.columns[working], node.columns[best], gain[best] = (
            node.columns[best], node.columns[working], gain[working]
        )
        working += 1
    return working


cdef double deepen(
    Workspace* w, const Node* root, Node* node, Deepening* d, Plane* best, int* split
) except? -1 nogil:
    """Make `best` the deepest plane found, and return the least that it allows in the node.

    The node's columns get the relaxation's values, and `split` the feature whose range is best to split.
    """
    cdef Node fitted
    cdef Newton newton
    cdef Plane plane, local
    cdef double used, bound, at_values, deepest = -INFINITY
    cdef int working = node.chosen, before, j
    move_into_region(node)
    used = budget_used(node) / max(node.problem.max_size + 1 - node.chosen, 1)
    for j in range(node.chosen, node.count):
        node.columns[j].value = node.columns[j].value / max(used, 1.0) if working < MOST_WORKING else 0
        if node.columns[j].value != 0 or node.count <= 16:
            node.columns[working], node.columns[j] = node.columns[j], node.columns[working]
            working += 1
    allocate_plane(w, root, &plane)
    allocate_plane(w, node, &local)
    cdef Mark mark = w.memory.top
    for _ in range(12):
        w.memory.top = mark
        copy_node(w, node, working, &fitted)
        if working < root.count:
            merge_if_coded(w, &fitted)
        fit_within_budget(w, &fitted, d, &newton)
        plane_over_root(w, root, &fitted, &newton.e, d.lattice, &plane)
        if node.count == node.chosen and not is_single(node) and not d.smoothing:
            split[0] = fitted.columns[branching_column(w, &fitted, &newton.e)].feature
        at_values = local.height = plane.height
        for j in range(node.count):
            node.columns[j].value = fitted.columns[j].value if j < working else 0
            local.slope[j], local.error[j] = plane.slope[place_in_root(node, j)], 0
            at_values += local.slope[j] * node.columns[j].value
        bound = least_of_plane(w, node, &local)
        if bound > deepest:
            deepest, best.height = bound, plane.height
            memcpy(best.slope, plane.slope, root.count * sizeof(double))
            memcpy(best.error, plane.error, root.count * sizeof(double))
        if deepest >= d.target:
            break
        if at_values - bound > d.tolerance:
            before, working = working, enlarge_working_set(w, node, working, &plane, d)
            if working == before:
                d.accuracy /= 4
        elif d.lattice and sharpen_further(&newton.e, d.target, newton.predicted, d.lift):
            d.smoothing = newton.e.smoothing
        else:
            break
    return deepest


def deepest_plane(Searcher searcher, task, const double[::1] reach, double accuracy, double[::1] gradient):
    """Relax a task from its values, within the size budget. None if it holds no feasible model.

    Fill `gradient`, and return the constant of a plane that is valid like that of `Searcher.cut`; the task
    with the relaxation's values; how far the plane's bound is above the cutoff; the price of a place on the
    card; and the feature whose range is best to split, or -1 if some are free.
    """
    cdef Workspace* w = &searcher.w
    cdef const Node* root = &searcher.root
    cdef Node node
    cdef Plane plane
    cdef Deepening d
    cdef double bound
    cdef int j, split = -1
    if not searcher.load(task, &node):
        return None
    d = Deepening(loss_limit(&searcher.proof, &node), accuracy, 0, 0, 0, 0, True)
    for j in range(root.count):
        d.lattice &= root.columns[j].whole or reach[root.columns[j].feature] == 0
    with nogil:
        allocate_plane(w, root, &plane)
        plane.height = 0  # no loss is negative, so this plane holds if no fit gives a better one
        memset(plane.slope, 0, root.count * sizeof(double))
        memset(plane.error, 0, root.count * sizeof(double))
        bound = deepen(w, root, &node, &d, &plane, &split)
    for j in range(root.count):
        gradient[root.columns[j].feature] = node.scale * plane.slope[j]
        plane.height -= node.scale * plane.error[j] * reach[root.columns[j].feature]
    return plane.height, as_task(&node), bound - d.target, d.price, split


cdef int is_closed_with(Search* s, const Node* node, int j, const Expansion* given) except -1 nogil:
    """Whether no model under the cutoff adds free column j, and nothing else, to the chosen ones."""
    cdef Mark mark = s.w.memory.top
    cdef Node trial
    cdef Relaxation relaxed
    cdef int closed = 1
    copy_node(s.w, node, node.chosen, &trial)
    trial.columns[node.chosen] = node.columns[j]
    trial.count = trial.chosen = node.chosen + 1
    if propagate(s.w, s.proof, &trial):
        if given == NULL:
            merge_if_coded(s.w, &trial)
        relax(s.w, &trial, given, loss_limit(s.proof, &trial), 1e-9, SHARP, &relaxed)
        closed = is_closed(s.proof, &trial)
    s.w.memory.top = mark
    return closed


cdef int probe_last_place(Search* s, Node* node) except -1 nogil:
    """With room for one more feature, drop each free one that is closed together with the chosen ones.

    Real columns share one expansion. Coded ones are merged a few at a time, which saves passes over the rows.
    """
    cdef Workspace* w = s.w
    cdef Node few
    cdef Plan plan
    cdef const Expansion* given = NULL
    cdef double cells, chosen_cells = 1
    cdef int first, last, j
    if most_levels(node) == 0 and node.count <= MOST_COLUMNS:
        make_plan(w, node, &plan)
        node.count, given = node.count - find_tail(s, node, &plan, False, 1), &plan.e
    else:
        fit_chosen(w, node)
    for j in range(1, node.chosen):
        chosen_cells *= node.columns[j].levels
    cdef Mark mark = w.memory.top
    first = node.count
    while first > node.chosen:
        last, first, cells = first, first - 1, chosen_cells * node.columns[first - 1].levels
        while first > node.chosen and given == NULL:
            if not 0 < 8 * cells * node.columns[first - 1].levels <= node.rows:
                break
            first, cells = first - 1, cells * node.columns[first - 1].levels
        copy_node(w, node, node.chosen + last - first, &few)
        memcpy(few.columns + node.chosen, node.columns + first, (last - first) * sizeof(Column))
        if last - first > 1:
            merge_if_coded(w, &few)
        for j in range(last - 1, first - 1, -1):
            if is_closed_with(s, &few, node.chosen + j - first, given):
                drop(node, j)
        w.memory.top = mark
    return 0


def probe_features(Searcher searcher, task):
    """The task, without the features that probing rules out for the last place. None if it holds no model."""
    cdef Node node
    if not searcher.load(task, &node):
        return None
    with nogil:
        if room_left(&searcher.proof, &node) == 1 and node.count > node.chosen + 1:
            probe_last_place(&searcher.s, &node)
    return as_task(&node)
