# Kernels on plain arrays. From a first pass over a matrix, Python decides how to store each column.


def scan_rows(const double[:, ::1] block, double[:, ::1] summary, uint32_t[:, ::1] bits, Py_ssize_t start):
    """Take in rows from `start`, a multiple of 32, of a matrix at least eight columns wide.

    `summary` has a row each for the first value of each column, the least and greatest of its other values,
    and its largest distance from a whole number. `bits` marks the values that differ from the first.
    """
    cdef Py_ssize_t rows = block.shape[0], width = block.shape[1], word, group, j, i
    cdef doubles first, least, most, fraction, marks, x, apart, zero = splat(0.0)
    cdef double lanes[WIDTH]
    cdef double bit
    with nogil:
        for word in range((rows + 31) // 32):
            for group in range(vectors_in(width)):
                j = min(group * WIDTH, width - WIDTH)
                first, least = (<doubles*> &summary[0, j])[0], (<doubles*> &summary[1, j])[0]
                most, fraction = (<doubles*> &summary[2, j])[0], (<doubles*> &summary[3, j])[0]
                marks, bit = zero, 1
                for i in range(32 * word, min(32 * word + 32, rows)):
                    x = (<const doubles*> &block[i, j])[0]
                    apart = absolute(x - first)
                    marks += if_less(zero, apart, splat(bit), zero)
                    least = smaller(least, if_less(zero, apart, x, splat(INFINITY)))
                    most = larger(most, if_less(zero, apart, x, splat(-INFINITY)))
                    fraction = larger(fraction, absolute(x - nearest(x)))
                    bit += bit
                (<doubles*> &summary[1, j])[0], (<doubles*> &summary[2, j])[0] = least, most
                (<doubles*> &summary[3, j])[0], (<doubles*> lanes)[0] = fraction, marks
                for i in range(WIDTH):
                    bits[j + i, start // 32 + word] = <uint32_t> lanes[i]


def float_entropies(const float[::1] a, const float[::1] b, float[:, ::1] out):
    """For tests: `entropy_from_below(a, b)` and `unit_entropy(a)`, on a multiple of 16 values."""
    cdef Py_ssize_t i
    for i in range(len(a) // LANES):
        (<floats*> &out[0, 0])[i] = entropy_from_below((<const floats*> &a[0])[i], (<const floats*> &b[0])[i])
        (<floats*> &out[1, 0])[i] = unit_entropy((<const floats*> &a[0])[i])
