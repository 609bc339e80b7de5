# The products of a node's columns under weights, X' W X.

ctypedef fused vector:
    doubles
    floats


cdef enum:
    TILE_ROWS = REGISTERS // 8  # a tile's sums take half of the registers


cdef inline void add_tile(
    const vector* left, Py_ssize_t length, const vector** right, double* out, int stride
) noexcept nogil:
    """Add the dot products of TILE_ROWS consecutive rows of `left` with four columns."""
    cdef vector sums[4 * TILE_ROWS]
    cdef vector x
    cdef Py_ssize_t i
    cdef int a, b
    for a in range(TILE_ROWS):
        for b in range(4):
            sums[4 * a + b] = left[a * length] * right[b][0]
    for i in range(1, length):
        for b in range(4):
            x = right[b][i]
            for a in range(TILE_ROWS):
                sums[4 * a + b] += left[a * length + i] * x
    for a in range(TILE_ROWS):
        if vector is doubles:
            add_totals(out + a * stride, sums[4 * a], sums[4 * a + 1], sums[4 * a + 2], sums[4 * a + 3])
        else:
            add_totals(
                out + a * stride,
                folded(sums[4 * a]), folded(sums[4 * a + 1]),
                folded(sums[4 * a + 2]), folded(sums[4 * a + 3]),
            )


cdef inline double dense_products_work(Py_ssize_t rows, int count, int full) noexcept nogil:
    cdef double products = (full + 2.0) * (count - 0.5 * full + 2)
    return 100 + (vectors_in(rows) + 3) * (0.17 * products + 0.8 * count + 0.3 * full)


cdef inline bint add_sparse_tile(
    const Node* node, int full, int tile, Py_ssize_t start, Py_ssize_t length, const doubles* left,
    double* out, int stride,
) noexcept nogil:
    """Return False, and add nothing, unless all four columns are sparse."""
    cdef const double* row
    cdef int end = min(4 * tile + 4, node.count), i, j
    for j in range(4 * tile, end):
        if node.columns[j].kind != SPARSE:
            return False
    for j in range(4 * tile, end):
        for i in range(full if has_stored(&node.columns[j], start) else 0):
            row = <const double*> (left + i * length)
            out[i * stride + j] += sparse_dot(&node.columns[j], start, row)
    return True


cdef inline void add_block(
    const Node* node, int full, Py_ssize_t start, const vector* weights, vector* left, double* out, int stride
) noexcept nogil:
    """Add a block's share of the first `full` rows, on and above the diagonal."""
    cdef doubles buffers[4][BLOCK_VECTORS]
    cdef const vector* right[4]
    cdef Py_ssize_t vectors = block_vectors(node, start), i
    cdef Py_ssize_t length = vectors if vector is doubles else (vectors + 1) // 2
    cdef int height = rounded_up(full, TILE_ROWS), j, k, tile
    memset(left + full * length, 0, (height - full) * length * sizeof(vector))
    for tile in range(stride // 4):
        if vector is doubles:
            if 4 * tile >= full and add_sparse_tile(node, full, tile, start, length, left, out, stride):
                continue
        for k in range(4):
            j = 4 * tile + k
            if j >= node.count:
                right[k] = right[0]
            elif vector is doubles:
                right[k] = read(&node.columns[j], start, vectors, buffers[k])
            else:
                right[k] = read_floats(&node.columns[j], start, vectors, buffers[k])
            for i in range(length if j < full else 0):
                left[j * length + i] = right[k][i] * weights[i]
        for k in range(min(height, 4 * tile + 4) // TILE_ROWS):
            j = k * TILE_ROWS
            add_tile(left + j * length, length, right, out + j * stride + 4 * tile, stride)


cdef void add_squares(
    const Node* node, const double* weights, Py_ssize_t start, double* diagonal
) noexcept nogil:
    """Add a block's share of the diagonal, for the columns that have more than two values."""
    cdef doubles buffer[BLOCK_VECTORS]
    cdef doubles weighted[BLOCK_VECTORS]
    cdef const doubles* values
    cdef Py_ssize_t vectors = block_vectors(node, start), i
    cdef int j
    for j in range(node.count):
        if node.columns[j].kind == SPARSE:
            diagonal[j] += sparse_squares(&node.columns[j], start, weights)
        elif node.columns[j].kind != BITS:
            values = read(&node.columns[j], start, vectors, buffer)
            for i in range(vectors):
                weighted[i] = values[i] * (<const doubles*> (weights + start))[i]
            diagonal[j] += dot_column(&node.columns[j], start, vectors, weighted, sum_of(weighted, vectors))


cdef int dense_products(
    Workspace* w, const Node* node, const double* weights, int full, bint in_floats, double* out, int stride,
    double* diagonal,
) except -1 nogil:
    cdef doubles buffer[BLOCK_VECTORS]
    cdef Mark mark = w.memory.top
    cdef int height = rounded_up(full, 4), j, k
    cdef doubles* left = <doubles*> take(w, height * block_vectors(node, 0) * sizeof(doubles))
    cdef const Column* column
    cdef Py_ssize_t block, start, vectors, i
    memset(out, 0, height * <size_t> stride * sizeof(double))
    if diagonal != NULL:
        memset(diagonal, 0, node.count * sizeof(double))
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        if in_floats:
            for i in range(vectors):  # tiny weights would be denormal floats, which are slow
                buffer[i] = larger((<const doubles*> (weights + start))[i], splat(1e-25))
            as_floats(buffer, vectors, <floats*> buffer)
            add_block(node, full, start, <const floats*> buffer, <floats*> left, out, stride)
        else:
            add_block(node, full, start, <const doubles*> (weights + start), left, out, stride)
        if diagonal != NULL:
            add_squares(node, weights, start, diagonal)
        spend(w, dense_products_work(vectors * WIDTH, node.count, full) * (0.6 if in_floats else 1))
    for j in range(full):
        for k in range(j):
            out[j * stride + k] = out[k * stride + j]
        out[j * stride + j] *= 1 + in_floats * 2e-6  # keeps the matrix positive, though floats round
    for j in range(0 if diagonal == NULL else node.count):
        column = &node.columns[j]
        if column.kind == BITS:
            diagonal[j] = (column.bottom + column.top) * out[j] - column.bottom * column.top * out[0]
        diagonal[j] *= 1 + in_floats * 2e-6
    w.meter.counts[<int> FLOAT_HESSIANS] += in_floats
    w.memory.top = mark
    return 0


cdef inline double products_work(const Node* node) noexcept nogil:
    """Of the whole matrix in doubles."""
    cdef uint64_t used = bundles_of(node) if node.count >= 8 else 0
    cdef double dense = dense_products_work(node.rows, node.count, node.count)
    return min(dense, bundle_products_work(node, used, node.count)) if used else dense


cdef inline uint64_t bundles_for_products(const Node* node, int full, bint in_floats) noexcept nogil:
    """The node's bundles, or 0 if its columns are faster."""
    cdef uint64_t used = bundles_of(node) if node.count >= 8 else 0
    cdef double dense = dense_products_work(node.rows, node.count, full) * (0.6 if in_floats else 1)
    # Work counts vectors, and a narrower one takes about as long as a wide one. Histograms use none.
    return used if used and bundle_products_work(node, used, full) < dense * (8.0 / WIDTH) ** 0.3 else 0


cdef int weighted_products(
    Workspace* w, const Node* node, const double* weights, int full, bint in_floats, double* out, int stride,
    double* diagonal,
) except -1 nogil:
    """The first `full` rows, and the whole diagonal unless that is NULL. `in_floats` allows single
    precision."""
    cdef uint64_t used = bundles_for_products(node, full, in_floats)
    if used:
        return bundle_products(w, node, used, weights, full, out, stride, diagonal)
    return dense_products(w, node, weights, full, in_floats, out, stride, diagonal)
