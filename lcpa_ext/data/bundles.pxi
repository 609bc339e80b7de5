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
    if node.count < 8 or node.rows < 192:
        return 0
    cdef uint64_t used = bundles_of(node)
    return used if (WIDTH // 2) * count_bits(used) < node.count else 0


cdef inline double pass_work(const Node* node) noexcept nogil:
    """For each vector of rows, of a sum over the node's columns or of their products with a vector."""
    cdef uint64_t used = bundles_worth_using(node)
    return 0.35 * (count_bits(used) * (WIDTH // 2) if used else node.count)


cdef void combine_bundles(
    const Node* node, uint64_t used, const double* weights, Py_ssize_t start, Py_ssize_t rows, double* sums
) noexcept nogil:
    cdef double tables[MOST_BUNDLES + 3][MOST_BUNDLE_LEVELS]
    cdef const uint8_t* codes[MOST_BUNDLES + 3]
    cdef int place[MOST_BUNDLES]
    cdef const Column* column
    cdef int count = 0, j, k
    cdef Py_ssize_t i
    while used:
        place[lowest_bit(used)], codes[count] = count, node.bundles[lowest_bit(used)].codes + start
        count, used = count + 1, used & (used - 1)
    memset(tables, 0, rounded_up(count, 4) * sizeof(tables[0]))
    for j in range(1, node.count):
        column = &node.columns[j]
        for k in range(vectors_in(node.bundles[column.bundle].levels)):
            (<doubles*> tables[place[column.bundle]])[k] += weights[j] * (<const doubles*> column.by_level)[k]
    for k in range(count, rounded_up(count, 4)):
        codes[k] = codes[0]
    for i in range(rows):
        sums[i] = weights[0]
    for k in range(0, count, 4):
        look_up_four(&tables[k][0], MOST_BUNDLE_LEVELS, &codes[k], rows, sums)


# Weights as whole multiples of a unit, of which their magnitudes add up to under 2**51.
cdef struct WholeWeights:
    int64_t* counts
    double unit


cdef inline WholeWeights as_whole(const double* weights, Py_ssize_t rows, int64_t* out) noexcept nogil:
    """Each is moved by at most 2**-52 of the sum of all their magnitudes."""
    cdef doubles magnitude = splat(1e-280)
    cdef Py_ssize_t i
    for i in range(vectors_in(rows)):
        magnitude += absolute((<const doubles*> weights)[i])
    cdef double unit = total(magnitude) * (1.001 / 2.0 ** 51)
    to_whole(<const doubles*> weights, vectors_in(rows), 1 / unit, out)
    return WholeWeights(out, unit)


cdef inline void tally_bundles(
    const Node* node, uint64_t used, Py_ssize_t start, Py_ssize_t rows, WholeWeights weights, double* tables
) noexcept nogil:
    """Row b of `tables` gets the weight at each level of bundle b."""
    cdef const uint8_t* codes[4]
    cdef double* chosen[4]
    cdef int count = 0, k
    while used:
        codes[count] = node.bundles[lowest_bit(used)].codes + start
        chosen[count] = tables + lowest_bit(used) * MOST_BUNDLE_LEVELS
        memset(chosen[count], 0, MOST_BUNDLE_LEVELS * sizeof(double))
        count, used = count + 1, used & (used - 1)
        if count == 4 or not used:
            tally(count, chosen, codes, NULL, 0, weights.counts, rows)
            for k in range(count):
                from_whole(chosen[k], vectors_in(MOST_BUNDLE_LEVELS), weights.unit)
            count = 0


cdef inline double dot_levels(const double* by_level, const double* weights, int levels) noexcept nogil:
    cdef doubles sums = splat(0.0)
    cdef int k
    for k in range(vectors_in(levels)):
        sums += (<const doubles*> by_level)[k] * (<const doubles*> weights)[k]
    return total(sums)


cdef void add_bundle_dots(
    const Node* node, uint64_t used, Py_ssize_t start, Py_ssize_t rows, const double* other, double* out
) noexcept nogil:
    """For every column but the intercept."""
    cdef double tables[MOST_BUNDLES][MOST_BUNDLE_LEVELS]
    cdef int64_t counts[BLOCK]
    cdef const Column* column
    cdef int j
    tally_bundles(node, used, start, rows, as_whole(other, rows, counts), &tables[0][0])
    for j in range(1, node.count):
        column = &node.columns[j]
        out[j] += dot_levels(column.by_level, tables[column.bundle], node.bundles[column.bundle].levels)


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
