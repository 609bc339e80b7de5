# For every subset of a few columns: how far a quadratic form must rise if only those have coefficients.
#
# A subset is numbered by its bits. The lanes of a vector take the subsets of the first few columns, and the
# others are taken or left out depth first, so that each elimination is shared by all subsets that start
# alike.

cdef enum:
    MOST_BLOCK = 12  # columns
    BLOCK_ENTRIES = (MOST_BLOCK + 1) * (MOST_BLOCK + 2) // 2


cdef inline int subsets_of_block(int size) noexcept nogil:
    """With padding to a whole vector."""
    return max(1 << size, <int> WIDTH)


cdef inline void take_last(const doubles* form, int last, doubles inverse, doubles* out) noexcept nogil:
    """Eliminate place `last` of a form in each lane. Its rows are packed, and `out` may be `form`."""
    cdef const doubles* pivot_row = form + last * (last + 1) // 2
    cdef doubles factor
    cdef int at = 0, i, j
    for i in range(last):
        factor = pivot_row[i] * inverse
        for j in range(i + 1):
            out[at + j] = form[at + j] - factor * pivot_row[j]
        at += i + 1


cdef inline doubles tabulate_two(const doubles* form, int step, doubles* out) noexcept nogil:
    """The end of `tabulate_rest`, with two places left."""
    cdef doubles first = divide(splat(1.0), form[2]), second = divide(splat(1.0), form[5])
    cdef doubles with_second = form[0] - form[3] * form[3] * second
    cdef doubles slope = form[1] - form[3] * form[4] * second, pivot = form[2] - form[4] * form[4] * second
    out[0], out[step] = form[0], with_second
    out[2 * step] = form[0] - form[1] * form[1] * first
    out[3 * step] = with_second - divide(slope * slope, pivot)
    return smaller(smaller(form[2], form[5]), pivot)


cdef doubles tabulate_rest(const doubles* form, int last, int step, doubles* out) noexcept nogil:
    """Twice the least value with each subset of places 1 to `last`, at `step` times its number in `out`. The
    last place is the lowest bit. Return the least pivots."""
    cdef doubles taken[BLOCK_ENTRIES]
    cdef doubles least = splat(1.0), pivot
    while last > 2 or last == 1:
        pivot = form[last * (last + 3) // 2]
        take_last(form, last, divide(splat(1.0), pivot), taken)
        least = smaller(least, smaller(pivot, tabulate_rest(taken, last - 1, 2 * step, out + step)))
        last, step = last - 1, 2 * step
    if last == 2:
        return smaller(least, tabulate_two(form, step, out))
    out[0] = form[0]
    return least


cdef void tabulate_block(const Form* curvature, const double* centre, doubles* out) noexcept nogil:
    """For each subset, the least of (x - centre)' D (x - centre) over the x that are 0 outside it.

    If rounding spoils a pivot they are all 0, which is also a lower bound.
    """
    cdef doubles form[BLOCK_ENTRIES]
    cdef doubles least = splat(1.0), pivot
    cdef int size = curvature.size, at = 1, last, i, j
    cdef double pull, constant = 0
    for i in range(size - 1, -1, -1):  # column i takes place size - i
        pull = 0
        for j in range(size):
            pull += form_entry(curvature, i, j) * centre[j]
        constant += pull * centre[i]
        form[at] = splat(pull)
        for j in range(size - 1, i - 1, -1):
            form[at + size - j] = splat(form_row(curvature, j)[i])
        at += size - i + 1
    form[0], last = splat(constant), size
    for i in range(min(size, lowest_bit(WIDTH))):
        pivot = form[last * (last + 3) // 2]
        take_last(form, last, divide(lanes_with_bit(i), pivot), form)
        least, last = smaller(least, pivot), last - 1
    least = smaller(least, tabulate_rest(form, last, 1, out))
    if doubles_below(splat(0.0), least) != (1u << WIDTH) - 1:
        memset(out, 0, subsets_of_block(size) * sizeof(double))
