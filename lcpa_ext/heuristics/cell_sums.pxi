# One pass over the rows, from which a support and all its neighbours are fitted and scored.
#
# A support's cells are the groups of rows that are equal on it. The pass adds up, for each cell and label,
# the weight of the rows at each level of every other column. That gives the rows of any part of the support
# with any one feature added, and the gradient and Hessian of any model on it, at a cost in cells, not rows.

# The rows of a node whose columns all have few levels. A lane is one level of one column, other than level 0;
# lane 0 holds every row.
cdef struct LaneRows:
    int vectors  # of lanes; 0 if the columns do not suit
    int* first_lane  # by feature
    int stride  # of `bits`
    uint16_t* bits  # [row][lane // 16]
    Py_ssize_t entries  # one for each label that a row has weight for
    uint32_t* slot  # [entry]: 2 * row + label
    uint32_t* units  # [entry]: its weight
    double unit[2]

cdef struct CellSums:
    const LaneRows* rows
    Node cells  # the support's columns, with a row for each cell; no columns if there are no sums
    const uint32_t* sums  # [cell][label][lane], in units
    const floats* weights  # [cell][lane]: of both labels
    const float* events  # [lane]: over all cells


cdef int arrange_lanes(Workspace* w, const Node* node, LaneRows* out) except -1 nogil:
    cdef int lanes = 1, j
    out.vectors, out.first_lane = 0, take_ints(w, node.problem.features + 1)
    for j in range(node.count):
        out.first_lane[node.columns[j].feature] = lanes
        lanes += node.columns[j].levels - 1
    if not (most_levels(node) and lanes <= MOST_LANES_PER_COLUMN * node.count and node.problem.floats_fit):
        return 0
    out.vectors = rounded_up(lanes, 2 * LANES) // LANES
    out.stride = rounded_up(out.vectors * LANES, 16) // 16
    out.bits = <uint16_t*> zeros(w, node.rows * out.stride * sizeof(uint16_t))
    mark_rows(w, node, out)
    return list_entries(w, node, out)


cdef int mark_rows(Workspace* w, const Node* node, LaneRows* out) except -1 nogil:
    """The bits of each 16 lanes are added up as doubles, a block of rows at a time."""
    cdef doubles sums[BLOCK_VECTORS]
    cdef Column column
    cdef Py_ssize_t block, start, vectors, rows, i
    cdef uint16_t* bits
    cdef int j, level, lane
    for block in range(blocks_in(node)):
        start, lane, bits = block * BLOCK, 0, out.bits + block * BLOCK * out.stride
        vectors, rows = block_vectors(node, start), min(node.rows - start, <Py_ssize_t> BLOCK)
        add_column(&node.columns[0], 1, start, vectors, sums, True)
        for j in range(1, node.count):
            column = node.columns[j]
            column.bottom, column.top = 0, 1
            for level in range(1, column.levels):
                lane += 1
                if lane % 16 == 0:
                    store_bits(<double*> sums, rows, out.stride, bits + lane // 16 - 1)
                if column.kind == BITS:
                    add_column(&column, 1 << lane % 16, start, vectors, sums, False)
                else:
                    for i in range(rows):
                        (<double*> sums)[i] += <int> (code_at(&column, start + i) == level) << lane % 16
        store_bits(<double*> sums, rows, out.stride, bits + lane // 16)
        spend(w, 0.15 * rows * lane)
    return 0


cdef inline void store_bits(double* sums, Py_ssize_t rows, int stride, uint16_t* bits) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows):
        bits[i * stride], sums[i] = <int> sums[i], 0


cdef inline uint16_t bits_of(const uint16_t* bits, size_t vector) noexcept nogil:
    """One row's bits for a vector of lanes."""
    return (bits[vector * LANES // 16] >> (vector * LANES % 16)) & ((1 << LANES) - 1)


cdef int list_entries(Workspace* w, const Node* node, LaneRows* out) except -1 nogil:
    """Each label's weight comes to about 1e9 units, so no sum overflows."""
    cdef const double* weights[2]
    cdef double per_unit[2]
    cdef Py_ssize_t i, entries = 0
    cdef int label
    weights[0], weights[1] = node.neg, node.pos
    for label in range(2):
        per_unit[label] = 1e9 / (sum_of(<const doubles*> weights[label], vectors_in(node.rows)) + 1e-200)
        out.unit[label] = 1 / per_unit[label]
        for i in range(node.rows):
            entries += weights[label][i] > 0
    out.slot, out.units = <uint32_t*> take_ints(w, entries + 1), <uint32_t*> take_ints(w, entries + 1)
    entries = 0
    for i in range(node.rows):
        for label in range(2):
            out.slot[entries] = 2 * i + label
            out.units[entries] = <int> (weights[label][i] * per_unit[label] + 0.5)
            entries += weights[label][i] > 0
    out.entries = entries
    return spend(w, 3 * node.rows)


cdef int sum_cells(Workspace* w, const LaneRows* rows, const Node* support, CellSums* out) except -1 nogil:
    """Make the sums, unless the columns do not suit or the cells are too many."""
    cdef Mark mark = w.memory.top
    cdef int vectors = rows.vectors, stride = rows.stride, vector, j
    cdef Py_ssize_t i, first
    cdef RowGroups groups
    cdef const uint16_t* bits
    cdef words* target
    cdef words units
    out.rows, out.cells.count = rows, 0
    if not vectors:
        return 0
    groups.of_row = take_ints(w, support.rows)
    if not group_rows(w, support, MOST_CELL_SUMS // (vectors * LANES), &groups):
        w.memory.top = mark
        return 0
    cdef words* sums = <words*> zeros(w, 2 * groups.count * vectors * sizeof(words))
    cdef const uint32_t* slot = rows.slot
    cdef const uint32_t* weight = rows.units
    cdef const uint16_t* all_bits = rows.bits
    cdef const int* cell_of = groups.of_row
    for first in range(0, rows.entries, 512):
        for i in range(first, min(first + 512, rows.entries)):
            bits, units = all_bits + <size_t> (slot[i] >> 1) * stride, word_splat(weight[i])
            target = sums + (2 * cell_of[slot[i] >> 1] + (slot[i] & 1)) * vectors
            for vector in range(0, vectors, 2):
                target[vector] += mark_lanes(word_splat(0), bits_of(bits, vector), units)
                target[vector + 1] += mark_lanes(word_splat(0), bits_of(bits, vector + 1), units)
        spend(w, min(rows.entries - first, 512) * (1 + 0.06 * vectors * LANES))
    out.sums = <const uint32_t*> sums
    copy_node(w, support, support.count, &out.cells)
    cdef const int* first_of = first_rows(w, &groups)
    for j in range(1, support.count):
        gather_rows(w, &out.cells.columns[j], first_of, groups.count)
    out.cells.rows = groups.count
    weigh_cells(w, out)
    if support.offsets != NULL:
        out.cells.offsets = offsets_of_groups(w, support, groups.of_row, &out.cells)
    return 0


cdef int weigh_cells(Workspace* w, CellSums* out) except -1 nogil:
    cdef int count = out.cells.rows, vectors = out.rows.vectors, cell, vector
    cdef double* neg = take_rows(w, 2, count)
    cdef double* pos = neg + padded(count)
    cdef floats* weights = <floats*> take(w, count * vectors * sizeof(floats))
    cdef words* events = <words*> zeros(w, vectors * sizeof(words))
    cdef floats per_neg = float_splat(out.rows.unit[0]), per_pos = float_splat(out.rows.unit[1])
    cdef const words* sums
    for cell in range(count):
        sums = <const words*> out.sums + 2 * cell * vectors
        neg[cell] = (<const uint32_t*> sums)[0] * out.rows.unit[0]
        pos[cell] = (<const uint32_t*> (sums + vectors))[0] * out.rows.unit[1]
        for vector in range(vectors):
            events[vector] += sums[vectors + vector]
            weights[cell * vectors + vector] = (
                to_floats(sums[vector]) * per_neg + to_floats(sums[vectors + vector]) * per_pos
            )
    for vector in range(vectors):
        (<floats*> events)[vector] = to_floats(events[vector]) * per_pos
    out.cells.neg, out.cells.pos, out.weights, out.events = neg, pos, weights, <const float*> events
    return spend(w, 200 + count * (out.cells.count + 0.12 * vectors * LANES))


cdef int move_to_cells(Workspace* w, const CellSums* sums, Node* node) except -1 nogil:
    """Put a node on the cells. Return 0, and leave it, if over one of its features is outside the support."""
    cdef const Node* cells = &sums.cells
    cdef int* place = take_ints(w, node.count)
    cdef int added = 0, j, k = 0
    if not cells.count:
        return 0
    for j in range(1, node.count):
        k = j if j < cells.count and cells.columns[j].feature == node.columns[j].feature else 1
        while k < cells.count and cells.columns[k].feature != node.columns[j].feature:
            k += 1
        place[j] = k
        if k == cells.count:
            if added:
                return 0
            added = j
    for j in range(1, node.count):
        if j != added:
            node.columns[j].kind, node.columns[j].levels, node.columns[j].by_level = REALS, 0, NULL
            node.columns[j].data = cells.columns[place[j]].data
    node.rows, node.neg, node.pos, node.offsets = cells.rows, cells.neg, cells.pos, cells.offsets
    if added:
        split_cells(w, sums, added, node)
    return 1


cdef int split_cells(Workspace* w, const CellSums* sums, int added, Node* node) except -1 nogil:
    """Split the node's rows, which are the cells, by the levels of column `added`."""
    cdef Column* column = &node.columns[added]
    cdef int lanes = sums.rows.vectors * LANES, lane = sums.rows.first_lane[column.feature] - 1
    cdef int levels = column.levels, stride = padded(levels * node.rows + 1), count = 0, cell, level, i, j
    cdef double* values = take_doubles(w, (node.count + 1) * <size_t> stride)
    cdef double* neg = values
    cdef double* pos = values + node.count * <size_t> stride
    cdef double* own = values + added * <size_t> stride
    cdef int* cell_of = take_ints(w, stride)
    cdef const uint32_t* row
    cdef const double* source
    cdef Offsets* offsets
    cdef uint32_t rest[2]
    cdef uint32_t here[2]
    for cell in range(node.rows):
        row = sums.sums + 2 * cell * lanes
        rest[0], rest[1] = row[0], row[lanes]
        for level in range(levels - 1, -1, -1):
            for i in range(2):
                here[i] = row[i * lanes + lane + level] if level else rest[i]
                rest[i] -= here[i]
            neg[count], pos[count] = <int> here[0] * sums.rows.unit[0], <int> here[1] * sums.rows.unit[1]
            own[count], cell_of[count] = value_of(column, level), cell
            count += (here[0] | here[1]) != 0
    for i in range(count, padded(count)):
        neg[i] = pos[i] = own[i] = cell_of[i] = 0
    for j in range(1, node.count):
        source = <const double*> node.columns[j].data
        if j != added:
            for i in range(padded(count)):
                values[j * stride + i] = source[cell_of[i]]
        node.columns[j].data = values + j * <size_t> stride
    if node.offsets != NULL:
        offsets = <Offsets*> memcpy(take(w, sizeof(Offsets)), node.offsets, sizeof(Offsets))
        own = take_doubles(w, stride)
        for i in range(padded(count)):
            own[i] = offsets.values[cell_of[i]]
        offsets.values, offsets.bins, node.offsets = own, 0, offsets
    column.kind, column.levels, column.by_level = REALS, 0, NULL
    node.rows, node.neg, node.pos = count, neg, pos
    return spend(w, 50 + count * (3 + 0.4 * node.count))


cdef const float* multiply_weights(
    Workspace* w, const CellSums* sums, const float* factors, int height
) except NULL nogil:
    """[height][lane]: `factors`, [cell][height], times the cells' weights. The height is a multiple of 4."""
    cdef int vectors = sums.rows.vectors, top, vector, cell, a, b
    cdef floats* products = <floats*> take(w, height * vectors * sizeof(floats))
    cdef floats tile[8]
    cdef floats factor
    for vector in range(0, vectors, 2):
        for top in range(0, height, 4):
            for a in range(8):
                tile[a] = float_splat(0)
            for cell in range(sums.cells.rows):
                for a in range(4):
                    factor = float_splat(factors[cell * height + top + a])
                    for b in range(2):
                        tile[2 * a + b] += factor * sums.weights[cell * vectors + vector + b]
            for a in range(4):
                for b in range(2):
                    products[(top + a) * vectors + vector + b] = tile[2 * a + b]
        spend(w, 0.04 * LANES * height * sums.cells.rows)
    return <const float*> products


cdef int expand_on_cells(
    Workspace* w, const CellSums* sums, Node* node, double* diagonal, Expansion* e
) except -1 nogil:
    """As `expand`, with a Hessian row for each chosen column. These must be within the sums' support."""
    cdef Node chosen
    copy_node(w, node, node.chosen, &chosen)
    if not move_to_cells(w, sums, &chosen) or chosen.pos != sums.cells.pos:
        return expand(w, node, node.chosen, diagonal, True, e)
    cdef int full = node.chosen, height = rounded_up(full + 1, 4), lanes = sums.rows.vectors * LANES
    cdef int cell, i, j, level, lane
    cdef float* factors = <float*> zeros(w, chosen.rows * height * sizeof(float))
    cdef double per_weight, curvature, rise, value
    cdef const Column* column
    allocate_expansion(w, node, full, e)
    allocate_rows(w, &chosen, e)
    evaluate(w, &chosen, e)
    for cell in range(chosen.rows):  # the floors keep products clear of denormal floats, which are slow
        per_weight = 1 / (chosen.pos[cell] + chosen.neg[cell] + 1e-300)
        curvature = max(e.curvature[cell] * per_weight, 1e-20)
        factors[cell * height] = curvature
        for i in range(1, full):
            factors[cell * height + i] = curvature * (<const double*> chosen.columns[i].data)[cell]
        factors[cell * height + full] = max((e.residual[cell] + chosen.pos[cell]) * per_weight, 1e-20)
    cdef const float* products = multiply_weights(w, sums, factors, height)
    cdef const float* expected = products + full * lanes  # events
    for j in range(node.count):
        column = &node.columns[j]
        lane = sums.rows.first_lane[column.feature]
        e.gradient[j] = column.bottom * (<double> expected[0] - sums.events[0])
        diagonal[j] = column.bottom ** 2 * products[0]
        for i in range(full):
            e.hessian[i * e.stride + j] = column.bottom * products[i * lanes]
        for level in range(1, column.levels):
            value = value_of(column, level)
            rise = value - column.bottom
            e.gradient[j] += rise * (<double> expected[lane] - sums.events[lane])
            diagonal[j] += rise * (value + column.bottom) * products[lane]
            for i in range(full):
                e.hessian[i * e.stride + j] += rise * products[i * lanes + lane]
            lane += 1
        diagonal[j] *= 1 + 2e-6  # keeps the Hessian positive, though floats round
    differentiate_priced_rows(node, e, full, diagonal)
    return spend(w, (chosen.rows + node.count) * (3 + full))
