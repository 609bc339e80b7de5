# Laying a node's rows out as the words and cells of cells.pxi.

cdef inline bint has_few_levels(const Column* column) noexcept nogil:
    return 0 < column.levels <= MOST_LEVELS


cdef bint can_lay_out(const Node* node, int room) noexcept nogil:
    """The arrays on bits have a place for each of MOST_LEVELS levels, and for `room` more features. The
    bounds on bits give all rows of a cell one risk, which an offset does not."""
    cdef int j
    for j in range(1, node.count):
        if node.columns[j].levels == 0 or (j >= node.chosen and not has_few_levels(&node.columns[j])):
            return False
    return room > 0 and node.chosen < node.count and node.offsets == NULL


cdef int lay_out(Workspace* w, const Node* node, int room, BitTable* table, CellWords* cells) except -1 nogil:
    """The node's cells, ready for `room` more features. It must pass `can_lay_out`."""
    cdef Node chosen = node[0]
    cdef RowGroups groups = RowGroups(0, take_ints(w, node.rows))
    cdef int lane, kind, j
    cdef uint32_t weight
    cdef Py_ssize_t i, segment, size = 0
    table.lanes, table.last = node.count - node.chosen, node.columns + node.count - 1
    table.stride, table.depth, table.layers = rounded_up(table.lanes, LANES), node.chosen + room, 1
    table.vector_layers = take_ints(w, table.stride // LANES)
    for lane in range(table.lanes):
        j = table.vector_layers[lane // LANES] if lane % LANES else 1
        j = max(j, lane_column(table, lane).levels - 1)
        table.vector_layers[lane // LANES], table.layers = j, max(table.layers, j)
    chosen.count = node.chosen
    group_rows(w, &chosen, INFINITY, &groups)
    set_units(node, table)
    cdef Entries entries = Entries(<Entry*> take(w, (2 * node.rows + 1) * sizeof(Entry)), 0)
    weigh_rows(node, table, groups.of_row, &entries)
    cdef double segments = min(groups.count * 2.0 ** (room - 1), <double> node.rows)
    cdef Digits digits = Digits(1, top_shift(entries, segments)) if table.exact else wide_digits(
        entries, segments
    )
    cdef int kinds = kinds_of_word(digits)
    table.heavy = 0 if table.exact else LEAST_HEAVY_UNITS
    table.plain = kinds == 1 and table.unit[0] == table.unit[1]

    # A counting sort of the rows by cell, label and kind of word, with each run padded to whole words.
    cdef Py_ssize_t runs = 2 * groups.count * <Py_ssize_t> kinds
    cdef int* slots = <int*> zeros(w, runs * sizeof(int))
    cdef int* cursor = take_ints(w, runs)
    deal_rows(w, entries, digits, slots, NULL)
    for i in range(runs):
        cursor[i] = 32 * size
        size += (slots[i] + 31) // 32
    cells.count = groups.count
    allocate_cells(w, groups.count, node.chosen, cells)
    allocate_words(w, size, cells)
    cdef uint32_t* bits = <uint32_t*> take(w, size * table.layers * table.stride * sizeof(uint32_t))
    size = 0
    for segment in range(2 * groups.count):
        cells.start[segment], cells.weight[segment] = size, 0
        for kind in range(kinds):
            j, weight = slots[segment * kinds + kind], weight_of_kind(digits, kind)
            cells.weight[segment] += j * weight
            while j > 0:
                cells.words[size] = Word(bits + size * table.layers * table.stride, low_bits(j), weight)
                cells.segment[size], size, j = segment, size + 1, j - 32
    cells.start[2 * groups.count] = size
    cdef Mark mark = w.memory.top
    cdef int* row_of = <int*> zeros(w, (32 * size + 1) * sizeof(int)) + 1
    deal_rows(w, entries, digits, cursor, row_of)
    transpose(w, node, table, row_of, size, bits)
    note_values(w, &chosen, &groups, cells)
    w.memory.top = mark
    return spend(w, 300 + 3 * node.rows + 50 * size)


cdef inline int deal_rows(
    Workspace* w, Entries entries, Digits digits, int* cursor, int* row_of
) except -1 nogil:
    """Advance each run's cursor by the slots that its rows take, and note them unless `row_of` is NULL.

    Each place takes one pass, over the entries that reach it. A digit of 0 is noted at row_of[-1], which
    saves a branch that could not be predicted.
    """
    cdef Mark mark = w.memory.top
    cdef Entry* kept = <Entry*> take(w, (entries.count + 1 if digits.places else 0) * sizeof(Entry))
    cdef Py_ssize_t kinds = kinds_of_word(digits), count, i
    cdef int values = (1 << digits.width) - 1, place, digit, slot
    cdef Entry entry
    cdef int* run
    for place in range(digits.places):
        count = 0
        for i in range(entries.count):
            entry = entries.all[i]
            digit, entry.units = entry.units & values, entry.units >> digits.width
            run = cursor + entry.segment * kinds + place * values + digit - (digit != 0)
            slot, kept[count], count = run[0], entry, count + (entry.units != 0)
            run[0] = slot + (digit != 0)
            if row_of != NULL:
                row_of[slot | -(<int> (digit == 0))] = entry.row
        entries = Entries(kept, count)
    for i in range(entries.count):
        entry = entries.all[i]
        run = cursor + (entry.segment + 1) * kinds - 1
        if row_of != NULL:
            for slot in range(run[0], run[0] + <int> entry.units):
                row_of[slot] = entry.row
        run[0] += entry.units
    w.memory.top = mark
    return 0


cdef int transpose(
    Workspace* w, const Node* node, const BitTable* table, const int* row_of, Py_ssize_t size, uint32_t* bits
) except -1 nogil:
    """Fill the words' bits, for 32 places in [layer][lane] and LANES words at a time."""
    cdef uint32_t* marks = <uint32_t*> take_ints(w, node.rows)
    cdef uint32_t squares[32][LANES]
    cdef int places = table.layers * table.stride, part, count, word, k
    cdef Py_ssize_t group
    cdef const int* rows
    cdef uint32_t* out
    memset(squares, 0, sizeof(squares))
    for part in range((places + 31) // 32):
        mark_places(node, table, 32 * part, marks)
        for group in range((size + LANES - 1) // LANES):
            count = min(size - group * LANES, <Py_ssize_t> LANES)
            for word in range(count):
                rows = row_of + 32 * (group * LANES + word)
                for k in range(32):
                    squares[k][word] = marks[rows[k]]
            transpose_squares(<words*> squares)
            for word in range(count):
                out = bits + (group * LANES + word) * places + 32 * part
                for k in range(min(places - 32 * part, 32)):
                    out[k] = squares[k][word]
        spend(w, 25 * size + node.rows)
    return 0


cdef inline void swap_corners(words* rows, int side, uint32_t mask) noexcept nogil:
    cdef words moved
    cdef int k, at
    for k in range(16):
        at = k + (k & -side)
        moved = ((rows[at] >> side) ^ rows[at + side]) & mask
        rows[at], rows[at + side] = rows[at] ^ (moved << side), rows[at + side] ^ moved


cdef inline void transpose_squares(words* rows) noexcept nogil:
    """In each lane, bit j of row k changes places with bit k of row j, by swapping ever smaller corners."""
    swap_corners(rows, 16, 0x0000FFFF)
    swap_corners(rows, 8, 0x00FF00FF)
    swap_corners(rows, 4, 0x0F0F0F0F)
    swap_corners(rows, 2, 0x33333333)
    swap_corners(rows, 1, 0x55555555)


cdef void mark_places(const Node* node, const BitTable* table, int first, uint32_t* out) noexcept nogil:
    """For each row, a bit for each of 32 places from `first` on, set if its lane is at its layer's level."""
    cdef uint8_t marks[4][BLOCK]
    cdef const Column* column
    cdef const uint8_t* data
    cdef words* marked
    cdef Py_ssize_t block, start, vectors, i
    cdef int k, lane, level
    for block in range(blocks_in(node)):
        start, lane, level = block * BLOCK, first % table.stride, first // table.stride + 1
        vectors = (block_rows(node, start) + VECTOR_BYTES - 1) // VECTOR_BYTES
        memset(marks, 0, sizeof(marks))
        for k in range(32):
            if lane < table.lanes and level < lane_column(table, lane).levels:
                column, marked = lane_column(table, lane), <words*> marks[k >> 3]
                data = <const uint8_t*> column.data
                if column.kind == BITS:
                    for i in range(vectors):
                        marked[i] |= bytes_by_bits(data + start // 8, i, 1 << (k & 7))
                else:
                    for i in range(vectors):
                        marked[i] |= bytes_by_value((<const words*> (data + start))[i], level, 1 << (k & 7))
            lane += 1
            if lane == table.stride:
                lane, level = 0, level + 1
        for i in range(block_rows(node, start)):
            out[start + i] = marks[0][i] | marks[1][i] << 8 | marks[2][i] << 16 | <uint32_t> marks[3][i] << 24


cdef int note_values(
    Workspace* w, const Node* chosen, const RowGroups* groups, CellWords* cells
) except -1 nogil:
    cdef const int* first = first_rows(w, groups)
    cdef Column column
    cdef int j
    for j in range(1, chosen.count):
        column = chosen.columns[j]
        gather_rows(w, &column, first, groups.count)
        memcpy(cells.values + j * cells.stride, column.data, padded(groups.count) * sizeof(double))
    return 0
