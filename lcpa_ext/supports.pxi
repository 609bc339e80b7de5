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


cdef int open_lanes(const Scan* scan, int start, int end, double limit) noexcept nogil:
    cdef int i, count = 0
    for i in range(start, end):
        count += count_bits(lanes_below(scan.entropy[scan.open[i]], threshold_of(scan, limit)))
    return count


cdef int step_from(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Scan* scan, int start, int end,
    bint paired,
) except -1 nogil:
    """Close the lanes of a range of entries that one step from the cells' fit bounds at the cutoff.

    Return whether the fit's own bound is there.
    """
    cdef Mark mark = w.top
    cdef Node counted
    cdef Base base
    cdef int size = chosen - (not paired and scan.pairs[0].lane >= 0)  # of the smallest support
    cdef double limit = cutoff(w) - max(run.penalty, w.penalty * size)
    cdef float* entropy
    cdef uint32_t closed
    cdef int i, entry
    path_node(w, run, chosen, 0, &counted)
    cells_as_rows(w, &run.layout, cells, &counted)
    if fit_base(w, run.node, &counted, &run.layout, cells, &base):
        for i in range(chosen):
            run.path[i].value = counted.columns[i].value
        for i in range(start, end):
            entry = scan.open[i]
            closed = lanes_below(scan.entropy[entry], threshold_of(scan, limit))
            if closed:
                closed &= lanes_closed_by_step(
                    w, &base, scan.pairs[entry].lane if paired else -1, scan.pairs[entry].vector, limit
                )
            entropy = <float*> &scan.entropy[entry]
            while closed:
                entropy[lowest_bit(closed)], closed = INFINITY, closed & (closed - 1)
    w.top = mark
    return base.bound + run.penalty >= cutoff(w)


cdef void forget_closed(Scan* scan, double limit) noexcept nogil:
    cdef int i, kept = 0
    for i in range(scan.count):
        scan.open[kept] = scan.open[i]
        kept += open_lanes(scan, i, i + 1, limit) > 0
    scan.count = kept


cdef int screen_pairs(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, int last, Scan* scan
) except -1 nogil:
    """Apply the entropy bound and the step, the one that has lately paid first. Return as `extend` does."""
    cdef double* kept = &w.costs[1].entropy_kept[min(chosen, ROOMS - 1)]
    cdef double limit = cutoff(w) - run.penalty
    cdef int entries = scan.count, passed = 0
    cdef bint steps = limit < INFINITY, paired = scan.pairs[0].lane >= 0
    if steps and kept[0] > 0.7:
        passed, steps = step_from(w, run, cells, chosen, scan, 0, scan.count, paired), False
        forget_closed(scan, limit)
        kept[0] *= 0.995
        if open_lanes(scan, 0, scan.count, limit) < scan.count * cells.count / 200.0:
            return passed
    cdef int before = scan.count
    if before:
        scan_pairs(w, &run.layout, cells, last, limit, scan)
    if steps:
        kept[0] += min(entries / 100.0, 0.3) * (scan.count / <double> entries - kept[0])
        if open_lanes(scan, 0, scan.count, limit) >= 3:
            passed = step_from(w, run, cells, chosen, scan, 0, scan.count, paired)
    return passed or scan.count < before


cdef int settle_entries(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Scan* scan, int start, int end
) except -1 nogil:
    """Search the open lanes of a range of entries that have the same first feature."""
    cdef Mark mark = w.top
    cdef Cells finer
    cdef int first = scan.pairs[scan.open[start]].lane, i, k, lane
    cdef int count = open_lanes(scan, start, end, cutoff(w) - w.penalty * chosen)
    cdef double entropy
    if count and first >= 0:
        split(w, &run.layout, cells, first, chosen, &finer)
        run.path[chosen] = lane_column(&run.layout, first)[0]
        cells, chosen = &finer, chosen + 1
        if count >= 4 and cutoff(w) < INFINITY:
            step_from(w, run, cells, chosen, scan, start, end, False)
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
    cdef int start = 0, i, passed
    list_pairs(w, &run.layout, cells, first, last, alone, &scan)
    passed = screen_pairs(w, run, cells, chosen, last, &scan)
    for i in range(1, scan.count + 1):
        if i == scan.count or scan.pairs[scan.open[i]].lane != scan.pairs[scan.open[start]].lane:
            settle_entries(w, run, cells, chosen, &scan, start, i)
            start = i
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

    Return whether some support's entropy passed the cutoff. The path's own then does too: merging cells
    never lowers entropy.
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
