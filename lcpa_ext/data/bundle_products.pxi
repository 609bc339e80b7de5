# The products of a node's columns under weights, from one histogram for each pair of bundles.

# A node's features in the order of their bundles.
cdef struct Bundled:
    int count  # of bundles
    int number[MOST_BUNDLES]
    int start[MOST_BUNDLES + 1]
    int* columns


cdef double bundle_products_work(const Node* node, uint64_t used, int full) noexcept nogil:
    """`full` is as in `add_bundle_products`."""
    cdef uint64_t leading = 0, rest = used
    cdef double levels = 0, count = count_bits(used), pairs
    cdef int j
    for j in range(1, full):
        leading |= <uint64_t> 1 << node.columns[j].bundle
    while rest:
        levels, rest = levels + padded(node.bundles[lowest_bit(rest)].levels), rest & (rest - 1)
    pairs, levels = count_bits(leading) * (count - (count_bits(leading) + 1) / 2.0), levels / count
    return 200 + (pairs + count) * (0.17 * node.rows + 15 + 0.02 * levels * levels) + full * node.count * (
        0.4 + levels * (0.02 + 0.004 * levels * count / node.count)
    )


cdef int sort_by_bundle(
    Workspace* w, const Node* node, uint64_t used, int full, Bundled* out
) except -1 nogil:
    """Bundles with one of the first `full` columns come first."""
    cdef int place[MOST_BUNDLES]
    cdef int j, b
    out.count, out.columns = 0, take_ints(w, node.count)
    memset(out.start, 0, sizeof(out.start))
    for j in range(1, node.count):
        b = node.columns[j].bundle
        if used >> b & 1:
            used ^= <uint64_t> 1 << b
            place[b], out.number[out.count], out.count = out.count, b, out.count + 1
        out.start[place[b]] += 1
    for b in range(out.count):
        out.start[b + 1] += out.start[b]
    for j in range(node.count - 1, 0, -1):
        b = place[node.columns[j].bundle]
        out.start[b] -= 1
        out.columns[out.start[b]] = j
    return 0


cdef inline void set_product(double* out, int stride, int full, int j, int k, double value) noexcept nogil:
    if j < full:
        out[j * stride + k] = value
    if k < full:
        out[k * stride + j] = value


cdef void products_within(
    const Node* node, const Bundled* sorted, int a, const double* weights, int full, double* out, int stride,
    double* diagonal,
) noexcept nogil:
    """Of one bundle's columns with each other and with the intercept, from the weight at each level."""
    cdef double weighted[MOST_BUNDLE_LEVELS]
    cdef int levels = node.bundles[sorted.number[a]].levels, i, j, k
    cdef const double* values
    for i in range(sorted.start[a], sorted.start[a + 1]):
        j = sorted.columns[i]
        values = node.columns[j].by_level
        set_product(out, stride, full, 0, j, dot_levels(values, weights, levels))
        for k in range(vectors_in(levels)):
            (<doubles*> weighted)[k] = (<const doubles*> values)[k] * (<const doubles*> weights)[k]
        if diagonal != NULL:
            diagonal[j] = dot_levels(values, weighted, levels)
        for k in range(i, sorted.start[a + 1] if j < full else i):
            values = node.columns[sorted.columns[k]].by_level
            set_product(out, stride, full, j, sorted.columns[k], dot_levels(values, weighted, levels))


cdef void products_between(
    const Node* node, const Bundled* sorted, int a, int first, int count, WholeWeights weights, double* table,
    int full, double* out, int stride,
) noexcept nogil:
    """Of bundle a's columns with those of up to four bundles from `first` on."""
    cdef doubles sums[2 * MOST_BUNDLE_LEVELS + 3]
    cdef double* tables[4]
    cdef const uint8_t* codes[4]
    cdef const Bundle* own = &node.bundles[sorted.number[a]]
    cdef const Bundle* other
    cdef const double* values
    cdef const double* weighted
    cdef int width = 0, b, i, j, k, level
    for b in range(count):
        other = &node.bundles[sorted.number[first + b]]
        tables[b], codes[b], width = table + width, other.codes, width + padded(other.levels)
    memset(table, 0, own.levels * width * sizeof(double))
    tally(count, tables, codes, own.codes, width, weights.counts, node.rows)
    from_whole(table, own.levels * width // WIDTH, weights.unit)
    for i in range(sorted.start[a], sorted.start[a + 1]):
        j = sorted.columns[i]
        sum_of_rows(table, own.levels, width, node.columns[j].by_level, sums)
        for b in range(count):
            weighted = <const double*> sums + (tables[b] - table)
            level = node.bundles[sorted.number[first + b]].levels
            for k in range(sorted.start[first + b], sorted.start[first + b + 1]):
                if min(j, sorted.columns[k]) < full:
                    values = node.columns[sorted.columns[k]].by_level
                    set_product(out, stride, full, j, sorted.columns[k], dot_levels(values, weighted, level))


cdef inline void sum_of_rows(
    const double* table, int rows, int width, const double* factors, doubles* out
) noexcept nogil:
    cdef const doubles* row
    cdef doubles a, b, c, d
    cdef int vectors = width // WIDTH, at = 0, i
    while at < vectors:  # four vectors at a time; past the row's end they are not used
        a = b = c = d = splat(0.0)
        for i in range(rows):
            row = <const doubles*> (table + i * width) + at
            a, b = a + factors[i] * row[0], b + factors[i] * row[1]
            c, d = c + factors[i] * row[2], d + factors[i] * row[3]
        out[at], out[at + 1], out[at + 2], out[at + 3] = a, b, c, d
        at += 4


cdef int bundle_products(
    Workspace* w, const Node* node, uint64_t used, const double* weights, int full, double* out, int stride,
    double* diagonal,
) except -1 nogil:
    """The first `full` rows of X' W X, and its diagonal unless that is NULL."""
    cdef Mark mark = w.memory.top
    cdef double* table = take_doubles(w, MOST_BUNDLE_LEVELS * (4 * MOST_BUNDLE_LEVELS + 1))
    cdef WholeWeights whole = as_whole(weights, node.rows, <int64_t*> take_doubles(w, padded(node.rows)))
    cdef Bundled sorted
    cdef int a, b
    sort_by_bundle(w, node, used, full, &sorted)
    tally_bundles(node, used, 0, node.rows, whole, table)
    out[0] = sum_of(<const doubles*> weights, vectors_in(node.rows))
    if diagonal != NULL:
        diagonal[0] = out[0]
    for a in range(sorted.count):
        b = sorted.number[a] * MOST_BUNDLE_LEVELS
        products_within(node, &sorted, a, table + b, full, out, stride, diagonal)
    for a in range(sorted.count):
        for b in range(a + 1, sorted.count if sorted.columns[sorted.start[a]] < full else 0, 4):
            products_between(node, &sorted, a, b, min(sorted.count - b, 4), whole, table, full, out, stride)
            spend(w, 0)
    w.meter.counts[<int> HESSIANS_BY_HISTOGRAM] += 1
    w.memory.top = mark
    return spend(w, bundle_products_work(node, used, full))
