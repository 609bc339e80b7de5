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
