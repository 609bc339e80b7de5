# Probing: relaxing a node with one column held to an end of its range, to see whether that end can go.

cdef int probe_end(
    Workspace* w, Goal* goal, Node* node, const Expansion* e, int j, double points, bint upper
) except -1 nogil:
    """Try to remove `points` and all beyond it. Return whether that worked."""
    cdef Mark mark = w.memory.top
    cdef Node end
    cdef Relaxation relaxed
    copy_node(w, node, node.count, &end)
    if upper:
        end.columns[j].low = points
    else:
        end.columns[j].high = points
    relax(w, &end, e, loss_limit(goal, node), 1e-9, SMOOTH, &relaxed)
    cdef int removed = remove_end(goal, &end, j, node)
    w.meter.counts[<int> ENDS_PROBED] += removed
    w.memory.top = mark
    return removed


cdef int bound_by_row_entropy(Workspace* w, Node* node) except -1 nogil:
    """The plane on which each distinct row has its own event rate as its risk. No model does better."""
    cdef Dual dual
    cdef Plane plane
    allocate_dual(w, node, &dual)
    allocate_plane(w, node, &plane)
    memset(dual.residual, 0, vectors_in(node.rows) * sizeof(doubles))
    memset(dual.price, 0, node.problem.priced.count * sizeof(double))
    bound_by_plane(w, node, &dual, &plane)
    return 0


cdef int probe(
    Workspace* w, Goal* goal, Node* node, double least_size, double most_work
) except -1 nogil:
    """Bound the node, and with a fixed scale narrow the ranges of columns of `least_size` and more.

    Only ends that the second-order model expects to go are tried, for about `most_work`.
    """
    cdef Relaxation relaxed
    cdef double* variances = take_doubles(w, node.count)
    cdef double last_work = w.meter.work + most_work, gap, reach, centre, points
    cdef Column* column
    cdef int j, upper
    cdef int widest = WIDEST_FREE_ROOT if node.problem.free_scale else MOST_COLUMNS
    cdef bint has_hessian = node.count <= widest
    if has_hessian:
        relax(w, node, NULL, INFINITY, 1e-9, EXACT, &relaxed)
    if not has_hessian or (node.problem.free_scale and node.bound < 0.99 * relaxed.estimate):
        bound_by_level_plane(w, node)
        bound_by_row_entropy(w, node)
        return 0
    gap = loss_limit(goal, node) - relaxed.estimate
    if node.problem.free_scale or not 0 < gap < INFINITY:
        return 0
    find_variances(w, node, &relaxed.newton.e, variances)
    for j in range(node.count):
        column = &node.columns[j]
        if column.size < least_size or column.continuous:
            continue
        centre, reach = relaxed_points(node, j), sqrt(2 * gap * variances[j]) / node.scale
        for upper in range(2):
            points = floor(centre + reach) + 1 if upper else ceil(centre - reach) - 1
            for _ in range(2):
                if not (column.low < points <= column.high if upper else column.low <= points < column.high):
                    break
                if w.meter.work > last_work or probe_end(w, goal, node, &relaxed.newton.e, j, points, upper):
                    break
                points += 1 if upper else -1
    return 0
