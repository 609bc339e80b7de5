# Reading a block of rows from a column, whatever way it is stored. Blocks start at a multiple of BLOCK.

cdef inline int code_at(const Column* column, Py_ssize_t row) noexcept nogil:
    """The level of a row in a column that has levels."""
    cdef const uint8_t* data = <const uint8_t*> column.data
    if column.kind == BITS:
        return (data[row >> 3] >> (row & 7)) & 1
    return data[row] if column.kind == BYTES else 0


cdef inline double value_of(const Column* column, int code) noexcept nogil:
    return column.top if code == column.levels - 1 else column.bottom + column.step * code


cdef int gather_rows(Workspace* w, Column* column, const int* rows, int count) except -1 nogil:
    """Replace the column by one of doubles that holds just these rows, which are in rising order."""
    cdef double* values = <double*> zeros(w, vectors_in(count) * sizeof(doubles))
    cdef const void* data = column.data
    cdef double bottom = column.bottom, step = column.step
    cdef double ends[2]
    cdef int k, at = 0
    if column.kind == BITS:
        ends[0], ends[1] = bottom, column.top
        for k in range(count):
            values[k] = ends[(<const uint32_t*> data)[rows[k] >> 5] >> (rows[k] & 31) & 1]
    elif column.kind == REALS:
        for k in range(count):
            values[k] = (<const double*> data)[rows[k]]
    elif column.kind == SHORTS:
        for k in range(count):
            values[k] = bottom + step * (<const uint16_t*> data)[rows[k]]
    elif column.kind == SPARSE:
        for k in range(count):
            while at < column.stored and column.places[at] < rows[k]:
                at += 1
            if at < column.stored and column.places[at] == rows[k]:
                values[k] = (<const double*> data)[at]
    else:
        for k in range(count):
            values[k] = value_of(column, code_at(column, rows[k]))
    column.kind, column.levels, column.data, column.by_level = REALS, 0, values, NULL
    return 0


cdef inline doubles vector_at(
    const void* data, Kind kind, Py_ssize_t i, doubles bottom, doubles top
) noexcept nogil:
    """Vector i of a dense column: its codes for BYTES and SHORTS, else its values.

    Callers pass `kind` as a constant, so that each gets a loop of its own.
    """
    if kind == BITS:
        return by_bits(<const uint8_t*> data, i, bottom, top)
    if kind == BYTES:
        return from_bytes(<const uint8_t*> data + i * WIDTH)
    if kind == SHORTS:
        return from_shorts(<const uint16_t*> data + i * WIDTH)
    return (<const doubles*> data)[i]


cdef inline const void* data_from(const Column* column, Kind kind, Py_ssize_t start) noexcept nogil:
    cdef int bits = 1 if kind == BITS else 8 if kind == BYTES else 16 if kind == SHORTS else 64
    return <const char*> column.data + start // 8 * bits


cdef inline void add_dense(
    const Column* column, Kind kind, double weight, Py_ssize_t start, Py_ssize_t vectors,
    doubles* sums, bint fresh,
) noexcept nogil:
    cdef const void* data = data_from(column, kind, start)
    cdef doubles bottom = splat(weight * column.bottom), top = splat(weight * column.top), x
    cdef double step = weight if kind == REALS else weight * column.step
    cdef Py_ssize_t i
    if kind == BITS or (kind != REALS and column.bottom != 0):
        for i in range(vectors):
            x = vector_at(data, kind, i, bottom, top)
            x = x if kind == BITS else bottom + step * x
            sums[i] = x if fresh else sums[i] + x
    else:
        for i in range(vectors):
            x = step * vector_at(data, kind, i, bottom, top)
            sums[i] = x if fresh else sums[i] + x


cdef inline void add_column(
    const Column* column, double weight, Py_ssize_t start, Py_ssize_t vectors, doubles* sums, bint fresh
) noexcept nogil:
    """sums += weight * column, with the sums taken as 0 if `fresh`."""
    cdef Py_ssize_t i
    if column.kind == BITS:
        add_dense(column, BITS, weight, start, vectors, sums, fresh)
    elif column.kind == REALS:
        add_dense(column, REALS, weight, start, vectors, sums, fresh)
    elif column.kind == SHORTS:
        add_dense(column, SHORTS, weight, start, vectors, sums, fresh)
    elif column.kind == BYTES:
        add_dense(column, BYTES, weight, start, vectors, sums, fresh)
    else:
        for i in range(vectors):
            sums[i] = (splat(0.0) if fresh else sums[i]) + weight * column.bottom
        if column.kind == SPARSE:
            scatter(column, weight, start, <double*> sums)


cdef inline const doubles* read(
    const Column* column, Py_ssize_t start, Py_ssize_t vectors, doubles* buffer
) noexcept nogil:
    """The block's values: in place if they are stored as doubles, else in `buffer`."""
    if column.kind == REALS:
        return <const doubles*> data_from(column, REALS, start)
    add_column(column, 1, start, vectors, buffer, True)
    return buffer


cdef inline const floats* as_floats(const doubles* values, Py_ssize_t vectors, floats* out) noexcept nogil:
    """`out` may be the memory of `values`."""
    cdef Py_ssize_t i
    for i in range(vectors // 2):
        out[i] = joined(values[2 * i], values[2 * i + 1])
    if vectors & 1:
        out[vectors // 2] = joined(values[vectors - 1], splat(0.0))
    return out


cdef inline bint is_coded(const Column* column) noexcept nogil:
    return column.kind == BITS or column.kind == BYTES or column.kind == SHORTS


cdef inline void add_floats(
    const Column* column, double weight, Py_ssize_t start, Py_ssize_t length, floats* sums, bint fresh
) noexcept nogil:
    """As `add_column`, for `length` vectors of floats from a coded column. Its `bottom` is left out of the
    sums unless they are `fresh`."""
    cdef floats bottom = float_splat(weight * column.bottom if fresh else 0)
    cdef floats step = float_splat(weight * column.step), top = bottom + step
    cdef const uint8_t* data = <const uint8_t*> column.data
    cdef Py_ssize_t i
    if column.kind == BITS:
        for i in range(length):
            if fresh:
                sums[i] = floats_by_bits(data + start // 8, i, bottom, top)
            else:
                sums[i] += floats_by_bits(data + start // 8, i, float_splat(0), step)
    elif column.kind == BYTES:
        for i in range(length):
            sums[i] = (bottom if fresh else sums[i]) + step * floats_from_bytes(data + start + i * LANES)
    else:
        data += 2 * start
        for i in range(length):
            sums[i] = (bottom if fresh else sums[i]) + step * floats_from_shorts(<uint16_t*> data + i * LANES)


cdef inline const floats* read_floats(
    const Column* column, Py_ssize_t start, Py_ssize_t vectors, doubles* buffer
) noexcept nogil:
    """The rows of `vectors` vectors of doubles, in half as many of floats."""
    if not is_coded(column):
        return as_floats(read(column, start, vectors, buffer), vectors, <floats*> buffer)
    add_floats(column, 1, start, (vectors + 1) // 2, <floats*> buffer, True)
    return <floats*> buffer


cdef inline const words* read_shorts(
    const Column* column, Py_ssize_t start, Py_ssize_t length, words* out
) noexcept nogil:
    """`length` vectors of shorts, from a column with levels whose values are small and whole."""
    cdef uint8_t spread[BLOCK]
    cdef const uint8_t* codes = spread
    cdef int bottom = <int> column.bottom, step = <int> column.step
    cdef Py_ssize_t i
    if column.kind == BYTES:
        codes = <const uint8_t*> column.data + start
    elif column.kind == BITS:
        for i in range((length + 1) // 2):
            (<words*> spread)[i] = bytes_by_bits(<const uint8_t*> column.data + start // 8, i, 1)
    else:
        memset(spread, 0, BLOCK)
    for i in range(length):
        out[i] = shorts_from_bytes(codes + 2 * LANES * i, bottom, step)
    return out


cdef inline Py_ssize_t block_rows(const Node* node, Py_ssize_t start) noexcept nogil:
    return min(node.rows - start, <Py_ssize_t> BLOCK)


cdef inline Py_ssize_t block_vectors(const Node* node, Py_ssize_t start) noexcept nogil:
    return vectors_in(block_rows(node, start))


cdef inline Py_ssize_t blocks_in(const Node* node) noexcept nogil:
    return (node.rows + BLOCK - 1) // BLOCK
