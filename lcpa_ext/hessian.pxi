# The gradient and Hessian of an expansion, from its residuals and curvatures, and Cholesky's method.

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


cdef inline double least_pivot(double diagonal, double size) noexcept nogil:
    """A column that depends on the others, or has no curvature, is given this much. Bounds do not trust
    the step that results: they measure what is left of the gradient."""
    return 1e-11 * diagonal + 1e-22 * size * size + 1e-280


cdef int factorise(Worker* w, double* matrix, int count, const double* least) except -1 nogil:
    """Overwrite the upper triangle with D and U of U' D U, where U has a unit diagonal."""
    cdef int i, j, k
    cdef double* pivot_row
    cdef double* row
    cdef double factor, inverse
    for k in range(count):
        pivot_row = matrix + k * count
        if not pivot_row[k] > least[k]:
            pivot_row[k] = least[k]
        inverse = 1 / pivot_row[k]
        for i in range(k + 1, count):
            row, factor = matrix + i * count, pivot_row[i] * inverse
            for j in range(i, count):
                row[j] -= factor * pivot_row[j]
            pivot_row[i] = factor
        spend(w, 10 + (count - k) * (3 + 0.04 * (count - k)))
    return 0


cdef void substitute(const double* factors, int count, double* x) noexcept nogil:
    """Overwrite x with the solution of U' D U y = x."""
    cdef int j, k
    cdef double value
    for k in range(count):
        value = x[k]
        for j in range(k + 1, count):
            x[j] -= factors[k * count + j] * value
        x[k] = value / factors[k * count + k]
    for k in range(count - 1, -1, -1):
        value = x[k]
        for j in range(k + 1, count):
            value -= factors[k * count + j] * x[j]
        x[k] = value


cdef int eliminate(
    Worker* w, const double* pivot_row, int pivot, double least, int count,
    double* done, int steps, double* gradient, double* diagonal,
) except -1 nogil:
    """Let one more column adjust freely: update each column's gradient and curvature given those so far.

    `done` holds one row for each earlier step, and gains one.
    """
    cdef double* row = done + steps * <size_t> count
    cdef double* earlier
    cdef double factor, slope
    cdef int step, j
    memcpy(row, pivot_row, count * sizeof(double))
    for step in range(steps):
        earlier = done + step * <size_t> count
        factor = earlier[pivot]
        for j in range(count):
            row[j] -= factor * earlier[j]
    factor = 1 / sqrt(diagonal[pivot]) if diagonal[pivot] > least else 0
    slope = gradient[pivot] * factor
    for j in range(count):
        row[j] *= factor
        gradient[j] -= slope * row[j]
        diagonal[j] -= row[j] * row[j]
    return spend(w, 20 + (steps + 3) * (3 + 0.08 * count))
