# Merging rows that are equal on a node's columns. Their weights add up, so no model's loss changes. For rows
# with offsets, see offsets.pxi.

cdef struct RowGroups:
    int count
    int* of_row  # numbered in order of first appearance


cdef int pack_codes(
    const Node* node, int* first, int last, Py_ssize_t start, Py_ssize_t rows, uint8_t* out
) noexcept nogil:
    """One byte a row for as many columns from `first` on as fit, which is moved past them. Return how many
    combinations they have. No byte overflows, so the arithmetic may be done on words."""
    cdef const Column* column = &node.columns[first[0]]
    cdef const uint8_t* data
    cdef Py_ssize_t vectors = (rows + VECTOR_BYTES - 1) // VECTOR_BYTES, i
    cdef int span = 1
    memset(out, 0, vectors * sizeof(words))
    while column < node.columns + last and span * column.levels <= 256:
        data = <const uint8_t*> column.data
        if column.kind == BITS:
            for i in range(vectors):
                (<words*> out)[i] += bytes_by_bits(data + start // 8, i, span)
        elif column.kind == BYTES:
            for i in range(vectors):
                (<words*> out)[i] += (<const words*> (data + start))[i] * word_splat(span)
        span, column = span * column.levels, column + 1
    first[0] = column - node.columns
    return span


ctypedef fused key_type:
    uint32_t
    uint64_t


cdef void gather_keys(const Node* node, int first, int last, Py_ssize_t start, key_type* keys) noexcept nogil:
    """The codes of the columns in the range as the digits of one number, for each row of a block."""
    cdef uint8_t codes[BLOCK]
    cdef Py_ssize_t rows = block_rows(node, start), i
    cdef key_type radix = pack_codes(node, &first, last, start, rows, codes), span
    for i in range(rows):
        keys[i] = codes[i]
    while first < last:
        span = pack_codes(node, &first, last, start, rows, codes)
        for i in range(rows):
            keys[i] += radix * codes[i]
        radix *= span


cdef int refine_by_table(
    Workspace* w, const Node* node, int first, int last, int span, RowGroups* groups
) except -1 nogil:
    """Split the groups by a few columns, whose `span` combinations index a table."""
    cdef uint32_t keys[BLOCK]
    cdef int* table = <int*> zeros(w, <size_t> span * groups.count * sizeof(int))
    cdef int* of_row
    cdef int* entry
    cdef int count = 0
    cdef Py_ssize_t block, i
    for block in range(blocks_in(node)):
        gather_keys(node, first, last, block * BLOCK, &keys[0])
        of_row = groups.of_row + block * BLOCK
        for i in range(block_rows(node, block * BLOCK)):
            entry = table + of_row[i] * span + keys[i]
            if entry[0] == 0:
                count += 1
                entry[0] = count
            of_row[i] = entry[0] - 1
        spend(w, block_vectors(node, block * BLOCK) * (4 + 0.05 * (last - first)))
    groups.count = count
    return 0


cdef int refine_by_hash(
    Workspace* w, const Node* node, int first, int last, double most, RowGroups* groups
) except -1 nogil:
    """Split the groups by the columns in the range, but stop after the block that makes over `most` groups.

    A column without levels comes alone. Keys are compared in full, so no clash can merge rows.
    """
    cdef Py_ssize_t capacity = <Py_ssize_t> min(most + BLOCK, <double> node.rows)
    cdef uint64_t keys[BLOCK]
    cdef uint32_t places[BLOCK]
    cdef int bits = 4, count = 0, found
    while (<Py_ssize_t> 1 << bits) < capacity + capacity // 2:
        bits += 1
    cdef uint32_t place, wrap = (<uint64_t> 1 << bits) - 1
    cdef int* table = <int*> zeros(w, sizeof(int) << bits)
    cdef uint64_t* key_of = <uint64_t*> take(w, capacity * sizeof(uint64_t))
    cdef int* parent_of = take_ints(w, capacity)
    cdef int* of_row
    cdef uint64_t mixed
    cdef Py_ssize_t block, i, rows, vectors
    for block in range(blocks_in(node)):
        if node.columns[first].levels:
            gather_keys(node, first, last, block * BLOCK, &keys[0])
        else:
            vectors = block_vectors(node, block * BLOCK)
            add_column(&node.columns[first], 1, block * BLOCK, vectors, <doubles*> keys, True)
        of_row = groups.of_row + block * BLOCK
        rows = block_rows(node, block * BLOCK)
        for i in range(rows):
            mixed = (keys[i] ^ (keys[i] >> 31) ^ <uint64_t> of_row[i]) * 0x9E3779B97F4A7C15ULL
            places[i] = ((mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9ULL) >> (64 - bits)
            prefetch(table + places[i])
        for i in range(rows):
            place = places[i]
            found = table[place] - 1
            while found >= 0 and (key_of[found] != keys[i] or parent_of[found] != of_row[i]):
                place = (place + 1) & wrap
                found = table[place] - 1
            if found < 0:
                found = count
                count += 1
                table[place] = count
                key_of[found], parent_of[found] = keys[i], of_row[i]
            of_row[i] = found
        spend(w, rows * (5 + 0.02 * (last - first)))
        if count > most:
            break
    groups.count = count
    return 0


cdef int group_rows(Workspace* w, const Node* node, double enough, RowGroups* groups) except -1 nogil:
    """Number the distinct rows, into `groups.of_row`. Give up, and return 0, past `enough` groups."""
    cdef Mark mark = w.memory.top
    cdef int first = 1, last
    cdef double span
    cdef Node binned
    if node.offsets != NULL:
        if node.offsets.bins == 0:
            return 0
        with_bins(w, node, &binned)
        node = &binned
    cdef Mark after_columns = w.memory.top
    memset(groups.of_row, 0, node.rows * sizeof(int))
    groups.count = 1
    while first < node.count:
        span, last = node.columns[first].levels, first + 1
        while last < node.count and 0 < span * node.columns[last].levels <= 2.0 ** 63:
            span *= node.columns[last].levels
            last += 1
        if 0 < span * groups.count <= min(4.0 * node.rows + 64, 4194304.0):
            refine_by_table(w, node, first, last, <int> span, groups)
        else:
            refine_by_hash(w, node, first, last, min(span * groups.count, enough) if span else enough, groups)
        w.memory.top = after_columns
        if groups.count > enough:
            break
        first = last
    w.memory.top = mark
    return first == node.count


cdef const int* first_rows(Workspace* w, const RowGroups* groups) except NULL nogil:
    cdef int* first = take_ints(w, groups.count + 1)
    cdef int count = 0
    cdef Py_ssize_t i = 0
    while count < groups.count:
        first[count] = i
        count, i = count + (groups.of_row[i] == count), i + 1
    return first


cdef int keep_first_rows(Workspace* w, Node* node, const RowGroups* groups) except -1 nogil:
    """Replace each column of the node by one that holds the first row of each group."""
    cdef Py_ssize_t i, size = rounded_up(groups.count, 64)
    cdef uint64_t* kept = <uint64_t*> zeros(w, rounded_up(node.rows, 64) // 8)
    cdef const int* first = first_rows(w, groups)
    cdef int j, count = groups.count
    cdef Column* column
    cdef void* data
    for i in range(count):
        kept[first[i] >> 6] |= <uint64_t> 1 << (first[i] & 63)
    for j in range(1, node.count):
        column = &node.columns[j]
        if column.kind == BITS:
            data = zeros(w, size // 8 + 8)
            keep_bits(<const uint64_t*> column.data, kept, first[count - 1] // 64 + 1, <uint64_t*> data)
        elif column.kind == BYTES:
            data = zeros(w, size)
            for i in range(count):
                (<uint8_t*> data)[i] = (<const uint8_t*> column.data)[first[i]]
        elif column.kind == SHORTS:
            data = zeros(w, size * sizeof(uint16_t))
            for i in range(count):
                (<uint16_t*> data)[i] = (<const uint16_t*> column.data)[first[i]]
        elif column.kind == REALS:
            data = zeros(w, size * sizeof(double))
            for i in range(count):
                (<double*> data)[i] = (<const double*> column.data)[first[i]]
        elif column.kind == SPARSE:
            data = keep_stored(w, column, groups, first)
        else:
            continue
        column.data = data
        spend(w, 20 + (node.rows / 64.0 if column.kind == BITS else 0.5 * count))
    node.rows = count
    keep_bundle_rows(w, node, first, count)
    return 0


cdef void keep_bits(
    const uint64_t* bits, const uint64_t* kept, Py_ssize_t count, uint64_t* out
) noexcept nogil:
    cdef Py_ssize_t i, filled = 0
    cdef uint64_t packed
    for i in range(count):
        if kept[i]:
            packed = extract_bits(bits[i], kept[i])
            out[filled >> 6] |= packed << (filled & 63)
            out[(filled >> 6) + 1] = (packed >> 1) >> (63 - (filled & 63))
            filled += count_bits(kept[i])


cdef void* keep_stored(
    Workspace* w, Column* column, const RowGroups* groups, const int* first
) except NULL nogil:
    cdef double* values = take_doubles(w, column.stored)
    cdef int* places = take_ints(w, column.stored)
    cdef int i, group, count = 0
    for i in range(column.stored):
        group = groups.of_row[column.places[i]]
        if first[group] == column.places[i]:
            values[count], places[count] = (<const double*> column.data)[i], group
            count += 1
    column.places, column.stored = places, count
    index_places(w, column, groups.count)
    return values


cdef int merge_by_codes(Workspace* w, Node* node, int span) except -1 nogil:
    """Merge by adding each row to the entry for its combination of codes, of which there are `span`.

    With offsets, the last column must be their bins.
    """
    cdef Node given = node[0]
    cdef double* moments = NULL if node.offsets == NULL else take_rows(w, 2, span)
    cdef uint32_t keys[BLOCK]
    cdef int copies = 4 if span <= min(node.rows // 16, 256) else 1, count = 0, key, j
    cdef double* pos = take_rows(w, 2, span)
    cdef double* neg = pos + padded(span)
    cdef double* sums = take_rows(w, 2 * copies, span)
    cdef int* codes = take_ints(w, span)
    cdef Py_ssize_t block, start, i
    cdef Column* column
    cdef uint8_t* data
    cdef uint64_t bits = 0
    for block in range(blocks_in(node)):
        start = block * BLOCK
        gather_keys(node, 1, node.count, start, &keys[0])
        tally_labels(sums, span, copies, keys, node.pos + start, node.neg + start, block_rows(node, start))
        if moments != NULL:
            tally_offsets(node, start, keys, moments)
        spend(w, block_vectors(node, start) * (3 + 5 * (moments != NULL) + 0.05 * node.count))
    for j in range(1, copies):
        for i in range(2 * span):
            sums[i] += sums[2 * j * span + i]
    for key in range(span):
        pos[count], neg[count], codes[count] = sums[2 * key], sums[2 * key + 1], key
        count += sums[2 * key] + sums[2 * key + 1] > 0
    for i in range(count, padded(count)):
        pos[i] = neg[i] = 0
    if moments != NULL:
        for i in range(count):
            moments[2 * i], moments[2 * i + 1] = moments[2 * codes[i]], moments[2 * codes[i] + 1]
    for j in range(1, node.count):
        column, data = &node.columns[j], <uint8_t*> zeros(w, rounded_up(count, 64))
        if column.kind == BITS:
            for i in range(count):
                bits = (bits if i & 63 else 0) | <uint64_t> (codes[i] & 1) << (i & 63)
                (<uint64_t*> data)[i >> 6], codes[i] = bits, codes[i] >> 1
        else:
            for i in range(count):
                data[i], codes[i] = codes[i] % column.levels, codes[i] // column.levels
        column.data = data
    node.pos, node.neg, node.rows = pos, neg, count
    if moments != NULL:
        column = &node.columns[node.count - 1]
        node.offsets = mean_offsets(w, &given, node, moments, <const uint8_t*> column.data)
    leave_bundles(node)
    return spend(w, span + count * node.count)


cdef int merge_rows(Workspace* w, Node* node, double share) except -1 nogil:
    """Merge the node's equal rows, if that leaves at most `share` of them. Return whether it did."""
    cdef Mark mark = w.memory.top
    cdef RowGroups groups
    cdef Py_ssize_t i
    cdef Node given = node[0]
    cdef double span = 1 if node.offsets == NULL else node.offsets.bins
    w.meter.counts[<int> ROWS_MERGED] += 1
    for i in range(node.count):
        span = min(span * node.columns[i].levels, 1e9)
    if 0 < 2 * span <= node.rows:
        if node.offsets != NULL:
            with_bins(w, &given, node)
        merge_by_codes(w, node, <int> span)
        memmove(given.columns, node.columns, given.count * sizeof(Column))
        node.columns, node.count = given.columns, given.count
        return 1
    groups.of_row = take_ints(w, node.rows)
    if not group_rows(w, node, share * node.rows, &groups):
        w.memory.top = mark
        return 0
    cdef double* pos = <double*> zeros(w, rounded_up(groups.count, WIDTH) * sizeof(double))
    cdef double* neg = <double*> zeros(w, rounded_up(groups.count, WIDTH) * sizeof(double))
    for i in range(node.rows):
        pos[groups.of_row[i]] += node.pos[i]
        neg[groups.of_row[i]] += node.neg[i]
    spend(w, 1.2 * node.rows)
    node.pos, node.neg = pos, neg
    keep_first_rows(w, node, &groups)
    if node.offsets != NULL:
        node.offsets = offsets_of_groups(w, &given, groups.of_row, node)
    return 1


cdef const Offsets* bin_offsets(Workspace* w, const Node* node, double width) except NULL nogil:
    """The node's offsets, with a bin for each value if they have few, and else in bins of this width."""
    cdef Offsets* binned = <Offsets*> memcpy(take(w, sizeof(Offsets)), node.offsets, sizeof(Offsets))
    cdef uint8_t* bin_of = <uint8_t*> zeros(w, rounded_up(node.rows, 64))
    cdef Mark mark = w.memory.top
    cdef RowGroups groups = RowGroups(0, take_ints(w, node.rows))
    cdef double least = INFINITY, most = -INFINITY
    cdef Node alone
    cdef Py_ssize_t i
    for i in range(node.rows):
        least, most = min(least, binned.values[i]), max(most, binned.values[i])
    cdef double bins = floor((most - least) / width) + 1 if width > 0 else INFINITY
    copy_node(w, node, 1, &alone)
    memset(alone.columns + 1, 0, sizeof(Column))
    alone.columns[1].kind, alone.columns[1].data, alone.count, alone.offsets = REALS, binned.values, 2, NULL
    binned.bin_of = bin_of
    if group_rows(w, &alone, min(2 * bins, <double> MOST_OFFSET_BINS), &groups):
        binned.bins = groups.count
        for i in range(node.rows):
            bin_of[i] = groups.of_row[i]
    elif bins <= MOST_OFFSET_BINS:
        binned.bins = <int> bins
        for i in range(node.rows):
            bin_of[i] = <uint8_t> min((binned.values[i] - least) / width, bins - 1)
    w.memory.top = mark
    return binned


cdef inline int merge_if_coded(Workspace* w, Node* node) except -1 nogil:
    """Rows with real values are seldom equal, and a few rows are not worth the trouble."""
    return node.rows > 32 and most_levels(node) > 0 and merge_rows(w, node, 0.85)
