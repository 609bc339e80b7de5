# Cholesky's method, on rows that are padded to whole vectors.

cdef inline double least_pivot(double diagonal, double size) noexcept nogil:
    """A column that depends on the others, or has no curvature, is given this much. Bounds do not trust
    the step that results: they measure what is left of the gradient."""
    return 1e-11 * diagonal + 1e-22 * size * size + 1e-280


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


cdef int factorise(Worker* w, double* matrix, int count, const double* least) except -1 nogil:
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


# The score test: each column's gradient and curvature once the eliminated columns have adjusted.
cdef struct Screen:
    int count, stride, steps
    double* gradient
    double* diagonal
    double* least
    double* done  # a row of the Cholesky factor for each step


cdef int start_screen(
    Worker* w, const Node* node, const Expansion* e, const double* diagonal, int most, Screen* screen
) except -1 nogil:
    """Eliminate the chosen columns that can move, with room for `most` steps in all."""
    cdef int stride = padded(node.count), j
    cdef double* rows = take_rows(w, most + 3, node.count)
    screen[0] = Screen(node.count, stride, 0, rows, rows + stride, rows + 2 * stride, rows + 3 * stride)
    for j in range(node.count):
        screen.gradient[j] = e.gradient[j]
        screen.diagonal[j] = e.hessian[j * e.stride + j] if diagonal == NULL else diagonal[j]
        screen.least[j] = least_pivot(100 * screen.diagonal[j], node.columns[j].size)
    for j in range(node.chosen):
        if w.free_scale or node.columns[j].low < node.columns[j].high:
            eliminate(w, e, j, screen)
    return 0


cdef int eliminate(Worker* w, const Expansion* e, int pivot, Screen* screen) except -1 nogil:
    """Let one more column adjust freely."""
    cdef doubles* row = <doubles*> (screen.done + screen.steps * <size_t> screen.stride)
    cdef double bend = screen.diagonal[pivot], factor = 1 / sqrt(bend) if bend > screen.least[pivot] else 0
    cdef double slope = screen.gradient[pivot] * factor
    cdef int at
    memcpy(row, e.hessian + pivot * e.stride, screen.count * sizeof(double))
    subtract_earlier(screen.done, screen.stride, screen.steps, pivot, 0)
    for at in range(screen.stride // WIDTH):
        row[at] *= factor
        (<doubles*> screen.gradient)[at] -= slope * row[at]
        (<doubles*> screen.diagonal)[at] -= row[at] * row[at]
    screen.steps += 1
    return spend(w, 30 + (screen.steps + 3) * (0.7 + 0.025 * screen.count))


cdef inline double score_gain(const Screen* screen, int j) noexcept nogil:
    """The score test's estimate of what a column would take off the loss."""
    if screen.diagonal[j] <= screen.least[j]:
        return 0
    return screen.gradient[j] * screen.gradient[j] / (2 * screen.diagonal[j])
