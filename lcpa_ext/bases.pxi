# The fit of a set of cells, and what the dual steps of steps.pxi need to know of each feature.

cdef enum:
    LINES = 6  # of the lattice's polyline that are used; a chord stands in for the rest

# A vector of features, as two halves of doubles where that matters.
cdef struct Features:
    doubles slope[2]
    doubles own[2]  # its curvature
    doubles rest[2]  # and what the chosen columns leave of that
    floats reach  # the largest magnitude that its orthogonal part can have
    doubles* parts  # [basis column][half]
    floats* fitted  # [cell]: its projection on the chosen columns
    words* single  # [plane][cell][label]: the weight at each level but the first
    int planes

cdef struct Base:
    const Layout* layout
    const Cells* cells
    Cut cut
    double bound  # on the loss of the chosen columns, and of any subset of them
    double offset  # what side rows and the slopes on the chosen columns add to a cut's height
    double* risk
    double* bend  # p (1 - p)
    double* basis  # [column][cell]: orthonormal under the cells' curvatures
    int rank
    bint lattice
    float lines[2 * LINES + 1]  # heights at 0, slopes, then the chord's slope
    float reach  # the largest score
    Features* features  # by vector; `parts` is NULL until one is needed
    words* both  # [first plane][plane][cell][label]: scratch for the pair at hand


cdef inline double weighted_dot(
    const double* weights, const double* a, const double* b, int size
) noexcept nogil:
    cdef doubles sums = splat(0.0)
    cdef int i
    for i in range(size // WIDTH):
        sums += (<const doubles*> weights)[i] * (<const doubles*> a)[i] * (<const doubles*> b)[i]
    return total(sums)


cdef int orthonormalise(Worker* w, const Node* counted, Base* base) except -1 nogil:
    """Gram-Schmidt, twice over. A column of which only rounding is left lies in the span of the others."""
    cdef int size = padded(counted.rows), i, j, k
    cdef double* weights = take_rows(w, 1, size)
    cdef double* column
    cdef double before, left, overlap
    base.basis, base.rank = take_rows(w, counted.count, size), 0
    for i in range(counted.rows):
        weights[i] = base.bend[i] * (counted.pos[i] + counted.neg[i])
    for j in range(counted.count):
        column = base.basis + base.rank * size
        for i in range(counted.rows):
            column[i] = (<const double*> counted.columns[j].data)[i] if j else 1
        before = weighted_dot(weights, column, column, size)
        for _ in range(2):
            for k in range(base.rank):
                overlap = weighted_dot(weights, column, base.basis + k * size, size)
                for i in range(size // WIDTH):
                    (<doubles*> column)[i] -= overlap * (<doubles*> (base.basis + k * size))[i]
            left = weighted_dot(weights, column, column, size)
            if left > 0.01 * before:
                break
        if left > 1e-27 * before + 1e-200:
            for i in range(size // WIDTH):
                (<doubles*> column)[i] *= 1 / sqrt(left)
            base.rank += 1
    return spend(w, 50 + counted.count * counted.count * (4 + 0.05 * size))


cdef void tabulate_lines(Worker* w, double scale, Base* base) noexcept nogil:
    """The polyline is concave and starts at 0, so up to any corner it lies above the chord to that corner."""
    cdef double corner = (w.softplus[LINES - 1] - w.softplus[LINES]) / scale
    cdef int k
    for k in range(LINES):
        base.lines[k], base.lines[LINES + k] = w.softplus[k], scale * k
    base.lines[2 * LINES] = min(w.softplus[LINES] / (corner + 1e-300), scale) + scale * LINES


cdef int fit_base(
    Worker* w, const Node* whole, Node* counted, const Layout* layout, const Cells* cells, Base* base
) except -1 nogil:
    """Fit the cells, given as the rows of `counted`; `whole` has every column. Return 0 without a cut."""
    cdef Relaxation relaxed
    cdef double weight, reach = score_range(w, whole)
    cdef int i
    relax(w, counted, NULL, INFINITY, 1e-4, SMOOTH, &relaxed)
    base.layout, base.cells = layout, cells
    base.bound = certify(w, counted, &relaxed.e, relaxed.estimate, INFINITY, 0, &base.cut)
    if base.bound == 0:
        return 0
    base.offset = base.bound - (base.cut.height - base.cut.side_height)
    base.offset -= 1e-9 + (0 if w.free_scale else 1e-12 * reach)  # for the slopes that rounding leaves
    base.risk, base.bend = take_doubles(w, cells.count), take_doubles(w, cells.count)
    for i in range(cells.count):
        weight = counted.pos[i] + counted.neg[i]
        base.risk[i] = clamp((counted.pos[i] + base.cut.residual[i]) / (weight + 1e-300), 0, 1)
        base.bend[i] = base.risk[i] * (1 - base.risk[i])
    base.lattice, base.reach = on_lattice(w, whole) and 0.75 <= whole.scale <= 50, min(1.001 * reach, 1e20)
    if base.lattice:
        tabulate_lines(w, whole.scale, base)
    base.features = <Features*> take(w, layout.stride // LANES * sizeof(Features))
    for i in range(layout.stride // LANES):
        base.features[i].parts = NULL
    base.both = <words*> take(w, layout.planes * layout.planes * 2 * <size_t> cells.count * sizeof(words))
    orthonormalise(w, counted, base)
    return 1


cdef inline int count_rows(Worker* w, const Cells* cells, int lane, int offset, words* out) except -1 nogil:
    """For each cell and label, the weight marked in a vector of bits; and at `lane`, unless negative."""
    cdef const Word* word = cells.words
    cdef words weight, bits
    cdef int segment
    for segment in range(2 * cells.count):
        weight = word_splat(0)
        while word < cells.words + cells.start[segment + 1]:
            bits = (<const words*> (word.bits + offset))[0] & word_splat(word.mask)
            if lane >= 0:
                bits &= word_splat(word.bits[lane])
            weight += count_lanes(bits) << word_splat(word.shift)
            word += 1
        out[segment] = weight
    return spend(w, 2 * cells.count + 0.6 * cells.start[2 * cells.count])


cdef inline doubles weight_of(const Layout* layout, const words* counts, int half) noexcept nogil:
    return half_of(counts[0], half) * layout.unit[0] + half_of(counts[1], half) * layout.unit[1]


cdef double slope_without_rows(Worker* w, const Base* base, const Column* column) noexcept nogil:
    """What a column's slope gets from its lower value and the side rows, per level."""
    cdef double slope = column.base * base.cut.slope[0]
    cdef const double* row
    cdef int r
    for r in range(w.sides.count):
        row = w.sides.rows + r * w.sides.stride
        slope += base.cut.price[r] * (row[column.feature] - column.base * row[w.features])
    return slope / column.step if column.step else slope


cdef const Features* features_at(Worker* w, Base* base, int vector) except NULL nogil:
    cdef Features* f = &base.features[vector]
    if f.parts != NULL:
        return f
    cdef const Layout* layout = base.layout
    cdef int count = base.cells.count, size = padded(count), cell, half, level, k
    cdef doubles* bends = <doubles*> zeros(w, 2 * count * sizeof(doubles))
    cdef doubles low, high, weight
    cdef words* single
    f.planes, f.reach = layout.vector_planes[vector], float_splat(0)
    f.parts = <doubles*> take(w, 2 * base.rank * sizeof(doubles))
    f.fitted = <floats*> take(w, count * sizeof(floats))
    f.single = <words*> take(w, f.planes * 2 * <size_t> count * sizeof(words))
    f.slope[0] = f.slope[1] = f.own[0] = f.own[1] = splat(0.0)
    for k in range(min(<int> LANES, layout.lanes - vector * LANES)):
        (<double*> f.slope)[k] = slope_without_rows(w, base, lane_column(layout, vector * LANES + k))
    for level in range(1, f.planes + 1):
        single = f.single + (level - 1) * 2 * count
        count_rows(w, base.cells, -1, (level - 1) * layout.stride + vector * LANES, single)
        for cell in range(count):
            for half in range(2):
                weight = weight_of(layout, single + 2 * cell, half) * level
                f.slope[half] += weight * base.risk[cell]
                f.slope[half] -= half_of(single[2 * cell + 1], half) * (layout.unit[1] * level)
                bends[2 * cell + half] += weight * base.bend[cell]
                f.own[half] += weight * (base.bend[cell] * level)
    f.rest[0], f.rest[1] = f.own[0], f.own[1]
    for k in range(base.rank):
        low = high = splat(0.0)
        for cell in range(count):
            low += bends[2 * cell] * base.basis[k * size + cell]
            high += bends[2 * cell + 1] * base.basis[k * size + cell]
        f.parts[2 * k], f.parts[2 * k + 1] = low, high
        f.rest[0], f.rest[1] = f.rest[0] - low * low, f.rest[1] - high * high
    for cell in range(count):
        low = high = splat(0.0)
        for k in range(base.rank):
            low += f.parts[2 * k] * base.basis[k * size + cell]
            high += f.parts[2 * k + 1] * base.basis[k * size + cell]
        f.fitted[cell] = joined(low, high)
        f.reach = float_larger(f.reach, joined(absolute(low) + f.planes, absolute(high) + f.planes))
    spend(w, 60 + count * (4 * f.planes + 1.2 * base.rank))
    return f
