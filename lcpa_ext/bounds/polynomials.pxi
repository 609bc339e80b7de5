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
