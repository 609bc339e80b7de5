# Finding the bundles of a table.

cdef int join_codes(
    const uint8_t* first, const uint8_t* second, int second_levels, Py_ssize_t rows, int most, uint8_t* out
) noexcept nogil:
    """Number the pairs of codes that occur. Return how many there are, or 0 if more than `most`."""
    cdef uint8_t number[MOST_BUNDLE_LEVELS * MOST_BUNDLE_LEVELS]
    cdef uint8_t* entry
    cdef int count = 0
    cdef Py_ssize_t i
    memset(number, 255, MOST_BUNDLE_LEVELS * second_levels)
    for i in range(rows):
        entry = number + first[i] * second_levels + second[i]
        if entry[0] == 255:
            if count == most:
                return 0
            entry[0], count = count, count + 1
        out[i] = entry[0]
    return count


cdef const uint8_t* codes_of(const Column* column, Py_ssize_t rows, uint8_t* buffer) noexcept nogil:
    cdef Py_ssize_t i
    if column.kind == BYTES:
        return <const uint8_t*> column.data
    for i in range(rounded_up(rows, 8) // 8):
        (<uint64_t*> buffer)[i] = spread_bits((<const uint8_t*> column.data)[i]) if column.kind == BITS else 0
    return buffer


cdef int next_run(const Node* node, int first, uint8_t** buffers, int* levels) noexcept nogil:
    """The end of the run of columns from `first` on that act as one variable: each adds no more levels than
    it has of its own. Its codes are left in buffers[0], and the other two are scratch."""
    cdef const Column* column
    cdef int end, joined
    memset(buffers[0], 0, node.rows)
    levels[0] = 1
    for end in range(first, node.count):
        column = &node.columns[end]
        if not 0 < column.levels <= MOST_BUNDLE_LEVELS:
            return end
        joined = join_codes(
            buffers[0], codes_of(column, node.rows, buffers[2]), column.levels, node.rows,
            min(levels[0] + column.levels - 1, <int> MOST_BUNDLE_LEVELS), buffers[1],
        )
        if not joined:
            return end
        levels[0], buffers[0], buffers[1] = joined, buffers[1], buffers[0]
    return node.count


cdef int describe_levels(Workspace* w, Node* node, int number) except -1 nogil:
    """Give a bundle's columns their value at each of its levels, which are numbered as they first occur."""
    cdef const Bundle* bundle = &node.bundles[number]
    cdef Py_ssize_t first[MOST_BUNDLE_LEVELS]
    cdef Py_ssize_t row = 0
    cdef Column* column
    cdef double* values
    cdef int level, j
    for level in range(bundle.levels):
        while bundle.codes[row] != level:
            row += 1
        first[level] = row
    for j in range(1, node.count):
        column = &node.columns[j]
        if column.bundle == number:
            column.by_level = values = take_rows(w, 1, bundle.levels)
            for level in range(bundle.levels):
                values[level] = value_of(column, code_at(column, first[level]))
    return 0


cdef int add_run(
    Workspace* w, Bundle* bundles, int count, Bundle run, Py_ssize_t rows, int most, uint8_t* scratch
) except -1 nogil:
    """Join a run to the latest bundle that then has at most `most` levels, or else start a new one with it.
    Return the bundle's number."""
    cdef int b, joined
    for b in range(count - 1, -1, -1):
        joined = join_codes(bundles[b].codes, run.codes, run.levels, rows, most, scratch)
        if joined:
            bundles[b].levels = joined
            memcpy(<uint8_t*> bundles[b].codes, scratch, rows)
            return b
    bundles[count] = Bundle(<uint8_t*> memcpy(zeros(w, rounded_up(rows, 64)), run.codes, rows), run.levels)
    return count


cdef int make_bundles(Workspace* w, Node* node) except -1 nogil:
    """Join runs while they have few levels.

    More levels mean fewer histograms, but each takes longer to add up. The root of the number of rows did
    best on the public tables, by a few percent over half of it. Many bundles of about two columns each, as
    independent counts give, are slower than the columns themselves and are not kept.
    """
    cdef Mark mark = w.memory.top
    cdef Bundle* bundles = <Bundle*> take(w, MOST_BUNDLES * sizeof(Bundle))
    cdef uint8_t* buffers[3]
    cdef int most = <int> clamp(sqrt(node.rows), 8, MOST_BUNDLE_LEVELS)
    cdef int count = 0, first = 1, bundled = 0, end, levels, number, j
    if node.count < 8 or node.rows < 192:
        return 0
    for j in range(3):
        buffers[j] = <uint8_t*> take(w, rounded_up(node.rows, 64))
    node.bundles = bundles
    while first < node.count:
        end, number = first + 1, -1
        if 0 < node.columns[first].levels <= MOST_BUNDLE_LEVELS and count < MOST_BUNDLES:
            end = next_run(node, first, buffers, &levels)
            number = add_run(w, bundles, count, Bundle(buffers[0], levels), node.rows, most, buffers[1])
            count, bundled = max(count, number + 1), bundled + end - first
            spend(w, (end - first + 1) * node.rows)
        for j in range(first, end):
            node.columns[j].bundle = number
        first = end
    if count >= 10 and 2 * bundled < 5 * count:
        w.memory.top = mark
        free_chunks_after(mark.chunk)
        return 0
    for number in range(count):
        describe_levels(w, node, number)
    return 0
