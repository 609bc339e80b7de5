# Splitting by the subset that a model uses of one block of free columns. Each model uses exactly one.
#
# A child is first scanned under the node's own minorant. If that gives up, the child is visited instead, and
# makes a tighter minorant of its own.

cdef int visit_path(Search* s, const BlockBound* bound, const BlockPath* path, double least) except -1 nogil:
    """`least` is from `bound_subsets`, for this path or a start of it."""
    cdef Mark mark = s.w.memory.top
    cdef int columns = bound.node.count, j
    cdef double* x = take_rows(s.w, 1, columns + 1)
    cdef Node child
    path_as_node(s.w, bound, path, &child)
    share_block_bound(bound, least, &child)
    if minimise_on_path(s.w, bound, path, INFINITY, x) > -INFINITY:
        find_minimiser(&bound.minorant.form, columns, columns + 1, x)
        child.columns[0].value = x[columns]
        for j in range(1, child.count):
            child.columns[j].value = x[path.columns[j] if j < path.count else j + columns - child.count]
    if propagate(s.w, s.goal, &child):
        if not out_of_work(s):
            merge_if_coded(s.w, &child)
        visit(s, &child, NULL)
    s.w.memory.top = mark
    return 0


cdef int visit_subsets(Search* s, BlockScan* scan, int room, double most_work) except -1 nogil:
    """Search the children that the first block's subsets give, those with the lowest bounds first."""
    cdef Workspace* w = s.w
    cdef BlockPath start, path
    cdef OpenSubsets left
    cdef int subset, k
    start_block_path(w, scan.bound.node, room, &start)
    scan.last_work = w.meter.work + most_work
    list_open_subsets(s, scan, &start, &left)
    w.meter.counts[<int> CLOSED_BY_BLOCKS] += left.count == 0
    cdef Order order = Order(left.subsets, left.count)
    cdef double* keys = take_doubles(w, left.count + 1)
    for k in range(left.count):
        keys[k] = -left.bounds[left.subsets[k]]
    sort_by_keys(&order, keys)
    for subset in left.subsets[:left.count]:
        if left.bounds[subset] >= objective_limit(s.goal):
            continue
        path = extend_path(&scan.bound, &start, subset)
        scan.opened, scan.last_work = 0, w.meter.work + most_work
        if not out_of_work(s) and scan_path(s, scan, &path, left.x):
            for k in range(scan.opened):
                visit_path(s, &scan.bound, &scan.open[k], left.bounds[subset])
        else:
            visit_path(s, &scan.bound, &path, left.bounds[subset])
    return 0


cdef bint split_by_blocks(Search* s, Node* node) except -1 nogil:
    cdef Workspace* w = s.w
    cdef int room = room_left(s.goal, node)
    cdef double limit = loss_limit(s.goal, node), before = w.meter.work
    if not (limit < INFINITY and suits_minorant(node)):
        return False
    if not worth_blocks(s.known, node, suits_bits(node, room), room):
        return False
    cdef Mark mark = w.memory.top
    cdef Relaxation relaxed
    cdef Minorant minorant
    cdef BlockScan scan
    cdef Order order
    relax(w, node, NULL, limit, 1e-9, SMOOTH, &relaxed)
    cdef bint done = is_closed(s.goal, node)
    if not done and is_near_quadratic(node, &relaxed, limit):
        order_blocks(w, node, &relaxed.newton.e, &order)
        apply_order(w, node, &order, node.chosen, node.count)
        w.memory.top = mark
        if find_minorant(w, node, &relaxed, limit, &minorant) and start_block_scan(w, node, &minorant, &scan):
            w.meter.counts[<int> NODES] += 1
            log_step(s.goal, "BLOCKS", node, 0)
            visit_subsets(s, &scan, room, work_for_scan(&minorant, w.meter.work - before))
            done = True
    w.memory.top = mark
    return done
