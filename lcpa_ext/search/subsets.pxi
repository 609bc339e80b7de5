# Lengthening a tail with the subset bound. A column joins the tail if every support that it makes with the
# tail's columns is closed, or is one of a few that are then searched on their own.

# A node's free columns: first those in the tail, then the others, easiest first.
cdef struct Tail:
    int* columns
    int length, count


cdef int search_open_subsets(Search* s, const SubsetScan* scan) except -1 nogil:
    cdef Mark mark = s.w.memory.top
    cdef const int* subset
    cdef Node leaf
    cdef int k
    for k in range(scan.opened):
        subset = scan.open + k * (MOST_SUBSET + 1)
        subset_node(s.w, scan.bound.node, subset + 1, subset[0], &leaf)
        merge_if_coded(s.w, &leaf)
        visit(s, &leaf, NULL)
        s.w.memory.top = mark
    return 0


cdef int join_columns(Search* s, SubsetScan* scan, Tail* tail, int most_refused) except -1 nogil:
    """Let each column join the tail that can, in order, until `most_refused` could not."""
    cdef double most_work = subset_bound_work(scan.bound.node)
    cdef int* columns = tail.columns
    cdef int column, j
    for j in range(tail.length):
        list_column(scan, columns[j])
    for j in range(tail.length, tail.count):
        column = columns[j]
        if close_subsets_with(s.w, s.proof, scan, column, most_work + subsets(scan.count, scan.room - 1)):
            search_open_subsets(s, scan)
            memmove(columns + tail.length + 1, columns + tail.length, (j - tail.length) * sizeof(int))
            columns[tail.length], tail.length = column, tail.length + 1
        elif j + 1 - tail.length >= most_refused:
            break
    return 0


cdef int lengthen_tail(Search* s, Node* node, int room, int length, ShrunkFit* fit) except -1 nogil:
    """Return the tail's new length. The columns that stay outside it then come hardest first.

    Each attempt after the first has a better fit, and goes on with the columns that are left.
    """
    cdef Workspace* w = s.w
    cdef Node before
    cdef SubsetBound bound
    cdef SubsetScan scan
    cdef Tail tail = Tail(take_ints(w, node.count), length, node.count - node.chosen)
    cdef double limit = loss_limit(s.proof, node, 1)
    cdef double* kept = take_doubles(w, node.count)
    cdef bint promising
    cdef int attempt, k
    for k in range(tail.count):
        tail.columns[k] = tail.count - 1 - k
    copy_node(w, node, node.count, &before)
    fit_shrunk(w, &before, room, limit, s.shrunk, fit)
    cdef double* moved = take_doubles(w, padded(node.rows))
    cdef Mark mark = w.memory.top
    for attempt in range(1, SUBSET_ATTEMPTS + 1):
        memset(moved, 0, padded(node.rows) * sizeof(double))
        choose_kept_slopes(&before, &fit.e, room, kept)
        promising = True
        if start_subset_bound(w, &before, &fit.e, kept, moved, &bound):
            if start_subset_scan(w, s.proof, &bound, room, MOST_OPEN_SUBSETS, &scan):
                promising = sort_by_difficulty(w, &scan, tail.columns + tail.length, tail.count - tail.length)
                if promising:
                    join_columns(s, &scan, &tail, MOST_REFUSED + (attempt == SUBSET_ATTEMPTS))
            else:
                promising = not is_fully_shrunk(fit)
        w.memory.top = mark
        if attempt == SUBSET_ATTEMPTS or tail.count - tail.length < 2:
            break
        if not promising and (attempt > 1 or is_fully_shrunk(fit)):
            break
        refit_shrunk(w, room, limit, moved, bound.first.height - limit, fit)
    for k in range(tail.count if tail.length > length else 0):
        node.columns[node.chosen + k] = before.columns[node.chosen + tail.columns[tail.count - 1 - k]]
    return tail.length
