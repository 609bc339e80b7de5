# Rows as bits, grouped into cells: the rows that are equal on the features chosen so far.
#
# A word holds up to 32 rows of one cell, label and power-of-two weight. Its bits are stored once for each
# free feature, side by side, so that one vector counts a word's rows for many features at once. Weights are
# rounded down to whole units, which can only lower a model's loss, so bounds on these counts stay valid.

cdef struct Word:
    const uint32_t* bits  # [plane][lane]; plane p marks the rows at level p + 1 of the lane's feature
    uint32_t mask  # the rows that belong to the cell
    int shift  # each row weighs 2**shift units

cdef struct Cells:
    int count
    int* start  # the words of cell c and label k are start[2 c + k] up to start[2 c + k + 1]
    Word* words
    uint32_t* weight  # [2 c + k], in units
    int* segment  # each word's 2 c + k
    double* values  # [chosen column][c], with columns `stride` apart
    int stride

cdef struct Layout:
    int lanes, stride, planes, depth
    const Column* last  # lane k holds the column k places before this one
    int* vector_planes  # the planes in use in each vector of lanes
    double unit[2]
    bint exact  # no weight was rounded
    bint plain  # every word has shift 0, and both labels have the same unit


cdef inline const Column* lane_column(const Layout* layout, int lane) noexcept nogil:
    return layout.last - lane


cdef inline const Word* first_word(const Cells* cells, int segment) noexcept nogil:
    return cells.words + cells.start[segment]


cdef int allocate_cells(Worker* w, size_t count, int columns, Cells* cells) except -1 nogil:
    cells.stride = padded(count + 1)
    cells.weight = <uint32_t*> take_ints(w, 2 * cells.stride)
    cells.values = take_doubles(w, cells.stride * <size_t> columns)
    return 0


cdef int allocate_words(Worker* w, size_t size, Cells* cells) except -1 nogil:
    cells.start, cells.segment = take_ints(w, 2 * cells.count + 1), take_ints(w, size + 1)
    cells.words = <Word*> take(w, (size + 1) * sizeof(Word))
    return 0


cdef int top_shift(const Node* node, const uint32_t* units, double segments) noexcept nogil:
    """Rows heavier than 2**shift are repeated. The best shift weighs repeats against half-empty words."""
    cdef double slots, best = INFINITY
    cdef uint64_t count
    cdef int shift, which = 0
    cdef Py_ssize_t i
    for shift in range(31):
        count = 0
        for i in range(2 * node.rows):
            count += (units[i] >> shift) + count_bits(units[i] & ((1u << shift) - 1))
        slots = (count + 16 * segments * (shift + 1)) * (1.2 if shift else 1)
        if slots < best:
            best, which = slots, shift
        elif shift > 1:
            break
    return which


cdef uint32_t* weigh_in_units(Worker* w, const Node* node, Layout* layout) except NULL nogil:
    cdef uint32_t* units = <uint32_t*> take_ints(w, 2 * node.rows)
    cdef Py_ssize_t i
    layout.exact = w.unit[0] > 0
    for i in range(2):
        layout.unit[i] = w.unit[i] if layout.exact else max(1.0 / (512.0 * node.rows), 1e-9)
    cdef double nudge = 0.5 if layout.exact else 0, per_neg = 1 / layout.unit[0], per_pos = 1 / layout.unit[1]
    for i in range(node.rows):
        units[2 * i] = <int> (node.neg[i] * per_neg + nudge)
        units[2 * i + 1] = <int> (node.pos[i] * per_pos + nudge)
    return units


cdef int lay_out(Worker* w, const Node* node, int space, Layout* layout, Cells* cells) except -1 nogil:
    """The node's cells, ready for `space` more features. Its free columns must all have levels."""
    cdef Node chosen = node[0]
    cdef Groups groups = Groups(0, take_ints(w, node.rows))
    cdef int lane, shift, top, j
    cdef Py_ssize_t i, segment, size = 0
    layout.lanes, layout.last = node.count - node.chosen, node.columns + node.count - 1
    layout.stride, layout.depth, layout.planes = rounded_up(layout.lanes, LANES), node.chosen + space, 1
    layout.vector_planes = take_ints(w, layout.stride // LANES)
    for lane in range(layout.lanes):
        j = max(lane_column(layout, lane).levels - 1, layout.vector_planes[lane // LANES] if lane % LANES else 1)
        layout.vector_planes[lane // LANES], layout.planes = j, max(layout.planes, j)
    chosen.count = node.chosen
    group_rows(w, &chosen, INFINITY, &groups)
    cdef uint32_t* units = weigh_in_units(w, node, layout)
    top = top_shift(node, units, min(groups.count * 2.0 ** (space - 1), <double> node.rows))
    layout.plain = top == 0 and layout.unit[0] == layout.unit[1]

    # A counting sort of the rows by cell, label and shift, with each run padded to whole words.
    cdef Py_ssize_t runs = 2 * groups.count * <Py_ssize_t> (top + 1)
    cdef int* slots = <int*> zeros(w, runs * sizeof(int))
    cdef int* cursor = take_ints(w, runs)
    deal_rows(node, groups.of_row, units, top, slots, NULL)
    for i in range(runs):
        cursor[i] = 32 * size
        size += (slots[i] + 31) // 32
    cells.count = groups.count
    allocate_cells(w, groups.count, node.chosen, cells)
    allocate_words(w, size, cells)
    cdef uint32_t* bits = <uint32_t*> take(w, size * layout.planes * layout.stride * sizeof(uint32_t))
    size = 0
    for segment in range(2 * groups.count):
        cells.start[segment], cells.weight[segment] = size, 0
        for shift in range(top + 1):
            j = slots[segment * (top + 1) + shift]
            cells.weight[segment] += <uint32_t> j << shift
            while j > 0:
                cells.words[size] = Word(bits + size * layout.planes * layout.stride, low_bits(j), shift)
                cells.segment[size], size, j = segment, size + 1, j - 32
    cells.start[2 * groups.count] = size
    cdef Mark mark = w.top
    cdef int* row_of = <int*> zeros(w, 32 * size * sizeof(int))
    deal_rows(node, groups.of_row, units, top, cursor, row_of)
    transpose(w, node, layout, row_of, size, bits)
    note_values(w, &chosen, &groups, cells)
    w.top = mark
    return spend(w, 300 + 6 * node.rows)


cdef inline uint32_t low_bits(int count) noexcept nogil:
    return <uint32_t> ((<uint64_t> 1 << min(count, 32)) - 1)


cdef inline void deal_rows(
    const Node* node, const int* cell_of, const uint32_t* units, int top, int* cursor, int* row_of
) noexcept nogil:
    """Advance each run's cursor by the slots that its rows take, and note them unless `row_of` is NULL."""
    cdef Py_ssize_t i
    cdef uint32_t weight, low
    cdef int* run
    cdef int slot
    for i in range(2 * node.rows):
        weight, run = units[i], cursor + (2 * cell_of[i >> 1] + (i & 1)) * <Py_ssize_t> (top + 1)
        low = weight & ((1u << top) - 1)
        while low:
            if row_of != NULL:
                row_of[run[lowest_bit(low)]] = i >> 1
            run[lowest_bit(low)] += 1
            low &= low - 1
        if row_of != NULL:
            for slot in range(run[top], run[top] + <int> (weight >> top)):
                row_of[slot] = i >> 1
        run[top] += weight >> top


cdef int transpose(
    Worker* w, const Node* node, const Layout* layout, const int* row_of, Py_ssize_t size, uint32_t* bits
) except -1 nogil:
    """Fill the words' bits, one vector of lanes and one plane at a time."""
    cdef uint16_t* lanes_of = <uint16_t*> take(w, (node.rows + BLOCK) * sizeof(uint16_t))
    cdef int vector, plane, k
    cdef Py_ssize_t i
    cdef words word
    for vector in range(layout.stride // LANES):
        for plane in range(layout.planes):
            mark_level(node, layout, vector * LANES, plane + 1, lanes_of)
            for i in range(size):
                word = word_splat(0)
                for k in range(32):
                    word = mark_lanes(word, lanes_of[row_of[32 * i + k]], word_splat(1u << k))
                (<words*> (bits + (i * layout.planes + plane) * layout.stride))[vector] = word
            spend(w, 12 * size + node.rows)
    return 0


cdef void mark_level(const Node* node, const Layout* layout, int first, int level, uint16_t* out) noexcept nogil:
    """For each row, a bit for each lane from `first` on whose feature is at the level."""
    cdef doubles sums[BLOCK_VECTORS]
    cdef Column column
    cdef const uint8_t* codes
    cdef Py_ssize_t block, start, vectors, i
    cdef int lane
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        memset(sums, 0, vectors * sizeof(doubles))
        for lane in range(min(<int> LANES, layout.lanes - first)):
            column = lane_column(layout, first + lane)[0]
            if column.kind == BITS and level == 1:
                column.base, column.top = 0, 1
                add_column(&column, 1 << lane, start, vectors, sums, False)
            elif column.kind == BYTES:
                codes = <const uint8_t*> column.data + start
                for i in range(vectors * WIDTH):
                    (<double*> sums)[i] += <int> (codes[i] == level) << lane
        for i in range(vectors * WIDTH):
            out[start + i] = <int> (<double*> sums)[i]


cdef int note_values(Worker* w, const Node* chosen, const Groups* groups, Cells* cells) except -1 nogil:
    cdef const int* first = first_rows(w, groups)
    cdef Column column
    cdef int j
    for j in range(1, chosen.count):
        column = chosen.columns[j]
        gather_rows(w, &column, first, groups.count)
        memcpy(cells.values + j * cells.stride, column.data, padded(groups.count) * sizeof(double))
    return 0


cdef inline uint32_t rows_at(const Layout* layout, const Word* word, int lane, int level, int levels) noexcept nogil:
    """The word's rows that are at one of the lane's levels."""
    cdef uint32_t others = 0
    cdef int plane
    if level:
        return word.mask & word.bits[(level - 1) * layout.stride + lane]
    for plane in range(levels - 1):
        others |= word.bits[plane * layout.stride + lane]
    return word.mask & ~others


cdef int* split_weights(
    Worker* w, const Layout* layout, const Cells* cells, int lane, int place, Cells* out
) except NULL nogil:
    """Split each cell by a lane's feature, which becomes chosen column `place`. The parts get no words.

    Return the number of each level's part of each cell. The loops are flat, since cells are many and short.
    """
    cdef const Column* column = lane_column(layout, lane)
    cdef int levels = column.levels, before = cells.count, count = 0, cell, level, i, j
    cdef uint32_t* weights = <uint32_t*> zeros(w, 2 * levels * <size_t> before * sizeof(uint32_t))
    cdef int* number = take_ints(w, 2 * levels * <size_t> before + WIDTH)
    cdef int* parent = number + levels * before
    cdef uint32_t* weight
    cdef const Word* word
    memcpy(weights, cells.weight, 2 * before * sizeof(uint32_t))
    for level in range(1, levels):
        weight = weights + 2 * level * before
        for i in range(cells.start[2 * before]):
            word = &cells.words[i]
            weight[cells.segment[i]] += <uint32_t> count_bits(rows_at(layout, word, lane, level, levels)) << word.shift
        for i in range(2 * before):
            weights[i] -= weight[i]
    allocate_cells(w, levels * <size_t> before, place + 1, out)
    for level in range(levels):
        for cell in range(before):
            weight = weights + 2 * (level * before + cell)
            out.weight[2 * count], out.weight[2 * count + 1] = weight[0], weight[1]
            out.values[place * out.stride + count] = value_of(column, level)
            number[level * before + cell], parent[count] = count, cell
            count += (weight[0] | weight[1]) != 0
    for i in range(count, padded(count)):
        parent[i] = out.values[place * out.stride + i] = 0
    for j in range(1, place):
        for i in range(padded(count)):
            out.values[j * out.stride + i] = cells.values[j * cells.stride + parent[i]]
    out.count = count
    spend(w, 30 + (levels - 1) * cells.start[2 * before] + 3 * levels * before + 0.3 * place * count)
    return number


cdef int split(Worker* w, const Layout* layout, const Cells* cells, int lane, int place, Cells* out) except -1 nogil:
    """The parts, with their words. Only the masks change."""
    cdef const int* number = split_weights(w, layout, cells, lane, place, out)
    cdef int levels = lane_column(layout, lane).levels, before = cells.start[2 * cells.count], size = 0, level, i
    cdef const Word* word
    cdef uint32_t mask
    allocate_words(w, levels * <size_t> before, out)
    for level in range(levels):
        for i in range(before):
            word = &cells.words[i]
            mask = rows_at(layout, word, lane, level, levels)
            out.words[size] = Word(word.bits, mask, word.shift)
            out.segment[size] = 2 * number[level * cells.count + (cells.segment[i] >> 1)] + (cells.segment[i] & 1)
            size += mask != 0
    for i in range(2 * out.count + 1):
        out.start[i] = size
    for i in range(size - 1, -1, -1):
        out.start[out.segment[i]] = i
    for i in range(2 * out.count - 1, -1, -1):
        out.start[i] = min(out.start[i], out.start[i + 1])
    return spend(w, 20 + 1.2 * levels * before + 2 * out.count)


cdef inline void find_moves(uint32_t mask, uint32_t* moves) noexcept nogil:
    """The bits to move down by 1, 2, 4, 8 and 16 places, in turn, to close the gaps in a mask.

    A bit moves by the number of gaps below it; step k takes those for which that number has bit k set.
    """
    cdef uint32_t gaps = ~mask << 1, odd
    cdef int step, k
    for step in range(5):
        odd = gaps
        for k in range(5):
            odd ^= odd << (1 << k)
        moves[step] = odd & mask
        mask = (mask ^ moves[step]) | (moves[step] >> (1 << step))
        gaps &= ~odd


cdef int repack(Worker* w, const Layout* layout, int lanes, Cells* cells) except -1 nogil:
    """Move each cell's rows into full words, for the first `lanes` lanes, if that saves enough words."""
    cdef int size = cells.start[2 * cells.count], vectors = (lanes + LANES - 1) // LANES, rows = 0
    cdef int step = layout.planes * layout.stride, count = 0, filled, segment, i, k, plane, vector, last
    cdef uint32_t moves[5]
    cdef Word word
    cdef words bits, moving
    cdef words* target
    for i in range(size):
        rows += count_bits(cells.words[i].mask)
    if size < 1.4 * (rows // 32 + cells.count) + 4:
        return 0
    cdef uint32_t* packed = <uint32_t*> take(w, (size + 1) * <size_t> step * sizeof(uint32_t))
    for segment in range(2 * cells.count):
        i, last, filled = cells.start[segment], cells.start[segment + 1], 32
        cells.start[segment] = count
        for i in range(i, last):
            word = cells.words[i]
            if filled == 32 or cells.words[count - 1].shift != word.shift:
                cells.words[count] = Word(packed + count * <size_t> step, 0, word.shift)
                cells.segment[count], count, filled = segment, count + 1, 0
            find_moves(word.mask, moves)
            for plane in range(layout.planes):
                target = <words*> (packed + (count - 1) * <size_t> step + plane * layout.stride)
                for vector in range(vectors):
                    bits = (<const words*> (word.bits + plane * layout.stride))[vector] & word.mask
                    for k in range(5):
                        moving = bits & moves[k]
                        bits = (bits ^ moving) | (moving >> (1 << k))
                    if filled:
                        target[vector] |= bits << filled
                        target[vector + step // LANES] = bits >> (32 - filled)
                    else:
                        target[vector] = bits
            filled += count_bits(word.mask)
            cells.words[count - 1].mask = low_bits(filled)
            if filled > 32:
                cells.words[count] = Word(packed + count * <size_t> step, low_bits(filled - 32), word.shift)
                cells.segment[count], count, filled = segment, count + 1, filled - 32
    cells.start[2 * cells.count] = count
    return spend(w, size * (10 + 2 * vectors * layout.planes))


cdef int cells_as_rows(Worker* w, const Layout* layout, const Cells* cells, Node* node) except -1 nogil:
    """Make the cells the rows of a node that holds just the chosen columns."""
    cdef double* neg = take_rows(w, 2, cells.count)
    cdef double* pos = neg + padded(cells.count)
    cdef int cell, j
    for cell in range(cells.count):
        neg[cell] = <int> cells.weight[2 * cell] * layout.unit[0]
        pos[cell] = <int> cells.weight[2 * cell + 1] * layout.unit[1]
    node.rows, node.neg, node.pos = cells.count, neg, pos
    for j in range(1, node.count):
        node.columns[j].kind, node.columns[j].levels = REALS, 0
        node.columns[j].data = cells.values + j * cells.stride
    return spend(w, 30 + 0.5 * cells.count)
