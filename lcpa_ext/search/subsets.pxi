# Lengthening a tail with the subset bound. A column joins the tail if every support that it makes with the
# tail's columns is closed, or is one of a few that are then searched on their own.
#
# A required variable with no chosen feature takes up one of the places that are left. So its columns may all be
# included in every subset, and the subsets of the other columns are then smaller by one.

cdef struct SubsetShape:
    int included  # the chosen columns, and those of such variables
    int room  # for the others


cdef SubsetShape subset_shape(const Search* s, const Node* node, int room) noexcept nogil:
    """Only weak variables are included. Those are left marked as pending."""
    cdef SubsetShape shape = SubsetShape(node.chosen, room)
    cdef int* state
    cdef int j
    if node.required == 0 or s.shrunk == NULL or mark_variables(s.proof, node).pending == 0:
        return shape
    for j in range(node.chosen, node.count):
        state = &s.proof.variable_state[node.columns[j].variable]
        if state[0] >= PENDING and state[0] < 1 << 20:
            if shape.room > 1 and variable_weight(node, s.shrunk, j) < TUNE[17] * cutoff(s.proof):
                shape, state[0] = SubsetShape(shape.included + state[0], shape.room - 1), 1 << 20
            else:
                state[0] = IN_USE
    return shape


cdef int put_included_first(const Proof* proof, Node* node, int tail) noexcept nogil:
    """Return the length of the tail among the other columns; 0 unless it held all the included ones."""
    cdef Node front = node[0]
    cdef int outside = node.count - tail, j
    for j in range(node.chosen, node.count):
        if proof.variable_state[node.columns[j].variable] >= PENDING:
            choose(&front, j)
            tail = 0 if j < outside else max(tail - 1, 0)
    return tail


cdef int search_open_subsets(Search* s, const SubsetScan* scan) except -1 nogil:
    cdef Mark mark = s.w.memory.top
    cdef const int* subset
    cdef Node leaf
    cdef int k
    for k in range(scan.opened):
        subset = scan.open + k * (MOST_SUBSET + 1)
        subset_node(s.w, scan.bound, subset + 1, subset[0], &leaf)
        choose_last(&leaf, subset[0])
        merge_if_coded(s.w, &leaf)
        visit(s, &leaf, NULL)
        s.w.memory.top = mark
    return 0


# The columns that have joined the tail, and the others.
cdef struct Sorting:
    int* columns  # first those that have joined
    int joined, count


cdef int scan_columns(Search* s, SubsetScan* scan, Sorting* sorting, int most_refused) except -1 nogil:
    """Let each column join that can, easiest first, until too many could not. The others end hardest last."""
    cdef const SubsetBound* bound = scan.bound
    cdef double* difficulty = take_doubles(s.w, bound.count)
    cdef double most_work = TUNE[7] * subset_bound_work(bound.node)
    cdef int* columns = sorting.columns
    cdef int column, j, k
    rate_difficulty(bound, scan.limits[1], difficulty)
    for j in range(sorting.joined + 1, sorting.count):
        column, k = columns[j], j
        while k > sorting.joined and difficulty[columns[k - 1]] > difficulty[column]:
            columns[k], k = columns[k - 1], k - 1
        columns[k] = column
    for j in range(sorting.joined):
        list_column(scan, columns[j])
    for j in range(sorting.joined, sorting.count):
        column = columns[j]
        if close_subsets_with(s.w, s.proof, scan, column, most_work + subsets(scan.count, scan.room - 1)):
            STATS[5] += scan.opened
            search_open_subsets(s, scan)
            memmove(columns + sorting.joined + 1, columns + sorting.joined, (j - sorting.joined) * sizeof(int))
            columns[sorting.joined], sorting.joined = column, sorting.joined + 1
        elif j + 1 - sorting.joined >= most_refused:
            break
    return 0


cdef int lengthen_tail(Search* s, Node* node, int room, int tail, ShrunkFit* fit) except -1 nogil:
    """Return the new length. The columns that stay outside the tail then come hardest first."""
    cdef Workspace* w = s.w
    cdef SubsetShape shape = subset_shape(s, node, room)
    cdef Node before
    cdef SubsetBound bound
    cdef SubsetScan scan
    cdef Sorting sorting = Sorting(take_ints(w, node.count), tail, node.count - shape.included)
    cdef double limit = loss_limit(s.proof, node, 1), spared
    cdef double* kept = take_doubles(w, node.count)
    cdef double* strain = take_doubles(w, vectors_in(node.rows) * WIDTH)
    cdef bint covered = False
    cdef int j, k, attempt, attempts = <int> TUNE[27]
    copy_node(w, node, node.count, &before)
    if shape.included > node.chosen:
        sorting.joined = put_included_first(s.proof, &before, tail)
    for k in range(sorting.count):
        sorting.columns[k] = sorting.count - 1 - k
    fit_shrunk(w, &before, shape.included, shape.room, limit, s.shrunk, fit)
    s.shrunk = fit
    cdef Mark mark = w.memory.top
    STATS[1] += 1
    STATS[10 + shape.room] += 1
    for attempt in range(attempts):
        memset(strain, 0, vectors_in(node.rows) * sizeof(doubles))
        choose_kept_slopes(&before, &fit.e, shape.room, kept)
        bound.strain = strain
        if start_subset_bound(w, s.proof, &before, shape.included, &fit.e, kept, &bound):
            start_subset_scan(w, s.proof, &bound, shape.room, <int> (TUNE[6] if shape.included == node.chosen else TUNE[18]), &scan)
            scan_columns(s, &scan, &sorting, <int> TUNE[28] if attempt < attempts - 1 else node.count)
            covered = True
        else:
            STATS[2] += 1
        w.memory.top = mark
        if attempt == attempts - 1 or (covered and sorting.count - sorting.joined < TUNE[29]):
            break
        STATS[21] += 1
        refit_shrunk(w, &before, shape.included, shape.room, limit, strain, TUNE[30] * (bound.first.height - limit), fit)
    STATS[20] += fit.reach
    if covered and shape.included - node.chosen + sorting.joined > tail:
        tail = shape.included - node.chosen + sorting.joined
        for k in range(sorting.count):
            node.columns[node.chosen + k] = before.columns[shape.included + sorting.columns[sorting.count - 1 - k]]
        for k in range(node.chosen, shape.included):
            node.columns[k + sorting.count] = before.columns[k]
    return tail
