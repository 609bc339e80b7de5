# Offsets: log-odds that are added to each row's score, and that no scale multiplies.
#
# Rows merge only within a bin of offsets, and a merged row takes the mean offset o of its rows. Its loss at
# score s is its weight times softplus(s + o), less its events times (s + o). By Jensen's inequality the mean
# only lowers the first term, and what it does to the second is a constant, which is kept. So every bound
# holds on merged rows, and a single model is fitted on the rows as they were given.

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


cdef const Offsets* mean_offsets(
    Workspace* w, const Node* node, const Node* merged, const double* moments, const uint8_t* bin_of
) except NULL nogil:
    """For the rows that `merged` has in place of the node's. `moments` holds two sums of weight times offset
    for each: over its non-events, and over its events."""
    cdef Offsets* offsets = <Offsets*> memcpy(take(w, sizeof(Offsets)), node.offsets, sizeof(Offsets))
    cdef double* values = take_rows(w, 1, merged.rows)
    cdef double mean, change = 0
    cdef Py_ssize_t i
    for i in range(merged.rows):
        mean = (moments[2 * i] + moments[2 * i + 1]) / (merged.pos[i] + merged.neg[i] + 1e-300)
        values[i] = clamp(mean, -offsets.size, offsets.size)
        change += merged.pos[i] * values[i] - moments[2 * i + 1]
    offsets.values, offsets.bin_of = values, bin_of
    offsets.constant += change - mean_offset_error(node)
    spend(w, 100 + 2 * merged.rows)
    return offsets


cdef inline void tally_offsets(
    const Node* node, Py_ssize_t start, const uint32_t* keys, double* moments
) noexcept nogil:
    """Add a block of rows to the moments of their keys."""
    cdef const double* values = node.offsets.values + start
    cdef const double* neg = node.neg + start
    cdef const double* pos = node.pos + start
    cdef Py_ssize_t i
    for i in range(block_rows(node, start)):
        moments[2 * keys[i]] += neg[i] * values[i]
        moments[2 * keys[i] + 1] += pos[i] * values[i]


cdef const Offsets* offsets_of_groups(
    Workspace* w, const Node* node, const int* group_of, const Node* merged
) except NULL nogil:
    """The same from each row's group, which lies within one bin."""
    cdef uint8_t* bin_of = <uint8_t*> zeros(w, rounded_up(merged.rows, 64))
    cdef double* moments = take_rows(w, 2, merged.rows)
    cdef const double* values = node.offsets.values
    cdef const uint8_t* bins = node.offsets.bin_of
    cdef Py_ssize_t i, group
    for i in range(node.rows):
        group = group_of[i]
        moments[2 * group] += node.neg[i] * values[i]
        moments[2 * group + 1] += node.pos[i] * values[i]
        bin_of[group] = bins[i]
    spend(w, 1.2 * node.rows)
    return mean_offsets(w, node, merged, moments, bin_of)


cdef inline bint has_mean_offsets(const Node* root, const Node* node) noexcept nogil:
    """Whether a model's loss on the node's rows may be under its real one."""
    return node.offsets != root.offsets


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
