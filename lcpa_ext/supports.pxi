# Enumerating the supports of a node on bits. Those that the entropy bound leaves go on to be fitted.

cdef struct Enumeration:
    const Node* node
    Layout layout
    Column* path  # the chosen columns, then those added so far
    double penalty  # that every model of the node pays


cdef int path_node(Worker* w, const Enumeration* run, int chosen, int lanes, Node* out) except -1 nogil:
    """The node with the path's first columns chosen, and the first `lanes` lanes free."""
    out[0] = run.node[0]
    out.columns = <Column*> take(w, (chosen + lanes) * sizeof(Column))
    out.chosen, out.count = chosen, chosen + lanes
    memcpy(out.columns, run.path, chosen * sizeof(Column))
    memcpy(out.columns + chosen, run.layout.last + 1 - lanes, lanes * sizeof(Column))
    return 0


cdef int settle(Worker* w, const Enumeration* run, const Cells* cells, int chosen, int lane) except -1 nogil:
    """Search the models whose support is the path, with a lane's feature too unless `lane` is negative."""
    cdef Mark mark = w.top
    cdef Node leaf, counted
    cdef Cells finer
    cdef Relaxation relaxed
    cdef double target
    CNT[4] += 1  # DEBUG
    if lane >= 0:
        run.path[chosen] = lane_column(&run.layout, lane)[0]
    path_node(w, run, chosen + (lane >= 0), 0, &leaf)
    if propagate(w, &leaf):
        if lane >= 0:
            split(w, &run.layout, cells, lane, chosen, &finer)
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


cdef int finish_with_pairs(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, int first, int last, bint alone
) except -1 nogil:
    """Add one or two features, the higher lane being in the range. Return as `extend` does."""
    cdef Mark start = w.top, mark
    cdef Scan scan
    cdef Cells finer
    cdef Pairs pairs
    cdef int i, k, lane, split_by = -1
    cdef double entropy
    scan_pairs(w, &run.layout, cells, first, last, alone, cutoff(w) - run.penalty, &scan)
    mark = w.top
    for i in range(scan.count):
        pairs = scan.pairs[scan.open[i]]
        for k in range(LANES - 1, -1, -1):
            lane, entropy = pairs.vector * LANES + k, (<float*> &scan.entropy[scan.open[i]])[k] * scan.unit
            if entropy + w.penalty * (chosen + (lane != pairs.lane)) >= cutoff(w):
                continue
            if split_by != pairs.lane:
                w.top, split_by = mark, pairs.lane
                split(w, &run.layout, cells, split_by, chosen, &finer)
                run.path[chosen] = lane_column(&run.layout, split_by)[0]
            settle(w, run, &finer, chosen + 1, -1 if lane == split_by else lane)
    w.top = start
    return scan.any_passed


cdef int leave_lanes_open(Worker* w, const Enumeration* run, int chosen, int lanes) except -1 nogil:
    cdef Node rest
    path_node(w, run, chosen, lanes, &rest)
    rest.min_size = max(rest.min_size, chosen)
    return leave_open(w, &rest)


cdef int extend(
    Worker* w, const Enumeration* run, Cells* cells, int chosen, int first, int last, int space
) except -1 nogil:
    """Search the supports that add up to `space` of the lanes below `last`, the highest at `first` or above.

    Return whether some support's entropy passed the cutoff. The path's own then does too: merging cells
    never lowers entropy.
    """
    cdef Mark mark = w.top
    cdef Cells finer
    cdef Node trial
    cdef int lane, below, passed = 0, rows_at_once = max(1, 65536 // (last + 1))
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
    CNT[5] += 1  # DEBUG
    if not extend(w, &run, &cells, node.chosen, tail, lanes, space):
        settle(w, &run, &cells, node.chosen, -1)
    if w.work <= w.budget:
        w.costs[1].leaf_work += w.work - before
        w.costs[1].leaves += subsets(lanes, space) - subsets(tail, space)
    w.top = mark
    return 0
