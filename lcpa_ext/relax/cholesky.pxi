# Cholesky's method, on rows that are padded to whole vectors.

cdef inline double least_pivot(double diagonal, double typical) noexcept nogil:
    """A column that depends on the others, or has no curvature, is given this much. Bounds do not trust
    the step that results: they measure what is left of the gradient."""
    return 1e-11 * diagonal + 1e-22 * typical * typical + 1e-280


cdef inline void copy_entries(
    const double* row, const int* which, int first, int end, double* out
) noexcept nogil:
    """out[j] = row[which[j]] over a range, for places that rise."""
    cdef int j
    if which[end - 1] - which[first] == end - 1 - first:
        memcpy(out + first, row + which[first], (end - first) * sizeof(double))
    else:
        for j in range(first, end):
            out[j] = row[which[j]]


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


cdef inline void subtract_from_four(double* rows, int stride, int first, int at, int vectors) noexcept nogil:
    """The same for rows `first` to `first` + 3 at once, with the rows before them and their own pivots, in
    one or two vectors from `at` on."""
    cdef doubles sums[8]
    cdef const double* earlier
    cdef int step, k, i
    for k in range(4):
        for i in range(vectors):
            sums[2 * k + i] = (<doubles*> (rows + (first + k) * stride))[at + i]
    for step in range(first):
        earlier = rows + step * stride
        for k in range(4):
            for i in range(vectors):
                sums[2 * k + i] -= earlier[first + k] * (<const doubles*> earlier)[at + i]
    for k in range(4):
        for i in range(vectors):
            (<doubles*> (rows + (first + k) * stride))[at + i] = sums[2 * k + i]


cdef int factorise(Workspace* w, double* matrix, int count, const double* least) except -1 nogil:
    """Overwrite the upper triangle with R of R' R. Rows are taken four at a time, but for the last few.

    A row with the least pivot is otherwise 0. It holds only rounding errors, which that pivot would magnify
    from one dependent column to the next, until they overflow.
    """
    cdef int stride = padded(count), vectors = stride // WIDTH, done = 0, k, at
    cdef double* row
    cdef double pivot, inverse
    for k in range(count):
        if k and k % 4 == 0 and k + 4 <= count:
            done = k
            for at in range(k // WIDTH, vectors - 1, 2):
                subtract_from_four(matrix, stride, k, at, 2)
            if (vectors - k // WIDTH) & 1:
                subtract_from_four(matrix, stride, k, vectors - 1, 1)
        elif k % 4 == 0:
            done = 0
        row = matrix + k * stride
        subtract_earlier(matrix + done * stride, stride, k - done, k, k)
        pivot = sqrt(row[k] if row[k] > least[k] else least[k])
        inverse = 1 / pivot if row[k] > least[k] else 0
        for at in range(k // WIDTH, vectors):
            (<doubles*> row)[at] *= inverse
        row[k] = pivot
        spend(w, 18 + k * (0.3 + 0.02 * (count - k)))
    return 0


cdef inline void substitute_forward(const double* factors, int count, int first, double* x) noexcept nogil:
    """Overwrite x, which is 0 before `first`, with the solution of R' y = x. Each vector of it first loses
    what the earlier ones explain, and is then solved by itself."""
    cdef double part[WIDTH]
    cdef doubles even, odd
    cdef const double* rows
    cdef int stride = padded(count), at, start, end, j, k
    first = first // WIDTH * WIDTH
    for at in range(first // WIDTH, stride // WIDTH):
        start, even, odd = at * WIDTH, splat(0.0), splat(0.0)
        for k in range(first, start, 2):
            rows = factors + k * stride + start
            even += x[k] * (<const doubles*> rows)[0]
            odd += x[k + 1] * (<const doubles*> (rows + stride))[0]
        (<doubles*> part)[0], end = even + odd, min(start + WIDTH, count)
        for k in range(start, end):
            x[k] = (x[k] - part[k - start]) * (1 / factors[k * stride + k])
            for j in range(k + 1, end):
                part[j - start] += factors[k * stride + j] * x[k]


cdef void substitute(const double* factors, int count, double* x) noexcept nogil:
    """Overwrite x with the solution of R' R y = x."""
    cdef int stride = padded(count), whole = count // WIDTH, j, k
    cdef const double* row
    cdef doubles sums
    cdef double value
    substitute_forward(factors, count, 0, x)
    for k in range(count - 1, -1, -1):
        row, sums = factors + k * stride, splat(0.0)
        for j in range(whole - 1, k // WIDTH, -1):
            sums += (<const doubles*> row)[j] * (<const doubles*> x)[j]
        value = x[k] - total(sums)
        for j in range(max(whole, k // WIDTH + 1) * WIDTH, count):
            value -= row[j] * x[j]
        for j in range(min((k // WIDTH + 1) * WIDTH, count) - 1, k, -1):
            value -= row[j] * x[j]
        x[k] = value * (1 / row[k])
