# Cholesky's method, on rows that are padded to whole vectors.

cdef inline double least_pivot(double diagonal, double typical) noexcept nogil:
    """A column that depends on the others, or has no curvature, is given this much. Bounds do not trust
    the step that results: they measure what is left of the gradient."""
    return 1e-11 * diagonal + 1e-22 * typical * typical + 1e-280


cdef inline void subtract_earlier(double* rows, int stride, int steps, int pivot, int first) noexcept nogil:
    """From row `steps`, take each earlier row times its own entry at `pivot`. Columns start at `first`."""
    cdef doubles* row = <doubles*> (rows + steps * <size_t> stride)
    cdef const doubles* earlier
    cdef doubles a, b, c, d
    cdef double factor
    cdef int at = first // WIDTH, end = stride // WIDTH, step
    while at + 4 <= end:
        a, b, c, d = row[at], row[at + 1], row[at + 2], row[at + 3]
        for step in range(steps):
            earlier, factor = <const doubles*> (rows + step * stride) + at, rows[step * stride + pivot]
            a, b = a - factor * earlier[0], b - factor * earlier[1]
            c, d = c - factor * earlier[2], d - factor * earlier[3]
        row[at], row[at + 1], row[at + 2], row[at + 3] = a, b, c, d
        at += 4
    for at in range(at, end):
        a = row[at]
        for step in range(steps):
            a -= rows[step * stride + pivot] * (<const doubles*> (rows + step * stride))[at]
        row[at] = a


cdef int factorise(Workspace* w, double* matrix, int count, const double* least) except -1 nogil:
    """Overwrite the upper triangle with R of R' R."""
    cdef int stride = padded(count), k, at
    cdef double* row
    cdef double pivot
    for k in range(count):
        row = matrix + k * stride
        subtract_earlier(matrix, stride, k, k, k)
        pivot = sqrt(row[k] if row[k] > least[k] else least[k])
        for at in range(k // WIDTH, stride // WIDTH):
            (<doubles*> row)[at] *= 1 / pivot
        row[k] = pivot
        spend(w, 20 + k * (0.7 + 0.025 * (count - k)))
    return 0


cdef inline void substitute_forward(const double* factors, int count, int first, double* x) noexcept nogil:
    """Overwrite x, which is 0 before `first`, with the solution of R' y = x."""
    cdef int stride = padded(count), j, k
    cdef double value
    for k in range(first, count):
        x[k] = value = x[k] / factors[k * stride + k]
        for j in range(k + 1, count):
            x[j] -= factors[k * stride + j] * value


cdef void substitute(const double* factors, int count, double* x) noexcept nogil:
    """Overwrite x with the solution of R' R y = x."""
    cdef int stride = padded(count), j, k
    cdef double value
    substitute_forward(factors, count, 0, x)
    for k in range(count - 1, -1, -1):
        x[k] = value = x[k] / factors[k * stride + k]
        for j in range(k):
            x[j] -= factors[j * stride + k] * value
