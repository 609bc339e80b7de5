# Blocks of rows of a sparse column.

cdef int index_places(Workspace* w, Column* column, Py_ssize_t rows) except -1 nogil:
    """Give a sparse column its index, with no more entries than it has values."""
    cdef int k = 0, i
    column.shift = lowest_bit(BLOCK)
    while rows >> column.shift > column.stored:
        column.shift += 1
    cdef int* index = take_ints(w, (rows >> column.shift) + 2)
    for i in range((rows >> column.shift) + 2):
        while k < column.stored and column.places[k] >> column.shift < i:
            k += 1
        index[i] = k
    column.index = index
    return 0


cdef inline int stored_before(const Column* column, Py_ssize_t start) noexcept nogil:
    cdef int k = column.index[start >> column.shift]
    while k < column.stored and column.places[k] < start:
        k += 1
    return k


cdef inline void scatter(const Column* column, double weight, Py_ssize_t start, double* out) noexcept nogil:
    """out += weight * the block of a sparse column"""
    cdef const double* values = <const double*> column.data
    cdef const int* places = column.places
    cdef Py_ssize_t k
    for k in range(stored_before(column, start), stored_before(column, start + BLOCK)):
        out[places[k] - start] += weight * values[k]


cdef inline double sparse_dot(const Column* column, Py_ssize_t start, const double* other) noexcept nogil:
    cdef const double* values = <const double*> column.data
    cdef const int* places = column.places
    cdef Py_ssize_t k = stored_before(column, start), end = stored_before(column, start + BLOCK)
    cdef double a = 0, b = 0, c = 0, d = 0
    other -= start
    while k + 4 <= end:
        a, b = a + values[k] * other[places[k]], b + values[k + 1] * other[places[k + 1]]
        c, d = c + values[k + 2] * other[places[k + 2]], d + values[k + 3] * other[places[k + 3]]
        k += 4
    for k in range(k, end):
        a += values[k] * other[places[k]]
    return (a + b) + (c + d)


cdef inline bint has_stored(const Column* column, Py_ssize_t start) noexcept nogil:
    return stored_before(column, start) < stored_before(column, start + BLOCK)


cdef inline double sparse_squares(
    const Column* column, Py_ssize_t start, const double* weights
) noexcept nogil:
    """The block's sum of squares, under `weights` for all rows."""
    cdef double squares = 0
    cdef int k
    for k in range(stored_before(column, start), stored_before(column, start + BLOCK)):
        squares += (<const double*> column.data)[k] ** 2 * weights[column.places[k]]
    return squares
