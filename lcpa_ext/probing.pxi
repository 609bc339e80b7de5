# Probing: an end of a column's range goes if the relaxation with the column held there reaches the cutoff.
# The relaxation covers every model with such points, so none under the cutoff is lost.

cdef int cut_off_end(
    Worker* w, Node* node, const Expansion* e, int j, double points, bint upper
) except -1 nogil:
    """Try to remove `points` and all beyond it. Return whether that worked."""
    cdef Mark mark = w.top
    cdef Node trial
    cdef Relaxation relaxed
    cdef double target = cutoff(w) - least_penalty(w, node)
    copy_node(w, node, node.count, &trial)
    if upper:
        trial.columns[j].low = points
    else:
        trial.columns[j].high = points
    relax(w, &trial, e, target, 1e-9, SMOOTH, &relaxed)
    w.top = mark
    if relaxed.bound < target:
        return 0
    if upper:
        node.columns[j].high = points - 1
    else:
        node.columns[j].low = points + 1
    return 1


cdef int probe(Worker* w, Node* node, double least_size) except -1 nogil:
    """Bound the node, and with a fixed scale narrow the ranges of columns of `least_size` and more.

    Only ends that the second-order model expects to go are tried, until the budget is spent.
    """
    cdef Relaxation relaxed
    cdef double* variances = take_doubles(w, node.count)
    cdef double gap, reach, centre, points
    cdef Column* column
    cdef int j, upper
    relax(w, node, NULL, INFINITY, 1e-9, EXACT, &relaxed)
    node.bound = max(node.bound, relaxed.bound)
    gap = cutoff(w) - least_penalty(w, node) - relaxed.estimate
    if w.free_scale or not 0 < gap < INFINITY:
        return 0
    find_variances(w, node, &relaxed.e, variances)
    for j in range(node.count):
        column = &node.columns[j]
        if column.size < least_size:
            continue
        centre, reach = relaxed_points(node, j), sqrt(2 * gap * variances[j]) / node.scale
        for upper in range(2):
            points = floor(centre + reach) + 1 if upper else ceil(centre - reach) - 1
            for _ in range(2):
                if not (column.low < points <= column.high if upper else column.low <= points < column.high):
                    break
                if w.work > w.budget or cut_off_end(w, node, &relaxed.e, j, points, upper):
                    break
                points += 1 if upper else -1
    return 0
