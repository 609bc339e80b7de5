# Dropping free features by their slopes in a plane, under a fixed scale.

cdef int drop_by_slopes(Workspace* w, const Goal* goal, Node* node, const Plane* plane) except -1 nogil:
    """Drop each free feature whose models the plane bounds at the cutoff. Return how many went.

    A model that uses feature j has room for one fewer of the others. So its loss is at least the plane's
    bound with one place less, plus the most that j can take off. If that bound alone reaches the cutoff,
    only the models that take every place are left.
    """
    cdef Mark mark = w.memory.top
    cdef Node others = node[0]
    cdef const Column* column
    cdef int kept = node.chosen, j
    if node.problem.free_scale:
        return 0
    others.max_size -= 1
    cdef double bound = least_of_plane(w, &others, plane), limit = loss_limit(goal, node, 1), reach
    for j in range(node.chosen, node.count):
        column = &node.columns[j]
        reach = plane.error[j] * max(-column.low, column.high)
        reach -= min(plane.slope[j] * column.low, plane.slope[j] * column.high, 0.0)
        if not bound - node.scale * reach >= limit:
            node.columns[kept], kept = column[0], kept + 1
    if bound >= loss_limit(goal, node) and places_taken(node) < node.max_size:
        node.min_size = node.max_size
    j, node.count, w.memory.top = node.count - kept, kept, mark
    w.meter.counts[<int> DROPPED_BY_SLOPE] += j
    return j
