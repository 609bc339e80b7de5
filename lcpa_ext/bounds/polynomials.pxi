# Entropy in floats, from below. tools/fit_polynomials.py derives the coefficients and their errors, and
# tests/engine/test_polynomials.py sweeps both functions against doubles.


cdef inline floats entropy_from_below(floats a, floats b) noexcept nogil:
    """A lower bound on a log((a + b) / a) + b log((a + b) / b), short by under 0.1%.

    With t the rarer label's share, the entropy is min(a, b) * (-log t - (1 - t) log(1 - t) / t). Two cubics
    exceed the terms by under 6.1e-4, and 6.5e-4 is taken off, which also covers the rounding of floats.
    """
    cdef floats rare = float_smaller(a, b)
    cdef floats t = float_divide(rare, a + b + float_splat(1e-30))
    cdef floats m = float_mantissa(t)
    cdef floats value = float_splat(1.48072323 + 1.00005481 - 6.5e-4 + 127 * 0.69314718)
    value = value - biased_exponent(t) * float_splat(0.69314718)
    value += m * (float_splat(-2.08717856) + m * (float_splat(0.71172693) - m * float_splat(0.10584377)))
    value -= t * (float_splat(0.50346929) + t * (float_splat(0.1340374) + t * float_splat(0.17261978)))
    return rare * value


cdef inline floats unit_entropy(floats t) noexcept nogil:
    """A lower bound on -t log(t) - (1 - t) log(1 - t) for t from 0 to 1/2, short by under 1e-5 of it.

    It is t times a multiple of log 2 and two polynomials, which exceed their terms by under 4.1e-7. Taking
    off 2e-6 also covers their rounding. Log 2 is short by over 4 UF, for the three roundings of its multiple.
    """
    cdef floats u = float_mantissa(t) - float_splat(1.5)
    cdef floats first = float_splat(0.0174050234) - u * float_splat(0.0100092896)
    cdef floats second = float_splat(0.0541502063) - t * float_splat(0.120358837)
    first = float_splat(0.0489324161) + u * (u * first - float_splat(0.0260695873))
    first = float_splat(0.222245083) + u * (u * first - float_splat(0.0987790351))
    first = float_splat(0.999999909 - 0.405465287 - 2e-6) + u * (u * first - float_splat(0.66666656))
    second = t * (t * second - float_splat(0.0840353636)) - float_splat(0.0769174563)
    second = t * (t * second - float_splat(0.167224707)) - float_splat(0.499982181)
    return t * (first + t * second + (float_splat(127) - biased_exponent(t)) * float_splat(0.693147))


# The least loss of a unit of weight over the scores of a lattice, by the share of its rarer label. That is a
# polyline, with one line for each score.
cdef struct Lines:
    float height[16]  # at a share of 0
    float slope[16]
    float chord  # the slope that stands in for the lines that are left out


cdef inline bint suits_lines(double scale) noexcept nogil:
    """Under a finer scale the chord falls far short, and under a coarser one the heights underflow."""
    return 0.75 <= scale <= 50


cdef void tabulate_lines(const double* softplus, double scale, int count, Lines* lines) noexcept nogil:
    """The polyline is concave and starts at 0, so up to any corner it lies above the chord to that corner."""
    cdef double corner = (softplus[count - 1] - softplus[count]) / scale
    cdef int k
    for k in range(count):
        lines.height[k], lines.slope[k] = softplus[k], scale * k
    lines.chord = min(softplus[count] / (corner + 1e-300), scale) + scale * count


cdef inline floats unit_lattice_height(const Lines* lines, int count, floats t) noexcept nogil:
    cdef floats height = float_smaller(float_splat(lines.height[0]), t * float_splat(lines.chord))
    cdef int k
    for k in range(1, count):
        height = float_smaller(height, float_splat(lines.height[k]) + t * float_splat(lines.slope[k]))
    return height
