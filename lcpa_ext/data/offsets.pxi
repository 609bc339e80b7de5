# Offsets: log-odds that are added to each row's score, and that no scale multiplies.
#
# Rows merge only within a bin of offsets. Where each bin holds one value, that changes no loss. Otherwise a
# merged row takes the mean offset o of its rows. Its loss at score s is its weight times softplus(s + o),
# less its events times (s + o). By Jensen's inequality the mean only lowers the first term, and what it does
# to the second is a constant, which is kept. So every bound holds on merged rows, and a single model is
# fitted on the rows as they were given.

cdef enum:
    MOST_OFFSET_BINS = 255


cdef inline void add_offsets(
    const Node* node, Py_ssize_t start, Py_ssize_t vectors, doubles* scores
) noexcept nogil:
    cdef Py_ssize_t i
    if node.offsets != NULL:
        for i in range(vectors):
            scores[i] += (<const doubles*> (node.offsets.values + start))[i]


cdef inline double loss_constant(const Node* node) noexcept nogil:
    """To be added to the sum of the rows' losses."""
    return 0 if node.offsets == NULL else node.offsets.constant


cdef inline double largest_offset(const Node* node) noexcept nogil:
    return 0 if node.offsets == NULL else node.offsets.size


cdef double offsets_times(const Node* node, const double* by_row) noexcept nogil:
    """The sum over the rows of the offset times a value."""
    cdef double result = 0
    cdef const doubles* values
    cdef Column column
    cdef Py_ssize_t block, start
    if node.offsets == NULL:
        return 0
    column.kind, column.data, column.bottom, column.top = REALS, node.offsets.values, 0, 0
    for block in range(blocks_in(node)):
        start = block * BLOCK
        values = <const doubles*> (by_row + start)
        result += dot_dense(&column, REALS, start, block_vectors(node, start), values)
    return result


cdef int with_bins(Workspace* w, const Node* node, Node* out) except -1 nogil:
    """A copy with the offsets' bins as one more column, so that rows are grouped by those too."""
    copy_node(w, node, node.count, out)
    cdef Column* column = <Column*> memset(out.columns + node.count, 0, sizeof(Column))
    column.kind, column.data, column.levels = BYTES, node.offsets.bin_of, node.offsets.bins
    out.count += 1
    return 0


cdef inline double mean_offset_error(const Node* node) noexcept nogil:
    """Of one merge, with U = 2**-53. A mean of n rows is off by at most (2 n + 2) U of the largest offset,
    and moves the loss by no more. The constant is the difference of two sums that are each off by as much,
    and by the weights' own error."""
    return (6 * (node.rows + 32) * 2.0 ** -53 + 2 * node.problem.weight_error) * node.offsets.size


cdef const Offsets* offsets_of_groups(
    Workspace* w, const Node* node, const int* group_of, int groups
) except NULL nogil:
    """For groups of the node's rows that each lie within one bin."""
    cdef const Offsets* given = node.offsets
    cdef Offsets* merged = <Offsets*> memcpy(take(w, sizeof(Offsets)), given, sizeof(Offsets))
    cdef double* values = take_rows(w, 1, groups)
    cdef uint8_t* bin_of = <uint8_t*> zeros(w, rounded_up(groups, 64))
    cdef Mark mark = w.memory.top
    cdef double* sums = take_rows(w, 3, groups)  # for each group: of weights, weighted offsets and events
    cdef double* own
    cdef double weight
    cdef Py_ssize_t i
    merged.values, merged.bin_of = values, bin_of
    for i in range(node.rows):
        values[group_of[i]], bin_of[group_of[i]] = given.values[i], given.bin_of[i]
    if not given.one_value_a_bin:
        for i in range(node.rows):
            own, weight = sums + 3 * group_of[i], node.pos[i] + node.neg[i]
            own[0], own[1], own[2] = own[0] + weight, own[1] + weight * given.values[i], own[2] + node.pos[i]
        for i in range(groups):
            own = sums + 3 * i
            if own[0] > 0:
                values[i] = clamp(own[1] / own[0], -given.size, given.size)
            merged.constant += own[2] * values[i]
        merged.constant -= offsets_times(node, node.pos) + mean_offset_error(node)
    w.memory.top = mark
    spend(w, 100 + 2 * node.rows)
    return merged


cdef inline bint has_mean_offsets(const Node* root, const Node* node) noexcept nogil:
    """Whether a model's loss on the node's rows may be under its real one."""
    return node.offsets != root.offsets and not node.offsets.one_value_a_bin


cdef int on_given_rows(Workspace* w, const Node* root, const Node* node, Node* out) except -1 nogil:
    """The same models, on the root's rows."""
    cdef const Column* column
    cdef Column* copy
    cdef int j
    copy_node(w, node, node.count, out)
    out.rows, out.pos, out.neg = root.rows, root.pos, root.neg
    out.bundles, out.offsets = root.bundles, root.offsets
    for j in range(1, node.count):
        column, copy = &node.columns[j], &out.columns[j]
        copy[0] = root.columns[column.feature + 1]
        copy.low, copy.high = column.low, column.high
        copy.value, copy.surcharge = column.value, column.surcharge
    return 0
