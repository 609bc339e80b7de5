# One dual step from the fit of a set of cells, for every pair of features that could be added.
#
# The fit's cut has a risk p in each cell. A pair splits each cell into parts, whose risks become
# p + p (1 - p) t. Here t is a combination of the pair's columns, made orthogonal to the chosen ones, that
# leaves no slope on the pair and changes no other slope. That is a cut like any other (see cuts.pxi), so its
# height bounds every model on the support. Steps are solved in doubles and heights are summed in floats.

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


cdef inline double weighted_dot(const double* weights, const double* a, const double* b, int size) noexcept nogil:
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
    """Fit the cells, given as the rows of `counted`; `whole` has every column. Return 0 if no cut is found."""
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
    """For each cell and label, the weight marked in a vector of a word's bits; and at `lane`, unless negative."""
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


# The first feature of a pair: one lane of its vector, or none at all.
cdef struct First:
    double slope, own, rest
    float reach
    int planes
    const double* parts  # these are strided by LANES
    const float* fitted
    const uint32_t* single


cdef inline doubles solve_half(
    const Base* base, const First* first, const Features* f, int half, doubles shared, doubles* first_step
) noexcept nogil:
    """The second feature's step, and the first's. A pair whose slope cannot be removed gets no step at all,
    which is marked by a step that is too long to be used."""
    cdef double inverse = 1 / first.rest if first.rest > 1e-6 * first.own + 1e-200 else 0
    cdef doubles pivot, slope, step, floor, unusable = splat(1e9), left
    cdef int k
    for k in range(base.rank if inverse else 0):
        shared -= first.parts[k * LANES] * f.parts[2 * k + half]
    pivot, floor = f.rest[half] - shared * shared * inverse, 1e-6 * f.own[half] + 1e-200
    slope = f.slope[half] - shared * (first.slope * inverse)
    left = if_less(absolute(slope), splat(1e-14), splat(0.0), unusable)
    step = if_less(floor, pivot, -divide(slope, larger(pivot, floor)), left)
    first_step[0] = (first.slope + shared * step) * -inverse
    return step if inverse or fabs(first.slope) < 1e-14 else unusable


cdef inline floats part_height(const Base* base, floats risk, floats slop, bint lattice) noexcept nogil:
    """The height of a unit of weight at this risk, from below. Out of range, scores up to `reach` count."""
    cdef floats rare = float_smaller(risk, float_splat(1) - risk) - slop
    cdef floats height
    cdef int k
    if lattice:
        height = float_smaller(float_splat(base.lines[0]), rare * float_splat(base.lines[2 * LINES]))
        for k in range(1, LINES):
            height = float_smaller(height, float_splat(base.lines[k]) + rare * float_splat(base.lines[LINES + k]))
    else:
        height = unit_entropy(float_larger(rare, float_splat(0)))
    return float_smaller(height, rare * float_splat(base.reach))


cdef inline floats sum_heights(
    const Base* base, const First* first, const Features* f, floats a, floats b,
    int first_planes, int planes, bint lattice,
) noexcept nogil:
    """The cut's height in units, for steps of a and b a level on the two features.

    The weights at level 0 of each are found by subtraction.
    """
    cdef float ratio = base.layout.unit[1] / base.layout.unit[0]
    cdef floats error = float_splat(1) + float_absolute(a) * float_splat(first.reach) + float_absolute(b) * f.reach
    cdef floats height = float_splat(0), share, bend, start, risk, slop, sums
    cdef words rest[2 * MOST_LEVELS]  # by the second feature's level, then label: what the parts so far left
    cdef words part[2]
    cdef words left[2]
    cdef int size = 2 * base.cells.count, cell, row, level, label
    for cell in range(base.cells.count):
        share = float_splat(min(base.risk[cell], 1 - base.risk[cell]))  # of the rarer label
        bend = float_splat(base.bend[cell] if base.risk[cell] < 0.5 else -base.bend[cell])
        start = b * f.fitted[cell] + a * float_splat(first.fitted[cell * LANES] if first_planes else 0)
        start, slop, sums = share - start * bend, error * share * float_splat(5e-7), float_splat(0)
        for label in range(2):
            rest[label] = word_splat(base.cells.weight[2 * cell + label])
            for level in range(1, planes + 1):
                rest[2 * level + label] = f.single[(level - 1) * size + 2 * cell + label]
        for row in range(first_planes, -1, -1):
            for label in range(2):
                left[label] = rest[label]
                if row:
                    left[label] = word_splat(first.single[((row - 1) * size + 2 * cell + label) * LANES])
                    rest[label] -= left[label]
            for level in range(planes, -1, -1):
                for label in range(2):
                    part[label] = rest[2 * level + label] if level else left[label]
                    if row and level:
                        part[label] = base.both[((row - 1) * planes + level - 1) * size + 2 * cell + label]
                        rest[2 * level + label] -= part[label]
                    left[label] -= part[label]
                risk = start + a * (bend * float_splat(row)) if row else start
                risk = risk + b * (bend * float_splat(level)) if level else risk
                sums += (to_floats(part[0]) + to_floats(part[1]) * float_splat(ratio)) * part_height(
                    base, risk, slop, lattice
                )
        height += sums
    return height


cdef inline First first_at(const Features* own, int k, int planes) noexcept nogil:
    return First(
        (<const double*> own.slope)[k], (<const double*> own.own)[k], (<const double*> own.rest)[k],
        (<const float*> &own.reach)[k], planes,
        <const double*> own.parts + k, <const float*> own.fitted + k, <const uint32_t*> own.single + k,
    )


cdef int lanes_closed_by_step(Worker* w, Base* base, int lane, int vector, double limit) except -1 nogil:
    """The lanes of a vector whose bound passes `limit`, when paired with `lane` unless that is negative."""
    cdef const Layout* layout = base.layout
    cdef const Features* f = features_at(w, base, vector)
    cdef First first = First(0, 0, 0, 0, 0, NULL, NULL, NULL)
    cdef doubles shared[2]
    cdef doubles steps[4]
    cdef words* both = base.both
    cdef floats a, b, height
    cdef int count = base.cells.count, cell, half, row, plane
    if lane >= 0:
        first = first_at(features_at(w, base, lane // LANES), lane % LANES, lane_column(layout, lane).levels - 1)
    shared[0] = shared[1] = splat(0.0)
    for row in range(first.planes):
        for plane in range(f.planes):
            count_rows(w, base.cells, row * layout.stride + lane, plane * layout.stride + vector * LANES, both)
            for cell in range(count):
                for half in range(2):
                    shared[half] += weight_of(layout, both + 2 * cell, half) * (base.bend[cell] * (row + 1) * (plane + 1))
            both += 2 * count
    for half in range(2):
        steps[2 + half] = solve_half(base, &first, f, half, shared[half], &steps[half])
    a, b = joined(steps[0], steps[1]), joined(steps[2], steps[3])
    if first.planes == f.planes == 1 and base.lattice:  # constant arguments unroll the loops
        height = sum_heights(base, &first, f, a, b, 1, 1, True)
    elif first.planes == f.planes == 1:
        height = sum_heights(base, &first, f, a, b, 1, 1, False)
    elif first.planes == 0 and f.planes == 1:
        height = sum_heights(base, &first, f, a, b, 0, 1, base.lattice)
    else:
        height = sum_heights(base, &first, f, a, b, first.planes, f.planes, base.lattice)
    spend(w, 50 + 4 * count * (first.planes + 1) * (f.planes + 1))
    limit = (limit - base.offset) / (layout.unit[0] * (1 - 6e-6 - 6e-8 * count))  # less floats' rounding
    return lanes_below(float_splat(limit), height) & lanes_below(
        float_absolute(a) + float_absolute(b), float_splat(100)
    )
