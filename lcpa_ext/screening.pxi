# Which bound to try on the pairs of features that could end a support: entropy, then ever nearer dual steps.

cdef enum:
    FEW = 4  # open supports that are sooner fitted one by one than given a base of their own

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


cdef inline uint32_t lanes_open(const Scan* scan, int i, double limit) noexcept nogil:
    return lanes_below(scan.entropy[scan.open[i]], threshold_of(scan, limit))


cdef inline void close_lane(Scan* scan, int i, int k) noexcept nogil:
    (<float*> &scan.entropy[scan.open[i]])[k] = INFINITY


cdef int open_lanes(const Scan* scan, int start, int end, double limit) noexcept nogil:
    cdef int i, count = 0
    for i in range(start, end):
        count += count_bits(lanes_open(scan, i, limit))
    return count


cdef int end_of_group(const Scan* scan, int start) noexcept nogil:
    """Entries with the same first feature are next to each other."""
    cdef int end = start + 1
    while end < scan.count and scan.pairs[scan.open[end]].lane == scan.pairs[scan.open[start]].lane:
        end += 1
    return end


cdef int fit_path(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Base* base
) except -1 nogil:
    """Make the path's cells a base. Return 0 if that gives no cut."""
    cdef Node counted
    cdef int j
    path_node(w, run, chosen, 0, &counted)
    cells_as_rows(w, &run.layout, cells, &counted)
    if not fit_base(w, run.node, &counted, &run.layout, cells, base):
        return 0
    for j in range(chosen):
        run.path[j].value = counted.columns[j].value
    return 1


cdef int step_from(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Scan* scan, int start, int end,
    bint paired, double limit,
) except -1 nogil:
    """Close the lanes of a range of entries that one step from the cells' fit bounds at `limit`.

    Return whether the fit's own bound reaches the cutoff.
    """
    cdef Mark mark = w.top
    cdef Base base
    cdef Pairs pairs
    cdef uint32_t closed
    cdef int i
    for i in range(start, end if fit_path(w, run, cells, chosen, &base) else start):
        closed, pairs = lanes_open(scan, i, limit), scan.pairs[scan.open[i]]
        if closed:
            closed &= lanes_closed_by_step(w, &base, pairs.lane if paired else -1, pairs.vector, limit)
        while closed:
            close_lane(scan, i, lowest_bit(closed))
            closed &= closed - 1
    w.top = mark
    return base.bound + run.penalty >= cutoff(w)


cdef int step_from_seconds(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, Scan* scan, double limit
) except -1 nogil:
    """A second feature that stays open with many first ones is fitted, and the step is taken for those."""
    cdef Mark before = w.top, mark
    cdef int* counts = <int*> zeros(w, run.layout.stride * sizeof(int))
    cdef int start = 0, end, i, lane, vector
    cdef uint32_t lanes
    cdef Cells finer
    cdef Base base
    cdef Pairs pairs
    while start < scan.count:
        end = end_of_group(scan, start)
        for i in range(start, end if open_lanes(scan, start, end, limit) < FEW else start):
            lanes = lanes_open(scan, i, limit)
            while lanes:
                counts[scan.pairs[scan.open[i]].vector * LANES + lowest_bit(lanes)] += 1
                lanes &= lanes - 1
        start = end
    mark = w.top
    for lane in range(run.layout.lanes):
        if counts[lane] < FEW:
            continue
        w.top, vector, run.path[chosen] = mark, -1, lane_column(&run.layout, lane)[0]
        split(w, &run.layout, cells, lane, chosen, &finer)
        for i in range(scan.count if fit_path(w, run, &finer, chosen + 1, &base) else 0):
            pairs = scan.pairs[scan.open[i]]
            if pairs.vector == lane // LANES and lanes_open(scan, i, limit) >> lane % LANES & 1:
                if vector != pairs.lane // LANES:
                    vector = pairs.lane // LANES
                    lanes = lanes_closed_by_step(w, &base, -1, vector, limit)
                if lanes >> pairs.lane % LANES & 1:
                    close_lane(scan, i, lane % LANES)
    w.top = before
    return 0


cdef void forget_closed(Scan* scan, double limit) noexcept nogil:
    cdef int i, kept = 0
    for i in range(scan.count):
        scan.open[kept] = scan.open[i]
        kept += lanes_open(scan, i, limit) != 0
    scan.count = kept


cdef inline double limit_for(Worker* w, const Enumeration* run, int size) noexcept nogil:
    """The loss that models with at least `size` features must stay under."""
    return cutoff(w) - max(run.penalty, w.penalty * size)


cdef int screen_pairs(
    Worker* w, const Enumeration* run, const Cells* cells, int chosen, int last, Scan* scan
) except -1 nogil:
    """Apply the entropy bound and the step, the one that has lately paid first.

    Return whether a bound that covers the path, and any part of it, reached the cutoff.
    """
    cdef double* kept = &w.costs[1].entropy_kept[min(chosen, ROOMS - 1)]
    cdef double limit = limit_for(w, run, chosen)
    cdef bint step_first = limit < INFINITY and kept[0] > 0.7, paired = scan.pairs[0].lane >= 0
    cdef int entries = scan.count, passed = 0
    if step_first:
        passed = step_from(w, run, cells, chosen, scan, 0, scan.count, paired, limit)
        forget_closed(scan, limit)
        kept[0] *= 0.995
    cdef int before = scan.count
    if before and not (step_first and open_lanes(scan, 0, before, limit) < before * cells.count / 200.0):
        scan_pairs(w, &run.layout, cells, last, limit_for(w, run, 0), scan)
        passed |= scan.count < before
    if not step_first:
        kept[0] += min(entries / 100.0, 0.3) * (scan.count / <double> entries - kept[0])
        if limit < INFINITY and open_lanes(scan, 0, scan.count, limit) >= FEW - 1:
            passed |= step_from(w, run, cells, chosen, scan, 0, scan.count, paired, limit)
    if paired and limit < INFINITY and scan.count >= FEW:
        step_from_seconds(w, run, cells, chosen, scan, limit)
    return passed
