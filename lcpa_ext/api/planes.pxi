# Planes for a MIP solver's master problem.

cdef double plane_at_point(
    Searcher searcher, const double[::1] point, double scale, const double[::1] reach, bint lattice,
    double[::1] gradient, bint rough,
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
            make_plane(w, &node, &dual, lattice, &plane, rough)
    finally:
        w.meter.next_clock = 0
    for j in range(node.count):
        gradient[node.columns[j].feature] = scale * plane.slope[j]
        plane.height -= scale * plane.error[j] * reach[node.columns[j].feature]
    return plane.height


def coarse_hessian(Searcher searcher, const double[::1] point):
    """For tests: the rows' curvatures and the Hessian, intercept first, as the subset bound gets them."""
    cdef Node node
    cdef Expansion e
    searcher.at_point(point, 1, &node)
    allocate_expansion(&searcher.w, &node, node.count, &e)
    allocate_rows(&searcher.w, &node, &e)
    expand_uncertain_rows(&searcher.w, &node, 0, &e)
    hessian = [[e.hessian[i * e.stride + j] for j in range(node.count)] for i in range(node.count)]
    return numpy.array([e.curvature[i] for i in range(node.rows)]), numpy.array(hessian)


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
    e.smoothing = d.smoothing
    e.in_floats = newton.in_floats = suits_floats(node) and node.count >= 16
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


cdef inline int place_in_root(const Node* node, int j) noexcept nogil:
    return node.columns[j].feature + 1 if j else 0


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
    used = budget_used(node) / max(places_left(node), 1)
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


def probe_features(Searcher searcher, task):
    """The task, without the features that probing rules out for the last place. None if it holds no model."""
    cdef Node node
    if not searcher.load(task, &node):
        return None
    with nogil:
        if room_left(&searcher.proof, &node) == 1 and node.count > node.chosen + 1:
            probe_last_place(&searcher.s, &node)
    return as_task(&node)
