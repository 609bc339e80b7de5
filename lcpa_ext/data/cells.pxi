# Rows as bits, grouped into cells: the rows that are equal on the features chosen so far.
#
# A word holds up to 32 rows of one cell, label and weight; a row may be in several, whose weights add up. Its
# bits are stored once for each free feature, side by side, so that one vector counts a word's rows for many
# features at once. Weights are rounded down to whole units, which can only lower a model's loss, so bounds on
# these counts stay valid.

cdef enum:
    MOST_LEVELS = 8  # of a column that is stored in this way

cdef struct Word:
    const uint32_t* bits  # [layer][lane]; layer p marks the rows at level p + 1 of the lane's feature
    uint32_t mask  # the rows that belong to the cell
    uint32_t weight  # of each row, in units

cdef struct CellWords:
    int count
    int* start  # the words of cell c and label k are start[2 c + k] up to start[2 c + k + 1]
    Word* words
    uint32_t* weight  # [2 c + k], in units
    int* segment  # each word's 2 c + k
    double* values  # [chosen column][c], with columns `stride` apart
    int stride

# A lane is one free feature. A layer holds the bits of one level of each.
cdef struct BitTable:
    int lanes, stride, layers, depth
    const Column* last  # lane k holds the column k places before this one
    int* vector_layers  # the layers in use in each vector of lanes
    double unit[2]
    bint exact  # no weight was rounded
    uint32_t heavy  # words of less weight hold only the last digits of real weights; else 0
    bint plain  # every word has weight 1, and both labels have the same unit


cdef inline const Column* lane_column(const BitTable* table, int lane) noexcept nogil:
    return table.last - lane


cdef inline uint32_t low_bits(int count) noexcept nogil:
    return <uint32_t> ((<uint64_t> 1 << min(count, 32)) - 1)


# Up to 31 words in a row, of one cell, label and weight.
cdef struct WordRun:
    int start, count  # `start` is in stored vectors
    uint32_t weight
    int segment


cdef inline bint is_same_run(const CellWords* cells, int i, int j) noexcept nogil:
    return cells.segment[i] == cells.segment[j] and cells.words[i].weight == cells.words[j].weight


cdef inline int list_runs(
    const CellWords* cells, int origin, int first, int end, WordRun* runs
) noexcept nogil:
    """The runs of a range of words, with their starts counted from word `origin`. Return how many."""
    cdef WordRun run = WordRun(0, 0, 0, -1)
    cdef int count = 0, i
    for i in range(first, end):
        if count == 0 or run.count == 31 or not is_same_run(cells, i - 1, i):
            run = WordRun((i - origin) * STORED_VECTORS, 0, cells.words[i].weight, cells.segment[i])
            count += 1
        run.count += 1
        runs[count - 1] = run
    return count


cdef int allocate_cells(Workspace* w, size_t count, int columns, CellWords* cells) except -1 nogil:
    cells.stride = padded(count + 1)
    cells.weight = <uint32_t*> take_ints(w, 2 * cells.stride)
    cells.values = take_doubles(w, cells.stride * <size_t> columns)
    return 0


cdef int allocate_words(Workspace* w, size_t size, CellWords* cells) except -1 nogil:
    cells.start, cells.segment = take_ints(w, 2 * cells.count + 1), take_ints(w, size + 1)
    cells.words = <Word*> take(w, (size + 1) * sizeof(Word))
    return 0


cdef inline uint32_t rows_at(
    const BitTable* table, const Word* word, int lane, int level, int levels
) noexcept nogil:
    """The word's rows that are at one of the lane's levels."""
    cdef uint32_t others = 0
    cdef int layer
    if level:
        return word.mask & word.bits[(level - 1) * table.stride + lane]
    for layer in range(levels - 1):
        others |= word.bits[layer * table.stride + lane]
    return word.mask & ~others


cdef int* split_weights(
    Workspace* w, const BitTable* table, const CellWords* cells, int lane, int place, CellWords* out
) except NULL nogil:
    """Split each cell by a lane's feature, which becomes chosen column `place`. The parts get no words.

    Return the number of each level's part of each cell. The loops are flat, since cells are many and short.
    """
    cdef const Column* column = lane_column(table, lane)
    cdef int levels = column.levels, before = cells.count, count = 0, cell, level, i, j
    cdef uint32_t* weights = <uint32_t*> zeros(w, 2 * levels * <size_t> before * sizeof(uint32_t))
    cdef int* number = take_ints(w, 2 * levels * <size_t> before + WIDTH)
    cdef int* parent = number + levels * before
    cdef uint32_t* weight
    cdef uint32_t rows
    cdef const Word* word
    memcpy(weights, cells.weight, 2 * before * sizeof(uint32_t))
    for level in range(1, levels):
        weight = weights + 2 * level * before
        for i in range(cells.start[2 * before]):
            word = &cells.words[i]
            rows = count_bits(rows_at(table, word, lane, level, levels))
            weight[cells.segment[i]] += rows * word.weight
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


cdef int split(
    Workspace* w, const BitTable* table, const CellWords* cells, int lane, int place, CellWords* out
) except -1 nogil:
    """The parts, with their words. Only the masks change."""
    cdef const int* number = split_weights(w, table, cells, lane, place, out)
    cdef int levels = lane_column(table, lane).levels, before = cells.start[2 * cells.count], size = 0
    cdef int level, segment, i
    cdef const Word* word
    cdef uint32_t mask
    allocate_words(w, levels * <size_t> before, out)
    for level in range(levels):
        for i in range(before):
            word, segment = &cells.words[i], cells.segment[i]
            mask = rows_at(table, word, lane, level, levels)
            out.words[size] = Word(word.bits, mask, word.weight)
            out.segment[size] = 2 * number[level * cells.count + (segment >> 1)] + (segment & 1)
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


cdef int repack(Workspace* w, const BitTable* table, int lanes, CellWords* cells) except -1 nogil:
    """Move each cell's rows into full words, for the first `lanes` lanes, if that saves enough words."""
    cdef int size = cells.start[2 * cells.count], vectors = (lanes + LANES - 1) // LANES, rows = 0
    cdef int step = table.layers * table.stride, count = 0, filled, segment, i, k, layer, vector, last
    cdef uint32_t moves[5]
    cdef Word word
    cdef words bits, moving
    cdef words* target
    for i in range(size):
        rows += count_bits(cells.words[i].mask)
        if i == 0 or not is_same_run(cells, i - 1, i):
            rows += 16  # the last word of a run stays half empty
    if size < 1.4 * (rows // 32) + 4:
        return 0
    w.meter.counts[<int> WORDS_REPACKED] += 1
    cdef uint32_t* packed = <uint32_t*> take(w, (size + 1) * <size_t> step * sizeof(uint32_t))
    for segment in range(2 * cells.count):
        i, last, filled = cells.start[segment], cells.start[segment + 1], 32
        cells.start[segment] = count
        for i in range(i, last):
            word = cells.words[i]
            if filled == 32 or cells.words[count - 1].weight != word.weight:
                cells.words[count] = Word(packed + count * <size_t> step, 0, word.weight)
                cells.segment[count], count, filled = segment, count + 1, 0
            find_moves(word.mask, moves)
            for layer in range(table.layers):
                target = <words*> (packed + (count - 1) * <size_t> step + layer * table.stride)
                for vector in range(vectors):
                    bits = (<const words*> (word.bits + layer * table.stride))[vector] & word.mask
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
                cells.words[count] = Word(packed + count * <size_t> step, low_bits(filled - 32), word.weight)
                cells.segment[count], count, filled = segment, count + 1, filled - 32
    cells.start[2 * cells.count] = count
    return spend(w, size * (10 + 2 * vectors * table.layers))


cdef int cells_as_rows(
    Workspace* w, const BitTable* table, const CellWords* cells, Node* node
) except -1 nogil:
    """Make the cells the rows of a node that holds just the chosen columns."""
    cdef double* neg = take_rows(w, 2, cells.count)
    cdef double* pos = neg + padded(cells.count)
    cdef int cell, j
    for cell in range(cells.count):
        neg[cell] = <int> cells.weight[2 * cell] * table.unit[0]
        pos[cell] = <int> cells.weight[2 * cell + 1] * table.unit[1]
    node.rows, node.neg, node.pos = cells.count, neg, pos
    for j in range(1, node.count):
        node.columns[j].kind, node.columns[j].levels, node.columns[j].by_level = REALS, 0, NULL
        node.columns[j].data = cells.values + j * cells.stride
    return spend(w, 30 + 0.5 * cells.count)
