# Vector arithmetic: the declarations of simd.h, and exp and log to within a few units in the last place.
#
# Cython takes the vector types for scalars, which lets it spell +, -, * and the bit operators on them.

cdef extern from "base/simd.h" nogil:
    ctypedef double doubles
    ctypedef float floats
    ctypedef unsigned int words
    enum:
        VECTOR_BYTES
        WIDTH
        LANES
        REGISTERS
        BLOCK
        BLOCK_VECTORS

    int widest_supported_vector()

    doubles splat(double x)
    doubles divide(doubles a, doubles b)
    doubles absolute(doubles x)
    doubles mantissa(doubles x)
    doubles exponent(doubles x)
    doubles power_of_two(doubles shifted)
    doubles if_less(doubles a, doubles b, doubles then, doubles otherwise)
    doubles smaller(doubles a, doubles b)
    doubles larger(doubles a, doubles b)
    doubles root(doubles x)
    uint32_t doubles_below(doubles a, doubles b)
    double total(doubles x)
    void add_totals(double* out, doubles a, doubles b, doubles c, doubles d)
    doubles by_bits(const uint8_t* bits, size_t i, doubles zero, doubles one)
    doubles from_bytes(const uint8_t* codes)
    doubles from_shorts(const uint16_t* codes)
    doubles look_up(const double* table, doubles index)

    floats float_splat(float x)
    floats float_divide(floats a, floats b)
    floats to_floats(words x)
    floats float_mantissa(floats x)
    floats biased_exponent(floats x)
    floats floats_by_bits(const uint8_t* bits, size_t i, floats zero, floats one)
    floats floats_from_bytes(const uint8_t* codes)
    floats floats_from_shorts(const uint16_t* codes)
    floats float_power_of_two(floats shifted)
    floats if_negative(floats x, floats then, floats otherwise)
    doubles float_half(floats x, int upper)
    doubles folded(floats x)
    floats float_smaller(floats a, floats b)
    floats float_larger(floats a, floats b)
    floats float_absolute(floats x)
    floats joined(doubles low, doubles high)
    uint32_t lanes_below(floats a, floats b)

    words word_splat(uint32_t x)
    doubles half_of(words x, int upper)
    words short_products(words a, words b)
    words short_dots(words a, words b)
    words shorts_from_bytes(const uint8_t* codes, int bottom, int step)
    uint64_t spread_bits(uint8_t bits)
    words bytes_by_bits(const uint8_t* bits, size_t i, uint8_t one)
    words bytes_by_value(words x, uint8_t value, uint8_t one)
    words mark_lanes(words x, uint32_t lanes, words bit)
    words count_lanes(words x)
    uint64_t extract_bits(uint64_t x, uint64_t mask)

    int count_bits "__builtin_popcountll"(uint64_t x)
    int lowest_bit "__builtin_ctzll"(uint64_t x)
    void prefetch "__builtin_prefetch"(const void* address)


cdef extern from "base/tally.h" nogil:
    void look_up_codes(
        int count, bint fresh, const double* tables, size_t stride, const uint8_t** codes, size_t start,
        size_t rows, double* sums,
    )
    void tally(
        int count, double* table, const int* offsets, const uint8_t** codes, const uint8_t* first,
        uint16_t stride, const int64_t* weights, size_t rows,
    )
    void tally_labels(
        double* table, size_t span, int copies, const uint32_t* keys, const double* pos, const double* neg,
        size_t rows,
    )
    void to_whole(const doubles* weights, size_t vectors, double factor, int64_t* out)
    void from_whole(double* table, size_t vectors, double unit)
    enum:
        STORED_VECTORS
    void store_for_counting(words* out, words x)
    words count_shared(const uint32_t* first, const words* second, int count)


def widest_vector():
    """The widest kernel path that this processor runs, as its vector's size in bytes."""
    return widest_supported_vector()


cdef inline doubles nearest(doubles x) noexcept nogil:
    """The nearest whole number, for |x| below 2**51: adding 1.5 * 2**52 rounds the fraction away."""
    return (x + 6755399441055744.0) - 6755399441055744.0


cdef inline doubles exp_of_minus(doubles x) noexcept nogil:
    """exp(-x) for x >= 0. Past x = 300 it stays at exp(-300), which keeps products clear of denormals."""
    cdef doubles shifted, k, r, r2, even, odd
    x = smaller(x, splat(300.0))
    shifted = 6755399441055744.0 - x * 1.4426950408889634
    k = shifted - 6755399441055744.0
    r = (k * -0.6931471803691238 - x) - k * 1.9082149292705877e-10
    r2 = r * r
    even = 1.0 / 40320 + r2 * (1.0 / 3628800 + r2 * (1.0 / 479001600))
    even = 1.0 + r2 * (0.5 + r2 * (1.0 / 24 + r2 * (1.0 / 720 + r2 * even)))
    odd = 1.0 / 5040 + r2 * (1.0 / 362880 + r2 * (1.0 / 39916800))
    odd = 1.0 + r2 * (1.0 / 6 + r2 * (1.0 / 120 + r2 * odd))
    return (even + r * odd) * power_of_two(shifted)


cdef inline doubles log_one_plus(doubles x) noexcept nogil:
    """log(1 + x) for x from 0 to 1, by the series of 2 atanh(t) with |t| below 0.172."""
    cdef doubles turn = splat(0.41421356237309503)
    cdef doubles halved = if_less(x, turn, splat(0.0), splat(1.0))
    cdef doubles t = divide(x - halved, x + halved + 2.0)
    cdef doubles t2 = t * t
    cdef doubles t4 = t2 * t2
    cdef doubles even = 2.0 + t4 * (2.0 / 5 + t4 * (2.0 / 9 + t4 * (2.0 / 13 + t4 * (2.0 / 17))))
    cdef doubles odd = 2.0 / 3 + t4 * (2.0 / 7 + t4 * (2.0 / 11 + t4 * (2.0 / 15 + t4 * (2.0 / 19))))
    return t * (even + t2 * odd) + halved * 0.6931471805599453


cdef inline doubles logarithm(doubles x) noexcept nogil:
    """log(x) for a positive normal x."""
    return exponent(x) * 0.6931471805599453 + log_one_plus(mantissa(x) - 1.0)


cdef inline floats float_exp_of_minus(floats x) noexcept nogil:
    """exp(-x) for x >= 0, to about 1e-6 of itself. It stays at exp(-50) past x = 50."""
    cdef floats power = float_smaller(x, float_splat(50)) * float_splat(-1.4426950408889634)
    cdef floats shifted = power + float_splat(12582912)
    cdef floats r = (power - (shifted - float_splat(12582912))) * float_splat(0.6931471805599453)
    cdef floats series = float_splat(1.0 / 24) + r * (float_splat(1.0 / 120) + r * float_splat(1.0 / 720))
    series = float_splat(1) + r * (float_splat(0.5) + r * (float_splat(1.0 / 6) + r * series))
    return (float_splat(1) + r * series) * float_power_of_two(shifted)


cdef inline floats float_log_one_plus(floats x) noexcept nogil:
    """log(1 + x) for x from 0 to 1, to about 2e-7 of itself, by the series of 2 atanh(t)."""
    cdef floats t = float_divide(x, x + float_splat(2))
    cdef floats t2 = t * t
    cdef floats series = float_splat(2.0 / 7) + t2 * (float_splat(2.0 / 9) + t2 * float_splat(2.0 / 11))
    return t * (float_splat(2) + t2 * (float_splat(2.0 / 3) + t2 * (float_splat(2.0 / 5) + t2 * series)))


cdef inline floats float_logarithm(floats x) noexcept nogil:
    """log(x) for a positive normal x."""
    cdef floats power = biased_exponent(x) - float_splat(127)
    return power * float_splat(0.6931471805599453) + float_log_one_plus(float_mantissa(x) - float_splat(1))


cdef inline floats float_nearest(floats x) noexcept nogil:
    """As `nearest`, for |x| below 2**22."""
    return (x + float_splat(12582912)) - float_splat(12582912)


cdef inline Py_ssize_t vectors_in(Py_ssize_t rows) noexcept nogil:
    return (rows + WIDTH - 1) // WIDTH


cdef inline int vectors_before(int end) noexcept nogil:
    """The same for an index that is known not to be negative."""
    return (end + WIDTH - 1) >> lowest_bit(WIDTH)


cdef inline double greatest(doubles x) noexcept nogil:
    cdef double most = (<double*> &x)[0]
    cdef int lane
    for lane in range(1, WIDTH):
        most = max(most, (<double*> &x)[lane])
    return most


cdef inline doubles lane_numbers() noexcept nogil:
    cdef doubles numbers
    cdef int lane
    for lane in range(WIDTH):
        (<double*> &numbers)[lane] = lane
    return numbers


cdef inline doubles lanes_with_bit(int bit) noexcept nogil:
    """1 in the lanes whose number has this bit, and 0 in the others."""
    cdef uint8_t lanes = 0xAA if bit == 0 else 0xCC if bit == 1 else 0xF0
    return by_bits(&lanes, 0, splat(0.0), splat(1.0))


cdef inline Py_ssize_t rounded_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline int padded(int count) noexcept nogil:
    return (count + WIDTH - 1) & -WIDTH


cdef inline void add_multiple(double* out, double factor, const double* x, int count) noexcept nogil:
    cdef int i
    for i in range(count // WIDTH):
        (<doubles*> out)[i] += factor * (<const doubles*> x)[i]
    for i in range(count // WIDTH * WIDTH, count):
        out[i] += factor * x[i]


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)
