# The gradient and Hessian of an expansion, from its residuals and curvatures.

ctypedef fused vector:
    doubles
    floats


cdef inline void add_tile(
    const vector* left, Py_ssize_t length, const vector** right, double* out, int stride
) noexcept nogil:
    """Add the dot products of four consecutive rows of `left` with four columns. The sums fit registers."""
    cdef vector sums[16]
    cdef vector x
    cdef Py_ssize_t i
    cdef int a, b
    for a in range(4):
        for b in range(4):
            sums[4 * a + b] = left[a * length] * right[b][0]
    for i in range(1, length):
        for a in range(4):
            x = left[a * length + i]
            for b in range(4):
                sums[4 * a + b] += x * right[b][i]
    for a in range(4):
        if vector is doubles:
            add_totals(out + a * stride, sums[4 * a], sums[4 * a + 1], sums[4 * a + 2], sums[4 * a + 3])
        else:
            add_totals(
                out + a * stride,
                folded(sums[4 * a]), folded(sums[4 * a + 1]),
                folded(sums[4 * a + 2]), folded(sums[4 * a + 3]),
            )


cdef inline double hessian_work(Py_ssize_t rows, int count, int full) noexcept nogil:
    cdef double products = (full + 2.0) * (count - 0.5 * full + 2)
    return 100 + (vectors_in(rows) + 3) * (0.17 * products + 0.8 * count + 0.3 * full)


cdef inline bint suits_floats(const Node* node) noexcept nogil:
    return node.count >= 16 and node.rows >= 128 and node.problem.floats_fit


cdef inline bint add_sparse_tile(
    const Node* node, Expansion* e, int full, int tile, Py_ssize_t start, Py_ssize_t length,
    const doubles* left,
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
            e.hessian[i * e.stride + j] += sparse_dot(&node.columns[j], start, row)
    return True


cdef inline void add_block(
    const Node* node, Expansion* e, int full, Py_ssize_t start, const vector* curvature, vector* left
) noexcept nogil:
    """Add a block's share of the Hessian's first rows, on and above the diagonal."""
    cdef doubles buffers[4][BLOCK_VECTORS]
    cdef const vector* right[4]
    cdef Py_ssize_t vectors = block_vectors(node, start), i
    cdef Py_ssize_t length = vectors if vector is doubles else (vectors + 1) // 2
    cdef int height = rounded_up(full, 4), j, k, tile
    memset(left + full * length, 0, (height - full) * length * sizeof(vector))
    for tile in range(e.stride // 4):
        if vector is doubles:
            if 4 * tile >= full and add_sparse_tile(node, e, full, tile, start, length, left):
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
                left[j * length + i] = right[k][i] * curvature[i]
        for k in range(min(height // 4, tile + 1)):
            add_tile(left + 4 * k * length, length, right, e.hessian + 4 * (k * e.stride + tile), e.stride)


cdef void add_squares(
    const Node* node, const Expansion* e, Py_ssize_t start, double* diagonal
) noexcept nogil:
    """Add a block's share of the diagonal, for the columns that have more than two values."""
    cdef doubles buffer[BLOCK_VECTORS]
    cdef doubles weighted[BLOCK_VECTORS]
    cdef const doubles* values
    cdef Py_ssize_t vectors = block_vectors(node, start), i
    cdef int j
    for j in range(node.count):
        if node.columns[j].kind == SPARSE:
            diagonal[j] += sparse_squares(&node.columns[j], start, e.curvature)
        elif node.columns[j].kind != BITS:
            values = read(&node.columns[j], start, vectors, buffer)
            for i in range(vectors):
                weighted[i] = values[i] * (<const doubles*> (e.curvature + start))[i]
            diagonal[j] += dot_column(&node.columns[j], start, vectors, weighted, sum_of(weighted, vectors))


cdef int differentiate(
    Workspace* w, const Node* node, Expansion* e, int full, double* diagonal
) except -1 nogil:
    """Find the gradient, and the Hessian's first `full` rows; its whole diagonal too, unless that is NULL."""
    cdef doubles buffer[BLOCK_VECTORS]
    cdef Mark mark = w.memory.top
    cdef int count = node.count, height = rounded_up(full, 4), j, k
    cdef doubles* left = <doubles*> take(w, height * block_vectors(node, 0) * sizeof(doubles))
    cdef const Column* column
    cdef Py_ssize_t block, start, vectors, i
    memset(e.gradient, 0, (height + 1) * <size_t> e.stride * sizeof(double))  # and the Hessian after it
    if diagonal != NULL:
        memset(diagonal, 0, count * sizeof(double))
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors = block_vectors(node, start)
        add_dots(node, start, vectors, <const doubles*> (e.residual + start), e.gradient)
        if e.in_floats:
            for i in range(vectors):  # tiny curvatures would be denormal floats, which are slow
                buffer[i] = larger((<const doubles*> (e.curvature + start))[i], splat(1e-25))
            add_block(node, e, full, start, as_floats(buffer, vectors, <floats*> buffer), <floats*> left)
        else:
            add_block(node, e, full, start, <const doubles*> (e.curvature + start), left)
        if diagonal != NULL:
            add_squares(node, e, start, diagonal)
        spend(w, hessian_work(vectors * WIDTH, count, full) * (0.6 if e.in_floats else 1))
    for j in range(full):
        for k in range(j):
            e.hessian[j * e.stride + k] = e.hessian[k * e.stride + j]
        e.hessian[j * e.stride + j] *= 1 + e.in_floats * 2e-6  # keeps it positive, though floats round
    for j in range(0 if diagonal == NULL else count):
        column = &node.columns[j]
        if column.kind == BITS:
            diagonal[j] = (column.bottom + column.top) * e.hessian[j]
            diagonal[j] -= column.bottom * column.top * e.hessian[0]
        diagonal[j] *= 1 + e.in_floats * 2e-6
    differentiate_priced_rows(node, e, full, diagonal)
    w.memory.top = mark
    return 0


cdef void differentiate_priced_rows(
    const Node* node, Expansion* e, int full, double* diagonal
) noexcept nogil:
    cdef const double* row
    cdef double entry
    cdef int r, i, j
    for r in range(node.problem.priced.count):
        if e.penalty_curvature[r] == 0:
            continue
        row = priced_row(node.problem, r)
        for j in range(node.count):
            entry = row[node.columns[j].feature]
            if entry == 0:
                continue
            e.gradient[j] += e.price[r] * entry
            for i in range(full):
                e.hessian[i * e.stride + j] += e.penalty_curvature[r] * entry * row[node.columns[i].feature]
            if diagonal != NULL:
                diagonal[j] += e.penalty_curvature[r] * entry * entry


cdef int expand(
    Workspace* w, Node* node, int full, double* diagonal, bint in_floats, Expansion* e
) except -1 nogil:
    """A new expansion of the smooth loss around the columns' values."""
    allocate_expansion(w, node, full, e)
    allocate_rows(w, node, e)
    e.in_floats = in_floats and suits_floats(node)
    w.meter.counts[<int> FLOAT_HESSIANS] += e.in_floats
    evaluate(w, node, e)
    return differentiate(w, node, e, full, diagonal)
