# Rows' weights as whole units, and the weights of words that those are split into.

# Between the two labels' units. Counts times this ratio are summed in floats, far inside their range.
cdef double MOST_UNIT_RATIO = 1e9

cdef enum:
    UNITS_PER_ROW = 600  # on average, under real weights; rounding down then loses 0.1% of each
    LEAST_HEAVY_UNITS = 32  # the digits below this hold about 3% of the weight

# How a row's units are split into the weights of words. Its lowest bits are `places` digits of `width` bits,
# and each digit that is not 0 puts the row in one word. For what is above them, the row is repeated.
cdef struct Digits:
    int width, places


# The weight of one label in one row, where that is not 0.
cdef struct Entry:
    int row, segment
    uint32_t units

cdef struct Entries:
    Entry* all
    Py_ssize_t count


cdef inline int kinds_of_word(Digits digits) noexcept nogil:
    """One for each place and digit, and the last for the repeats."""
    return digits.places * ((1 << digits.width) - 1) + 1


cdef inline uint32_t weight_of_kind(Digits digits, int kind) noexcept nogil:
    cdef int values = (1 << digits.width) - 1
    return <uint32_t> (kind % values + 1) << (kind // values * digits.width)


cdef Digits wide_digits(Entries entries, double segments) noexcept nogil:
    """For real weights, whose low bits are random. Wider digits take fewer slots, in more half-empty words.

    The digits hold the heaviest row, but perhaps for its top bit. A typical row has about ten bits.
    """
    cdef uint32_t seen = 0
    cdef double slots, best = INFINITY
    cdef Digits digits, which = Digits(1, 0)
    cdef int length = 0, width
    cdef Py_ssize_t i
    for i in range(entries.count):
        seen |= entries.all[i].units
    while seen >> length:
        length += 1
    for width in range(1, 6):
        digits = Digits(width, min(max(length + width - 2, 0) // width, 30 // width))
        slots = entries.count * min(<double> digits.places, ceil(10.0 / width)) * (1 - 0.5 ** width)
        slots += 16 * segments * kinds_of_word(digits)
        if slots < best:
            best, which = slots, digits
    return which


cdef int top_shift(Entries entries, double segments) noexcept nogil:
    """Rows heavier than 2**shift are repeated. The best shift weighs repeats against half-empty words."""
    cdef double slots, best = INFINITY
    cdef uint64_t count
    cdef int shift, which = 0
    cdef Py_ssize_t i
    for shift in range(31):
        count = 0
        for i in range(entries.count):
            count += (entries.all[i].units >> shift) + count_bits(entries.all[i].units & ((1u << shift) - 1))
        slots = (count + 16 * segments * (shift + 1)) * (1.2 if shift else 1)
        if slots < best:
            best, which = slots, shift
        elif shift > 1:
            break
    return which


cdef void set_units(const Node* node, BitTable* table) noexcept nogil:
    cdef const double* exact = &node.problem.unit[0]
    cdef int label
    table.exact = 0 < exact[0] / MOST_UNIT_RATIO < exact[1] < exact[0] * MOST_UNIT_RATIO
    for label in range(2):
        table.unit[label] = exact[label] if table.exact else max(1.0 / UNITS_PER_ROW / node.rows, 1e-9)


cdef void weigh_rows(
    const Node* node, const BitTable* table, const int* cell_of, Entries* out
) noexcept nogil:
    cdef const double* neg = node.neg
    cdef const double* pos = node.pos
    cdef double nudge = 0.5 if table.exact else -1e-6
    cdef double per_neg = 1 / table.unit[0], per_pos = 1 / table.unit[1]
    cdef Entry* entry = out.all
    cdef int row, label, units
    for row in range(node.rows):
        for label in range(2):
            units = <int> ((pos[row] * per_pos if label else neg[row] * per_neg) + nudge)
            entry[0] = Entry(row, 2 * cell_of[row] + label, units)
            entry += units != 0
    out.count = entry - out.all
