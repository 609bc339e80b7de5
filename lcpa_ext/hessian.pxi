# The gradient and Hessian of an expansion, from its residuals and curvatures.

cdef inline void add_tile(
    const doubles* left, Py_ssize_t vectors, const doubles** right, double* out, int stride
) noexcept nogil:
    """Add the dot products of four consecutive rows of `left` with four columns. The sums fit registers."""
    cdef doubles sums[16]
    cdef doubles x
    cdef Py_ssize_t i
    cdef int a, b
    for a in range(16):
        sums[a] = splat(0.0)
    for i in range(vectors):
        for a in range(4):
            x = left[a * vectors + i]
            for b in range(4):
                sums[4 * a + b] += x * right[b][i]
    for a in range(4):
        add_totals(out + a * stride, sums[4 * a], sums[4 * a + 1], sums[4 * a + 2], sums[4 * a + 3])


cdef inline double hessian_work(Py_ssize_t rows, int count, int full) noexcept nogil:
    cdef double products = (full + 4.0) * (count - 0.5 * full + 2)
    return 100 + (vectors_in(rows) + 3) * (0.17 * products + 0.5 * (count + full))


cdef int differentiate(Worker* w, const Node* node, Expansion* e, int full, double* diagonal) except -1 nogil:
    """Find the gradient, and the Hessian's first `full` rows; its whole diagonal too, unless that is NULL."""
    cdef doubles buffers[4][BLOCK_VECTORS]
    cdef const doubles* right[4]
    cdef Mark mark = w.top
    cdef int count = node.count, height = rounded_up(full + 1, 4), j, k, tile
    cdef doubles* left = <doubles*> take(w, height * block_vectors(node, 0) * sizeof(doubles))
    cdef const doubles* curvature
    cdef const doubles* values
    cdef doubles squares
    cdef Py_ssize_t block, start, vectors, i
    memset(e.gradient, 0, height * <size_t> e.stride * sizeof(double))  # the Hessian follows the gradient
    CNT[10] += 1; CNT[11] += node.rows  # DEBUG
    if diagonal != NULL:
        memset(diagonal, 0, count * sizeof(double))
    for block in range(blocks_in(node)):
        start = block * BLOCK
        vectors, curvature = block_vectors(node, start), <const doubles*> (e.curvature + start)
        memcpy(left, e.residual + start, vectors * sizeof(doubles))
        for j in range(full):
            values = read(&node.columns[j], start, vectors, buffers[0])
            for i in range(vectors):
                left[(j + 1) * vectors + i] = values[i] * curvature[i]
        memset(left + (full + 1) * vectors, 0, (height - full - 1) * vectors * sizeof(doubles))
        for tile in range(e.stride // 4):
            for k in range(4):
                j = min(4 * tile + k, count - 1)
                right[k] = read(&node.columns[j], start, vectors, buffers[k])
                if diagonal != NULL and j == 4 * tile + k:
                    squares = splat(0.0)
                    for i in range(vectors):
                        squares += right[k][i] * curvature[i] * right[k][i]
                    diagonal[j] += total(squares)
            for k in range(min(height // 4, tile + 2)):
                add_tile(left + 4 * k * vectors, vectors, right, e.gradient + 4 * (k * e.stride + tile), e.stride)
        spend(w, hessian_work(vectors * WIDTH, count, full))
    for j in range(full):
        for k in range(j):
            e.hessian[j * e.stride + k] = e.hessian[k * e.stride + j]
    differentiate_sides(w, node, e, full, diagonal)
    w.top = mark
    return 0


cdef void differentiate_sides(
    Worker* w, const Node* node, Expansion* e, int full, double* diagonal
) noexcept nogil:
    cdef const double* row
    cdef double entry
    cdef int r, i, j
    for r in range(w.sides.count):
        if e.spring[r] == 0:
            continue
        row = w.sides.rows + r * w.sides.stride
        for j in range(node.count):
            entry = row[node.columns[j].feature]
            if entry == 0:
                continue
            e.gradient[j] += e.price[r] * entry
            for i in range(full):
                e.hessian[i * e.stride + j] += e.spring[r] * entry * row[node.columns[i].feature]
            if diagonal != NULL:
                diagonal[j] += e.spring[r] * entry * entry


cdef int expand(Worker* w, Node* node, int full, double* diagonal, Expansion* e) except -1 nogil:
    """A new expansion of the smooth loss around the columns' values."""
    allocate_expansion(w, node, full, e)
    allocate_rows(w, node, e)
    evaluate(w, node, e)
    return differentiate(w, node, e, full, diagonal)
