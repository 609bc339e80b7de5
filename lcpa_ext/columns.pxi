# Reading a block of rows from a column, whatever way it is stored. Blocks start at a multiple of BLOCK.

cdef inline const uint8_t* bits_from(const Column* column, Py_ssize_t start) noexcept nogil:
    return <const uint8_t*> column.data + start // 8


cdef inline int code_at(const Column* column, Py_ssize_t row) noexcept nogil:
    """The level of a row in a column that has levels."""
    cdef const uint8_t* data = <const uint8_t*> column.data
    if column.kind == BITS:
        return (data[row >> 3] >> (row & 7)) & 1
    return data[row] if column.kind == BYTES else 0


cdef inline double value_of(const Column* column, int code) noexcept nogil:
    return column.top if code == column.levels - 1 else column.base + column.step * code


cdef void scatter(const Column* column, Py_ssize_t start, Py_ssize_t rows, double* out) noexcept nogil:
    cdef int low = 0, high = column.stored, middle
    while low < high:
        middle = low + (high - low) // 2
        if column.places[middle] < start:
            low = middle + 1
        else:
            high = middle
    memset(out, 0, rows * sizeof(double))
    while low < column.stored and column.places[low] < start + rows:
        out[column.places[low] - start] = (<const double*> column.data)[low]
        low += 1


cdef int gather_rows(Worker* w, Column* column, const int* rows, int count) except -1 nogil:
    """Replace the column by one of doubles that holds just these rows, which are in rising order."""
    cdef double* values = <double*> zeros(w, vectors_in(count) * sizeof(doubles))
    cdef int k, at = 0
    for k in range(count):
        if column.kind == REALS:
            values[k] = (<const double*> column.data)[rows[k]]
        elif column.kind == SPARSE:
            while at < column.stored and column.places[at] < rows[k]:
                at += 1
            if at < column.stored and column.places[at] == rows[k]:
                values[k] = (<const double*> column.data)[at]
        else:
            values[k] = value_of(column, code_at(column, rows[k]))
    column.kind, column.levels, column.data = REALS, 0, values
    return 0


cdef inline const doubles* read(
    const Column* column, Py_ssize_t start, Py_ssize_t vectors, doubles* buffer
) noexcept nogil:
    """The block's values: in place if they are stored as doubles, else in `buffer`."""
    cdef Py_ssize_t i
    cdef doubles base = splat(column.base), top = splat(column.top), step = splat(column.step)
    cdef const uint8_t* codes
    if column.kind == REALS:
        return <const doubles*> (<const double*> column.data + start)
    if column.kind == BITS:
        codes = bits_from(column, start)
        for i in range(vectors):
            buffer[i] = by_bits(codes, i, base, top)
    elif column.kind == BYTES:
        codes = <const uint8_t*> column.data + start
        for i in range(vectors):
            buffer[i] = base + step * from_bytes(codes + i * WIDTH)
    elif column.kind == CONSTANT:
        for i in range(vectors):
            buffer[i] = base
    else:
        scatter(column, start, vectors * WIDTH, <double*> buffer)
    return buffer


cdef inline const floats* as_floats(const doubles* values, Py_ssize_t vectors, floats* out) noexcept nogil:
    """`out` may be the memory of `values`."""
    cdef Py_ssize_t i
    for i in range(vectors // 2):
        out[i] = joined(values[2 * i], values[2 * i + 1])
    if vectors & 1:
        out[vectors // 2] = joined(values[vectors - 1], splat(0.0))
    return out


cdef inline const floats* read_floats(
    const Column* column, Py_ssize_t start, Py_ssize_t vectors, doubles* buffer
) noexcept nogil:
    """The rows of `vectors` vectors of doubles, in half as many of floats."""
    cdef floats base = float_splat(column.base), top = float_splat(column.top)
    cdef const uint8_t* bits = bits_from(column, start)
    cdef Py_ssize_t i
    if column.kind != BITS:
        return as_floats(read(column, start, vectors, buffer), vectors, <floats*> buffer)
    for i in range((vectors + 1) // 2):
        (<floats*> buffer)[i] = floats_by_bits(bits, i, base, top)
    return <floats*> buffer


cdef inline void add_column(
    const Column* column, double weight, Py_ssize_t start, Py_ssize_t vectors, doubles* sums, doubles* buffer
) noexcept nogil:
    """sums += weight * column"""
    cdef Py_ssize_t i
    cdef const uint8_t* bits
    cdef const doubles* values
    cdef doubles zero = splat(weight * column.base), one = splat(weight * column.top)
    if column.kind == BITS:
        bits = bits_from(column, start)
        for i in range(vectors):
            sums[i] += by_bits(bits, i, zero, one)
    else:
        values = read(column, start, vectors, buffer)
        for i in range(vectors):
            sums[i] += weight * values[i]


cdef inline void combine(
    const Node* node, const double* weights, Py_ssize_t start, Py_ssize_t vectors,
    doubles* sums, doubles* buffer,
) noexcept nogil:
    """sums = the node's columns times `weights`"""
    cdef Py_ssize_t i
    cdef int j
    for i in range(vectors):
        sums[i] = splat(weights[0])
    for j in range(1, node.count):
        if weights[j] != 0:
            add_column(&node.columns[j], weights[j], start, vectors, sums, buffer)


cdef inline double dot_column(
    const Column* column, Py_ssize_t start, Py_ssize_t vectors, const doubles* other, doubles* buffer
) noexcept nogil:
    """Four running sums hide the latency of each addition."""
    cdef Py_ssize_t i, fours = vectors // 4
    cdef doubles a = splat(0.0), b = splat(0.0), c = splat(0.0), d = splat(0.0)
    cdef doubles base = splat(column.base), top = splat(column.top)
    cdef const uint8_t* bits
    cdef const doubles* values
    if column.kind == BITS:
        bits = bits_from(column, start)
        for i in range(fours):
            a += by_bits(bits, 4 * i, base, top) * other[4 * i]
            b += by_bits(bits, 4 * i + 1, base, top) * other[4 * i + 1]
            c += by_bits(bits, 4 * i + 2, base, top) * other[4 * i + 2]
            d += by_bits(bits, 4 * i + 3, base, top) * other[4 * i + 3]
        for i in range(4 * fours, vectors):
            a += by_bits(bits, i, base, top) * other[i]
    else:
        values = read(column, start, vectors, buffer)
        for i in range(fours):
            a += values[4 * i] * other[4 * i]
            b += values[4 * i + 1] * other[4 * i + 1]
            c += values[4 * i + 2] * other[4 * i + 2]
            d += values[4 * i + 3] * other[4 * i + 3]
        for i in range(4 * fours, vectors):
            a += values[i] * other[i]
    return total((a + b) + (c + d))


cdef inline Py_ssize_t block_vectors(const Node* node, Py_ssize_t start) noexcept nogil:
    return vectors_in(min(node.rows - start, <Py_ssize_t> BLOCK))


cdef inline Py_ssize_t blocks_in(const Node* node) noexcept nogil:
    return (node.rows + BLOCK - 1) // BLOCK


cdef bint all_whole(const Node* node) noexcept nogil:
    cdef int j
    for j in range(node.count):
        if not node.columns[j].whole:
            return False
    return True


cdef int most_levels(const Node* node) noexcept nogil:
    """The most levels that a column of the node has; 0 if some column has none."""
    cdef int j, most = 0
    for j in range(node.count):
        if node.columns[j].levels == 0:
            return 0
        most = max(most, node.columns[j].levels)
    return most
