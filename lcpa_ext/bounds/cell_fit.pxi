# The plane of a set of cells, and what the dual steps of dual_step.pxi need to know of each feature.

cdef enum:
    LINES = 6  # of the lattice's polyline that are used; a chord stands in for the rest


# A vector of features, as two halves of doubles where that matters.
cdef struct LaneFit:
    doubles slope[2]
    doubles own[2]  # its curvature
    doubles rest[2]  # and what the chosen columns leave of that
    floats reach  # the largest magnitude that its orthogonal part can have
    doubles* parts  # [basis column][half]
    floats* projection  # [cell]: its projection on the chosen columns
    words* single  # [layer][cell][label]: the weight at each level but the first
    words* stored  # [layer][word], ready for counting; NULL until a pair needs it
    int layers


cdef struct CellFit:
    const BitTable* table
    const CellWords* cells
    const Problem* problem
    Plane plane
    double offset  # what priced rows and the slopes on the chosen columns add to a plane's height
    double* risk
    double* bend  # p (1 - p)
    double* basis  # [column][cell]: orthonormal under the cells' curvatures
    int rank
    bint lattice
    Lines lines
    float reach  # the largest score
    LaneFit* features  # by vector; `parts` is NULL until one is needed
    WordRun* runs  # of all cells; NULL until a pair needs them
    int run_count
    words* both  # [first layer][layer][cell][label]: scratch for the pair at hand


cdef inline double weighted_dot(
    const double* weights, const double* a, const double* b, int size
) noexcept nogil:
    cdef doubles sums = splat(0.0)
    cdef int i
    for i in range(size // WIDTH):
        sums += (<const doubles*> weights)[i] * (<const doubles*> a)[i] * (<const doubles*> b)[i]
    return total(sums)


cdef int orthonormalise(Workspace* w, const Node* counted, CellFit* fitted) except -1 nogil:
    """Gram-Schmidt, twice over. A column of which only rounding is left lies in the span of the others."""
    cdef int size = padded(counted.rows), i, j, k
    cdef double* weights = take_rows(w, 1, size)
    cdef double* column
    cdef double before, left, overlap
    fitted.basis, fitted.rank = take_rows(w, counted.count, size), 0
    for i in range(counted.rows):
        weights[i] = fitted.bend[i] * (counted.pos[i] + counted.neg[i])
    for j in range(counted.count):
        column = fitted.basis + fitted.rank * size
        for i in range(counted.rows):
            column[i] = (<const double*> counted.columns[j].data)[i] if j else 1
        before = weighted_dot(weights, column, column, size)
        for _ in range(2):
            for k in range(fitted.rank):
                overlap = weighted_dot(weights, column, fitted.basis + k * size, size)
                for i in range(size // WIDTH):
                    (<doubles*> column)[i] -= overlap * (<doubles*> (fitted.basis + k * size))[i]
            left = weighted_dot(weights, column, column, size)
            if left > 0.01 * before:
                break
        if left > 1e-27 * before + 1e-200:
            for i in range(size // WIDTH):
                (<doubles*> column)[i] *= 1 / sqrt(left)
            fitted.rank += 1
    return spend(w, 50 + counted.count * counted.count * (4 + 0.05 * size))


cdef int start_cell_fit(
    Workspace* w, const Node* whole, const Node* counted, const BitTable* table, const CellWords* cells,
    const Plane* plane, CellFit* fitted,
) except -1 nogil:
    """`counted` has the cells as its rows, and `plane` is a plane on it. `whole` has every column.

    Return 0 if the plane bounds nothing.
    """
    cdef double weight, reach = score_range(whole), bound = least_of_plane(w, counted, plane)
    cdef int i
    if not bound > 0:
        return 0
    fitted.table, fitted.cells, fitted.problem, fitted.plane = table, cells, whole.problem, plane[0]
    fitted.offset = bound - (plane.height - plane.priced_height)
    fitted.offset -= dual_step_error(whole.problem.free_scale, reach)
    fitted.risk, fitted.bend = take_doubles(w, cells.count), take_doubles(w, cells.count)
    for i in range(cells.count):
        weight = counted.pos[i] + counted.neg[i]
        fitted.risk[i] = clamp((counted.pos[i] + plane.residual[i]) / (weight + 1e-300), 0, 1)
        fitted.bend[i] = fitted.risk[i] * (1 - fitted.risk[i])
    fitted.lattice, fitted.reach = on_lattice(whole) and suits_lines(whole.scale), min(1.001 * reach, 1e20)
    if fitted.lattice:
        tabulate_lines(whole.problem.polyline.softplus, whole.scale, LINES, &fitted.lines)
    fitted.features = <LaneFit*> take(w, table.stride // LANES * sizeof(LaneFit))
    for i in range(table.stride // LANES):
        fitted.features[i].parts = NULL
    fitted.both = <words*> take(w, table.layers * table.layers * 2 * <size_t> cells.count * sizeof(words))
    fitted.runs = NULL
    orthonormalise(w, counted, fitted)
    return 1


cdef inline int count_rows(Workspace* w, const CellWords* cells, int offset, words* out) except -1 nogil:
    """For each cell and label, the weight marked in a vector of bits."""
    cdef const Word* word = cells.words
    cdef words weight, bits
    cdef int segment
    for segment in range(2 * cells.count):
        weight = word_splat(0)
        while word < cells.words + cells.start[segment + 1]:
            bits = (<const words*> (word.bits + offset))[0] & word_splat(word.mask)
            weight += count_lanes(bits) * word_splat(word.weight)
            word += 1
        out[segment] = weight
    return spend(w, 2 * cells.count + 0.6 * cells.start[2 * cells.count])


cdef const words* stored_bits(Workspace* w, CellFit* fitted, int vector, int layer) except NULL nogil:
    """The words of one layer of a vector that `features_at` has seen, ready for `count_pairs`."""
    cdef LaneFit* f = &fitted.features[vector]
    cdef const CellWords* cells = fitted.cells
    cdef const Word* word
    cdef size_t size = cells.start[2 * cells.count], i
    cdef words* out
    cdef int k, offset
    if fitted.runs == NULL:
        fitted.runs = <WordRun*> take(w, size * sizeof(WordRun))
        fitted.run_count = list_runs(cells, 0, 0, size, fitted.runs)
    if f.stored == NULL:
        f.stored = out = <words*> take(w, f.layers * size * STORED_VECTORS * sizeof(words))
        for k in range(f.layers):
            offset = k * fitted.table.stride + vector * LANES
            for i in range(size):
                word = &cells.words[i]
                store_for_counting(out, (<const words*> (word.bits + offset))[0] & word.mask)
                out += <int> STORED_VECTORS
        spend(w, 0.5 * f.layers * size)
    return f.stored + layer * size * STORED_VECTORS


cdef inline int count_pairs(
    Workspace* w, const CellFit* fitted, const uint32_t* first, const words* second, words* out
) except -1 nogil:
    """For each cell and label, the weight marked both in one lane of stored bits and in a vector of them."""
    cdef const WordRun* run = fitted.runs
    cdef words shared
    cdef int i
    memset(out, 0, 2 * fitted.cells.count * sizeof(words))
    for i in range(fitted.run_count):
        shared = count_shared(first + run.start * LANES, second + run.start, run.count)
        out[run.segment] += shared * word_splat(run.weight)
        run += 1
    return spend(w, fitted.run_count + 0.25 * fitted.cells.start[2 * fitted.cells.count])


cdef inline doubles weight_of(const BitTable* table, const words* counts, int half) noexcept nogil:
    return half_of(counts[0], half) * table.unit[0] + half_of(counts[1], half) * table.unit[1]


cdef double slope_without_rows(const CellFit* fitted, const Column* column) noexcept nogil:
    """What a column's slope gets from its lower value and the priced rows, per level."""
    cdef double slope = column.bottom * fitted.plane.slope[0]
    cdef const double* row
    cdef int r
    for r in range(fitted.problem.priced.count):
        row = priced_row(fitted.problem, r)
        slope += fitted.plane.price[r] * (row[column.feature] - column.bottom * row[fitted.problem.features])
    return slope / column.step if column.step else slope


cdef const LaneFit* features_at(Workspace* w, CellFit* fitted, int vector) except NULL nogil:
    cdef LaneFit* f = &fitted.features[vector]
    if f.parts != NULL:
        return f
    cdef const BitTable* table = fitted.table
    cdef int count = fitted.cells.count, size = padded(count), cell, half, level, k
    cdef doubles* bends = <doubles*> zeros(w, 2 * count * sizeof(doubles))
    cdef doubles low, high, weight
    cdef words* single
    f.layers, f.reach, f.stored = table.vector_layers[vector], float_splat(0), NULL
    f.parts = <doubles*> take(w, 2 * fitted.rank * sizeof(doubles))
    f.projection = <floats*> take(w, count * sizeof(floats))
    f.single = <words*> take(w, f.layers * 2 * <size_t> count * sizeof(words))
    f.slope[0] = f.slope[1] = f.own[0] = f.own[1] = splat(0.0)
    for k in range(min(<int> LANES, table.lanes - vector * LANES)):
        (<double*> f.slope)[k] = slope_without_rows(fitted, lane_column(table, vector * LANES + k))
    for level in range(1, f.layers + 1):
        single = f.single + (level - 1) * 2 * count
        count_rows(w, fitted.cells, (level - 1) * table.stride + vector * LANES, single)
        for cell in range(count):
            for half in range(2):
                weight = weight_of(table, single + 2 * cell, half) * level
                f.slope[half] += weight * fitted.risk[cell]
                f.slope[half] -= half_of(single[2 * cell + 1], half) * (table.unit[1] * level)
                bends[2 * cell + half] += weight * fitted.bend[cell]
                f.own[half] += weight * (fitted.bend[cell] * level)
    f.rest[0], f.rest[1] = f.own[0], f.own[1]
    for k in range(fitted.rank):
        low = high = splat(0.0)
        for cell in range(count):
            low += bends[2 * cell] * fitted.basis[k * size + cell]
            high += bends[2 * cell + 1] * fitted.basis[k * size + cell]
        f.parts[2 * k], f.parts[2 * k + 1] = low, high
        f.rest[0], f.rest[1] = f.rest[0] - low * low, f.rest[1] - high * high
    for cell in range(count):
        low = high = splat(0.0)
        for k in range(fitted.rank):
            low += f.parts[2 * k] * fitted.basis[k * size + cell]
            high += f.parts[2 * k + 1] * fitted.basis[k * size + cell]
        f.projection[cell] = joined(low, high)
        f.reach = float_larger(f.reach, joined(absolute(low) + f.layers, absolute(high) + f.layers))
    spend(w, 60 + count * (4 * f.layers + 1.2 * fitted.rank))
    return f
