# Enumerating the supports of a node on bits. Those that screening leaves go on to be fitted.


cdef int settle(Worker* w, const Enumeration* run, const Cells* cells, int chosen, int lane) except -1 nogil:
    """Search the models whose support is the path, with a lane's feature too unless `lane` is negative."""
    cdef Mark mark = w.top
    cdef Node leaf, counted
    cdef Cells finer
    cdef Relaxation relaxed
    cdef double target
    if lane >= 0:
        run.path[chosen] = lane_column(&run.layout, lane)[0]
    path_node(w, run, chosen + (lane >= 0), 0, &leaf)
    if propagate(w, &leaf):
        if lane >= 0:
            split_weights(w, &run.layout, cells, lane, chosen, &finer)
            cells = &finer
        copy_node(w, &leaf, leaf.count, &counted)
        cells_as_rows(w, &run.layout, cells, &counted)
        if run.layout.exact:
            branch_on_values(w, &counted, NULL)
        else:
            target = cutoff(w) - least_penalty(w, &leaf)
            relax(w, &counted, NULL, target, 1e-9, SMOOTH, &relaxed)
            if relaxed.bound < target:
                merge_rows(w, &leaf, 1)
                branch_on_values(w, &leaf, NULL)
    w.top = mark
    return 0


cdef int settle_entries(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Scan* scan, int start, int end
) except -1 nogil:
    """Search the open lanes of a range of entries that have the same first feature."""
    cdef Mark mark = w.top
    cdef Cells finer
    cdef int first = scan.pairs[scan.open[start]].lane, i, k, lane
    cdef double entropy, limit = limit_for(w, run, chosen)
    cdef int count = open_lanes(scan, start, end, limit)
    if count and first >= 0:
        split(w, &run.layout, cells, first, chosen, &finer)
        run.path[chosen] = lane_column(&run.layout, first)[0]
        cells, chosen = &finer, chosen + 1
        if count >= FEW and limit < INFINITY:
            step_from(w, run, cells, chosen, scan, start, end, False, limit)
    for i in range(start, end if count else start):
        for k in range(LANES - 1, -1, -1):
            lane = scan.pairs[scan.open[i]].vector * LANES + k
            entropy = (<float*> &scan.entropy[scan.open[i]])[k] * scan.unit
            if entropy + w.penalty * (chosen - (lane == first)) < cutoff(w):
                settle(w, run, cells, chosen, -1 if lane == first else lane)
    w.top = mark
    return 0


cdef int finish_with_pairs(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, int first, int last, bint alone
) except -1 nogil:
    """Add one or two features, the higher lane being in the range. Return as `extend` does."""
    cdef Mark mark = w.top
    cdef Scan scan
    cdef int start = 0, end, passed
    list_pairs(w, &run.layout, cells, first, last, alone, &scan)
    passed = screen_pairs(w, run, cells, chosen, last, &scan)
    while start < scan.count:
        end = end_of_group(&scan, start)
        settle_entries(w, run, cells, chosen, &scan, start, end)
        start = end
    w.top = mark
    return passed


cdef int leave_lanes_open(Worker* w, const Enumeration* run, int chosen, int lanes) except -1 nogil:
    cdef Node rest
    path_node(w, run, chosen, lanes, &rest)
    rest.min_size = max(rest.min_size, chosen)
    return leave_open(w, &rest)


cdef int extend(
    Worker* w, const Enumeration* run, Cells* cells, int chosen, int first, int last, int space
) except -1 nogil:
    """Search the supports that add up to `space` of the lanes below `last`, the highest at `first` or above.

    Return whether the entropy or the relaxation of some superset of the path passed the cutoff. That bound
    covers the path too: merging cells never lowers entropy, and a relaxation lets points be 0.
    """
    cdef Mark mark = w.top
    cdef Cells finer
    cdef Node trial
    cdef int lane, below, passed = 0, rows_at_once = last if space == 1 else max(1, 65536 // (last + 1))
    if space <= 2 or last <= 2:
        lane = last
        while lane > first:
            if lane < last and w.work > w.budget:
                leave_lanes_open(w, run, chosen, lane)
                break
            below = max(first, lane - rows_at_once)
            passed |= finish_with_pairs(w, run, cells, chosen, below, lane, space == 1)
            lane = below
        return passed
    repack(w, &run.layout, last, cells)
    mark = w.top
    for lane in range(last - 1, first - 1, -1):
        w.top = mark
        if lane < last - 1 and w.work > w.budget:
            leave_lanes_open(w, run, chosen, lane + 1)
            break
        run.path[chosen] = lane_column(&run.layout, lane)[0]
        if w.rules.count or chosen + lane < run.node.min_size:
            path_node(w, run, chosen + 1, lane, &trial)
            if not propagate(w, &trial):
                continue
        split(w, &run.layout, cells, lane, chosen, &finer)
        if extend(w, run, &finer, chosen + 1, 0, lane, space - 1):
            passed = 1
        else:
            settle(w, run, &finer, chosen + 1, -1)
    return passed


cdef int enumerate_supports(Worker* w, const Node* node, int tail) except -1 nogil:
    """Search the node's models, but for those that add only features among its last `tail` columns.

    With no tail, that includes the models that add nothing, unless `min_size` rules them out.
    """
    cdef Mark mark = w.top
    cdef Enumeration run
    cdef Cells cells
    cdef int space = room(w, node), lanes = node.count - node.chosen
    cdef double before
    run.node, run.penalty = node, least_penalty(w, node)
    lay_out(w, node, space, &run.layout, &cells)
    run.path = <Column*> take(w, run.layout.depth * sizeof(Column))
    memcpy(run.path, node.columns, node.chosen * sizeof(Column))
    before = w.work
    if not extend(w, &run, &cells, node.chosen, tail, lanes, space):
        settle(w, &run, &cells, node.chosen, -1)
    if w.work <= w.budget:
        w.costs[1].leaf_work += w.work - before
        w.costs[1].leaves += subsets(lanes, space) - subsets(tail, space)
    w.top = mark
    return 0
