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
        lattice = lattice and (has_whole_terms(&node.columns[j]) or reach[node.columns[j].feature] == 0)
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


def deepest_plane(Searcher searcher, task, const double[::1] reach, double accuracy, double[::1] gradient):
    """Relax a task from its values, within the size budget. None if it holds no feasible model.

    Fill `gradient`, and return the constant of a plane that is valid like that of `Searcher.cut`; the task
    with the relaxation's values; how far the plane's bound is above the cutoff; the price of a place on the
    card; and the feature whose range is best to split, or -1 if some are free.
    """
    cdef Workspace* w = &searcher.w
    cdef const Node* root = &searcher.root
    cdef Node node
    cdef BudgetRelaxation r
    cdef double bound
    cdef bint lattice = True
    cdef int j
    if not searcher.load(task, &node):
        return None
    for j in range(root.count):
        lattice &= has_whole_terms(&root.columns[j]) or reach[root.columns[j].feature] == 0
    r = budget_relaxation(loss_limit(&searcher.goal, &node), accuracy, lattice)
    r.sharpens = True
    with nogil:
        bound = relax_within_budget(w, root, &node, &r)
    for j in range(root.count):
        gradient[j] = node.scale * r.plane.slope[j]
        r.plane.height -= node.scale * r.plane.error[j] * reach[j]
    return r.plane.height, as_task(&node), bound - r.target, r.price, r.split


def probe_features(Searcher searcher, task):
    """The task, without the features that probing rules out for the last place. None if it holds no model."""
    cdef Node node
    if not searcher.load(task, &node):
        return None
    with nogil:
        if room_left(&searcher.goal, &node) == 1 and node.count > node.chosen + 1:
            probe_last_place(&searcher.s, &node)
    return as_task(&node)
