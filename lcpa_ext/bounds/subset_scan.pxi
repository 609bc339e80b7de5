# Applying the subset bound to every support that adds one given column, and up to a few from a list.

cdef struct SubsetScan:
    const SubsetBound* bound
    int room, stride
    int count  # in the list
    int* listed  # its free columns; all below goes by place in the list
    Remainder* levels  # [k]: once k columns have been added
    double* fee
    double* tiny  # a slope or product this small is rounding
    double limits[MOST_SUBSET + 1]  # on the loss, by the number of columns added
    int path[MOST_SUBSET]
    int* open  # [MOST_SUBSET + 1] for each support that stays open: how many free columns, then those
    int opened, most_open
    double last_work  # give up when the meter gets here


cdef int start_subset_scan(
    Workspace* w, const Proof* proof, const SubsetBound* bound, int room, int most_open, SubsetScan* scan
) except -1 nogil:
    cdef int k
    scan.bound, scan.room, scan.stride, scan.count = bound, room, padded(bound.count), 0
    scan.listed, scan.open = take_ints(w, bound.count), take_ints(w, (most_open + 1) * (MOST_SUBSET + 1))
    scan.fee, scan.tiny, scan.most_open = take_rows(w, 1, bound.count), take_rows(w, 1, bound.count), most_open
    scan.levels = <Remainder*> take(w, (room + 1) * sizeof(Remainder))
    for k in range(room + 1):
        allocate_remainder(w, bound.count, k == 0 or k + 2 <= room, &scan.levels[k])
        scan.limits[k] = loss_limit(proof, bound.node, k)
    scan.levels[0].height, scan.levels[0].spare = bound.first.height, bound.first.spare
    return spend(w, 100 + 0.05 * room * bound.count * bound.count)


cdef void list_column(SubsetScan* scan, int column) noexcept nogil:
    """Put a free column at the end of the list."""
    cdef const SubsetBound* bound = scan.bound
    cdef Remainder* first = &scan.levels[0]
    cdef int at = scan.count, j
    for j in range(at):
        first.products[at * scan.stride + j] = bound.products[column * bound.stride + scan.listed[j]]
    first.own[at], first.slope[at] = bound.first.own[column], bound.first.slope[column]
    first.loss[at], first.reach[at] = bound.first.loss[column], bound.first.reach[column]
    scan.tiny[at] = dependent_slope() * bound.node.columns[bound.included + column].size
    scan.listed[at], scan.fee[at], scan.count = column, bound.fee[column], at + 1


cdef int look_closer(Workspace* w, const Proof* proof, SubsetScan* scan, int size) except -1 nogil:
    """Close the support on the path, or note it as open. Return 0 to give up."""
    cdef int* subset = scan.open + scan.opened * (MOST_SUBSET + 1)
    cdef int k
    for k in range(size):
        subset[k + 1] = scan.listed[scan.path[k]]
    subset[0] = size
    scan.opened += not is_subset_closed(w, proof, scan.bound, subset + 1, size, scan.limits[size])
    return scan.opened <= scan.most_open and w.meter.work < scan.last_work


cdef inline uint32_t subsets_open(
    doubles own, doubles slope, doubles loss, doubles reach, doubles slack, double spare
) noexcept nogil:
    """The lanes whose column, when added, takes the bound under the limit or u over 1."""
    return ~(doubles_below(slope * loss, slack * own) & doubles_below(absolute(slope) * reach, spare * own))


cdef inline uint32_t lanes_before(int end, int vector) noexcept nogil:
    return (1u << min(end - vector * WIDTH, <int> WIDTH)) - 1


cdef inline void add_to_path(const SubsetScan* scan, int depth, int a, bint with_products) noexcept nogil:
    """Fill the next level, for the columns before a, by making them orthogonal to a."""
    cdef const Remainder* old = &scan.levels[depth]
    cdef Remainder* new = &scan.levels[depth + 1]
    cdef const doubles* shared = <const doubles*> (old.products + a * scan.stride)
    cdef double inverse = 1 / old.own[a], slope = old.slope[a], loss = old.loss[a], reach = old.reach[a], part
    cdef const doubles* before
    cdef doubles* after
    cdef doubles parts
    cdef int i, b
    new.height = old.height - slope * loss * inverse - scan.fee[a]
    new.spare = old.spare - fabs(slope) * reach * inverse if inverse > 0 else -INFINITY
    for i in range(vectors_in(a)):
        parts = shared[i] * inverse
        (<doubles*> new.own)[i] = (<const doubles*> old.own)[i] - parts * shared[i]
        (<doubles*> new.slope)[i] = (<const doubles*> old.slope)[i] - parts * slope
        (<doubles*> new.loss)[i] = (<const doubles*> old.loss)[i] - parts * loss
        (<doubles*> new.reach)[i] = (<const doubles*> old.reach)[i] + absolute(parts) * reach
    for b in range(1, a if with_products else 0):
        part = (<const double*> shared)[b] * inverse
        before, after = <const doubles*> (old.products + b * scan.stride), <doubles*> (new.products + b * scan.stride)
        for i in range((b + WIDTH - 1) >> lowest_bit(WIDTH)):
            after[i] = before[i] - part * shared[i]


cdef bint ignore_if_dependent(const SubsetScan* scan, int depth, int count, int a) noexcept nogil:
    """A column that the path already spans has no slope left, and takes no step."""
    cdef Remainder* level = &scan.levels[depth]
    cdef int b
    if not max(fabs(level.own[a]), fabs(level.slope[a])) <= scan.tiny[a]:
        return False
    for b in range(count if depth + 2 <= scan.room else 0):
        if b != a and not fabs(level.products[max(a, b) * scan.stride + min(a, b)]) <= scan.tiny[a]:
            return False
    level.own[a], level.slope[a], level.loss[a], level.reach[a] = 1e30, 0, 0, 0
    return True


cdef int scan_pairs_of(Workspace* w, const Proof* proof, SubsetScan* scan, int depth, int count) except -1 nogil:
    """The last two columns of each support. This loop is where the time goes."""
    cdef const Remainder* level = &scan.levels[depth]
    cdef const doubles* owns = <const doubles*> level.own
    cdef const doubles* slopes = <const doubles*> level.slope
    cdef const doubles* losses = <const doubles*> level.loss
    cdef const doubles* reaches = <const doubles*> level.reach
    cdef const doubles* fees = <const doubles*> scan.fee
    cdef const doubles* shared
    cdef double inverse, slope, loss, reach, slack, spare, step
    cdef doubles parts, own, left
    cdef uint32_t lanes
    cdef int a, i
    for a in range(count - 1, 0, -1):
        shared = <const doubles*> (level.products + a * scan.stride)
        inverse, slope, loss, reach = 1 / level.own[a], level.slope[a], level.loss[a], level.reach[a]
        slack = level.height - scan.limits[depth + 2] - slope * loss * inverse - scan.fee[a]
        step, spare = slope * inverse, max(level.spare if inverse > 0 else 0, 0.0)
        for i in range((a + WIDTH - 1) >> lowest_bit(WIDTH)):
            parts = shared[i] * inverse
            own, left = owns[i] - parts * shared[i], slopes[i] - parts * slope
            lanes = ~(
                doubles_below(left * (losses[i] - parts * loss), (slack - fees[i]) * own)
                & doubles_below(absolute(left) * reaches[i] + absolute(step * own - parts * left) * reach, spare * own)
            )
            lanes &= lanes_before(a, i)
            if lanes and spare > fabs(step) * reach:  # a column that the others span has only its fee to pay
                lanes &= ~(
                    doubles_below(absolute(left), (<const doubles*> scan.tiny)[i])
                    & doubles_below(fees[i], splat(slack))
                )
            while lanes:
                scan.path[depth], scan.path[depth + 1] = a, i * WIDTH + lowest_bit(lanes)
                if not look_closer(w, proof, scan, depth + 2):
                    return 0
                lanes &= lanes - 1
    spend(w, 20 + count * (4 + 0.2 * count))
    return 1


cdef int scan_subsets(Workspace* w, const Proof* proof, SubsetScan* scan, int depth, int count) except -1 nogil:
    """The supports that add some of the first `count` columns to the path. Return 0 to give up."""
    cdef const Remainder* level = &scan.levels[depth]
    cdef double slack = level.height - scan.limits[depth + 1]
    cdef uint32_t lanes
    cdef int a, i
    for i in range(vectors_in(count)):
        lanes = lanes_before(count, i) & subsets_open(
            (<const doubles*> level.own)[i], (<const doubles*> level.slope)[i], (<const doubles*> level.loss)[i],
            (<const doubles*> level.reach)[i], slack - (<const doubles*> scan.fee)[i], max(level.spare, 0.0),
        )
        while lanes:
            scan.path[depth] = a = i * WIDTH + lowest_bit(lanes)
            if not (ignore_if_dependent(scan, depth, count, a) and level.spare > 0 and slack > scan.fee[a]):
                if not look_closer(w, proof, scan, depth + 1):
                    return 0
            lanes &= lanes - 1
    if depth + 2 == scan.room:
        return scan_pairs_of(w, proof, scan, depth, count)
    for a in range(count - 1 if depth + 2 < scan.room else 0, 0, -1):
        scan.path[depth] = a
        add_to_path(scan, depth, a, True)
        spend(w, 10 + a * (1 + 0.05 * a))
        if not scan_subsets(w, proof, scan, depth + 1, a):
            return 0
    return 1


cdef int close_subsets_with(
    Workspace* w, const Proof* proof, SubsetScan* scan, int column, double most_work
) except -1 nogil:
    """Close the supports that add this free column and any from the list, but for those left in `scan.open`.

    The column then joins the list. Return 0, with the list as it was, if too many would be left.
    """
    cdef int at = scan.count
    list_column(scan, column)
    scan.opened, scan.path[0], scan.last_work = 0, at, w.meter.work + most_work
    ignore_if_dependent(scan, 0, at + 1, at)
    add_to_path(scan, 0, at, scan.room > 2)
    if look_closer(w, proof, scan, 1) and (scan.room == 1 or scan_subsets(w, proof, scan, 1, at)):
        w.meter.counts[<int> CLOSED_BY_SUBSET_BOUND] += 1
        return 1
    scan.count = at
    STATS[7] += scan.opened > scan.most_open
    return 0
