# One dual step from the fit of a set of cells, for every pair of features that could be added.
#
# The fit's cut has a risk p in each cell. A pair splits each cell into parts, whose risks become
# p + p (1 - p) t. Here t is a combination of the pair's columns, made orthogonal to the chosen ones, that
# leaves no slope on the pair and changes no other slope. That is a cut like any other (see cuts.pxi), so its
# height bounds every model on the support. Steps are solved in doubles and heights are summed in floats.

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
    cdef floats height, line
    cdef int k
    if lattice:
        height = float_smaller(float_splat(base.lines[0]), rare * float_splat(base.lines[2 * LINES]))
        for k in range(1, LINES):
            line = float_splat(base.lines[k]) + rare * float_splat(base.lines[LINES + k])
            height = float_smaller(height, line)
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
    cdef floats longest = float_absolute(a) * float_splat(first.reach) + float_absolute(b) * f.reach
    cdef floats error = (longest + float_splat(1)) * float_splat(5e-7)  # in a risk, relative to its share
    cdef floats height = float_splat(0), share, bend, start, risk, slop, sums
    cdef words rest[2 * MOST_LEVELS]  # by the second feature's level, then label: what the parts so far left
    cdef words part[2]
    cdef words left[2]
    cdef int size = 2 * base.cells.count, cell, row, level, label
    for cell in range(base.cells.count):
        share = float_splat(min(base.risk[cell], 1 - base.risk[cell]))  # of the rarer label
        bend = float_splat(base.bend[cell] if base.risk[cell] < 0.5 else -base.bend[cell])
        start = b * f.fitted[cell] + a * float_splat(first.fitted[cell * LANES] if first_planes else 0)
        start, slop, sums = share - start * bend, error * share, float_splat(0)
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


cdef inline First first_at(const Features* own, int k, const Column* column) noexcept nogil:
    return First(
        (<const double*> own.slope)[k], (<const double*> own.own)[k], (<const double*> own.rest)[k],
        (<const float*> &own.reach)[k], column.levels - 1,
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
    cdef int count = base.cells.count, cell, half, row, plane, offset, product
    if lane >= 0:
        first = first_at(features_at(w, base, lane // LANES), lane % LANES, lane_column(layout, lane))
    shared[0] = shared[1] = splat(0.0)
    for row in range(first.planes):
        for plane in range(f.planes):
            offset, product = plane * layout.stride + vector * LANES, (row + 1) * (plane + 1)
            count_rows(w, base.cells, row * layout.stride + lane, offset, both)
            for cell in range(count):
                for half in range(2):
                    shared[half] += weight_of(layout, both + 2 * cell, half) * (base.bend[cell] * product)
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
