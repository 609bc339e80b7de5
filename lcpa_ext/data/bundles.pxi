# Bundles: neighbouring columns stored once more, as one code a row.
#
# A variable's thresholds are nested and its categories exclusive, so together they take few combinations of
# values. A sum over those columns is then one look-up a row, and their products with a vector one histogram.

cdef enum:
    MOST_BUNDLES = 64
    MOST_BUNDLE_LEVELS = 48


cdef inline uint64_t bundles_of(const Node* node) noexcept nogil:
    """A bit for each bundle that the node's features are in; 0 if some feature is in none."""
    cdef uint64_t used = 0
    cdef int j
    for j in range(1, node.count):
        if node.columns[j].by_level == NULL:
            return 0
        used |= <uint64_t> 1 << node.columns[j].bundle
    return used


cdef inline uint64_t bundles_worth_using(const Node* node) noexcept nogil:
    """A pass over a bundle takes about as long as one over WIDTH / 2 columns."""
    if node.count < 8 or node.rows < 48:
        return 0
    cdef uint64_t used = bundles_of(node)
    return used if (WIDTH // 2) * count_bits(used) < node.count else 0


cdef inline double pass_work(const Node* node) noexcept nogil:
    """For each vector of rows, of a sum over the node's columns or of their products with a vector."""
    cdef uint64_t used = bundles_worth_using(node)
    return 0.35 * (count_bits(used) * (WIDTH // 2) if used else node.count)


# A sum over a node's columns, as what each level of each bundle adds.
cdef struct LevelSums:
    int count
    const uint8_t* codes[MOST_BUNDLES]
    double tables[MOST_BUNDLES][MOST_BUNDLE_LEVELS]


cdef void tabulate_levels(const Node* node, const double* weights, LevelSums* out) noexcept nogil:
    """The first table also holds the intercept. Other bundles whose weights are all 0 get none."""
    cdef int place[MOST_BUNDLES]
    cdef const Column* column
    cdef const doubles* values
    cdef doubles* table
    cdef double weight, constant
    cdef uint64_t seen = 0
    cdef int count = 0, vectors, j, k
    for j in range(1, node.count):
        column, weight = &node.columns[j], weights[j]
        if weight == 0 and count:
            continue
        values, vectors = <const doubles*> column.by_level, vectors_in(node.bundles[column.bundle].levels)
        if seen >> column.bundle & 1:
            table = <doubles*> out.tables[place[column.bundle]]
            for k in range(vectors):
                table[k] += weight * values[k]
        else:
            table, constant = <doubles*> out.tables[count], 0 if count else weights[0]
            for k in range(vectors):
                table[k] = weight * values[k] + constant
            place[column.bundle], out.codes[count] = count, node.bundles[column.bundle].codes
            count, seen = count + 1, seen | <uint64_t> 1 << column.bundle
    out.count = count


cdef inline void look_up_levels(
    LevelSums* levels, Py_ssize_t start, Py_ssize_t vectors, doubles* sums
) noexcept nogil:
    cdef int k
    for k in range(0, levels.count, 4):
        look_up_codes(
            min(levels.count - k, 4), k == 0, levels.tables[k], MOST_BUNDLE_LEVELS, &levels.codes[k], start,
            vectors * WIDTH, <double*> sums,
        )


# Weights as whole multiples of a unit, of which their magnitudes add up to under 2**51.
cdef struct WholeWeights:
    int64_t* counts
    double unit


cdef inline WholeWeights as_whole(const double* weights, Py_ssize_t rows, int64_t* out) noexcept nogil:
    """Each is moved by at most 2**-52 of the sum of all their magnitudes."""
    cdef const doubles* x = <const doubles*> weights
    cdef Py_ssize_t vectors = vectors_in(rows), i
    cdef doubles even = splat(1e-280), odd = absolute(x[vectors - 1]) if vectors & 1 else splat(0.0)
    for i in range(vectors // 2):
        even, odd = even + absolute(x[2 * i]), odd + absolute(x[2 * i + 1])
    cdef double unit = total(even + odd) * (1.001 / 2.0 ** 51)
    to_whole(x, vectors, 1 / unit, out)
    return WholeWeights(out, unit)


cdef void tally_bundles(
    const Node* node, uint64_t used, Py_ssize_t start, Py_ssize_t rows, WholeWeights weights, double* tables
) noexcept nogil:
    """Add the weight at each level of bundle b to row b of `tables`."""
    cdef double counts[4][MOST_BUNDLE_LEVELS]
    cdef const uint8_t* codes[4]
    cdef int offsets[4]
    cdef int number[4]
    cdef int count, vectors, k, i
    while used:
        count = min(count_bits(used), 4)
        for k in range(count):
            number[k], used = lowest_bit(used), used & (used - 1)
            codes[k], offsets[k] = node.bundles[number[k]].codes + start, k * MOST_BUNDLE_LEVELS
        memset(counts, 0, count * sizeof(counts[0]))
        tally(count, counts[0], offsets, codes, codes[0], 0, weights.counts, rows)
        for k in range(count):
            vectors = vectors_in(node.bundles[number[k]].levels)
            from_whole(counts[k], vectors, weights.unit)
            for i in range(vectors):
                (<doubles*> (tables + number[k] * MOST_BUNDLE_LEVELS))[i] += (<doubles*> counts[k])[i]


cdef inline void clear_levels(uint64_t used, double* tables) noexcept nogil:
    while used:
        memset(tables + lowest_bit(used) * MOST_BUNDLE_LEVELS, 0, MOST_BUNDLE_LEVELS * sizeof(double))
        used &= used - 1


cdef inline double dot_levels(const double* by_level, const double* weights, int levels) noexcept nogil:
    cdef doubles sums = splat(0.0)
    cdef int k
    for k in range(vectors_in(levels)):
        sums += (<const doubles*> by_level)[k] * (<const doubles*> weights)[k]
    return total(sums)


cdef void add_level_dots(const Node* node, const double* tables, double* out) noexcept nogil:
    """out += each feature times the weights that `tally_bundles` left in `tables`"""
    cdef const Column* column
    cdef int j
    for j in range(1, node.count):
        column = &node.columns[j]
        out[j] += dot_levels(
            column.by_level, tables + column.bundle * MOST_BUNDLE_LEVELS, node.bundles[column.bundle].levels
        )


cdef int keep_bundle_rows(Workspace* w, Node* node, const int* rows, int count) except -1 nogil:
    """Replace the node's bundles by ones that hold just these rows."""
    cdef uint64_t used = bundles_of(node)
    cdef Bundle* kept = <Bundle*> take(w, MOST_BUNDLES * sizeof(Bundle))
    cdef const uint8_t* before
    cdef uint8_t* codes
    cdef int b, i
    if not used:
        return leave_bundles(node)
    while used:
        b, used = lowest_bit(used), used & (used - 1)
        before, codes = node.bundles[b].codes, <uint8_t*> zeros(w, rounded_up(count, 64))
        for i in range(count):
            codes[i] = before[rows[i]]
        kept[b] = Bundle(codes, node.bundles[b].levels)
        spend(w, 0.4 * count)
    node.bundles = kept
    return 0


cdef inline int leave_bundles(Node* node) noexcept nogil:
    cdef int j
    for j in range(node.count):
        node.columns[j].by_level = NULL
    return 0
