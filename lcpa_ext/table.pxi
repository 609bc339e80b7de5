# The data as the kernels hold it: packed columns, with equal rows merged.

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


cdef const void* address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef void start_worker(Worker* w, host, Limits* limits) noexcept:
    w.top.chunk, w.host, w.limits = &w.first, <void*> host, limits
    w.cap = w.allowance = INFINITY


@cython.final
cdef class Shared:
    """What the workers of one solve read as they run."""

    cdef Limits limits

    def __init__(self, double deadline):
        self.limits = Limits(INFINITY, INFINITY, deadline)

    def set_cutoff(self, double cutoff, double tie_floor):
        self.limits.tie_floor, self.limits.cutoff = tie_floor, cutoff

    def set_deadline(self, double deadline):
        self.limits.deadline = deadline


@cython.final
cdef class Table:
    """Columns, given as `lcpa_ext.Packed` records, with labels and weights. Read-only once built."""

    cdef Worker owner  # its scratch memory holds the merged rows for good
    cdef Node root
    cdef object arrays
    cdef double unit[2]
    cdef bint floats_fit
    cdef readonly double fuzz, event_rate

    def __init__(self, list columns, const uint8_t[::1] events, const double[::1] weights, units, host,
                 Shared shared):
        cdef Worker* w = &self.owner
        cdef int count = len(columns) + 1, j
        cdef Column* column
        start_worker(w, host, &shared.limits)
        column = <Column*> zeros(w, count * sizeof(Column))
        self.root = Node(len(events), NULL, NULL, column, count, 1, 0, False, 1, 0)
        for j, packed in enumerate([(CONSTANT, None, None, 1, 1, 1, 0, 1, 1, True), *columns]):
            column = &self.root.columns[j]
            kind, data, places, column.levels, column.base, column.top, column.step = packed[:7]
            least, most, column.whole = packed[7:]
            column.kind, column.size = kind, max(-least, most)
            column.data, column.places = address(data), <const int*> address(places)
            column.stored, column.feature = 0 if places is None else len(places), j - 1 if j else count - 1
            if column.kind == SPARSE:
                index_places(w, column, self.root.rows)
        sparse = sum([c.kind == SPARSE for c in columns])
        far = any([0 < 20 * (c.most - c.least) < max(c.least, -c.most) for c in columns])
        self.floats_fit = 2 * sparse < count and not far
        self.arrays = columns
        self.merge(events, weights, units, sparse * len(events) < 2e7)  # each takes a pass over all rows

    cdef int merge(self, const uint8_t[::1] events, const double[::1] weights, units, bint wanted) except -1:
        cdef Worker* w = &self.owner
        cdef Py_ssize_t rows = self.root.rows, size, i
        cdef int[::1] of_row = numpy.empty(rows, numpy.intc)
        cdef Groups groups = Groups(0, &of_row[0])
        cdef double* sums
        cdef double weight = 0, events_weight = 0
        cdef bint merged, weighted = weights is not None
        with nogil:
            merged = wanted and group_rows(w, &self.root, 0.95 * rows, &groups)
            free_chunks_after(w.top.chunk)
            size = rounded_up(groups.count if merged else rows, WIDTH)
            sums = <double*> zeros(w, 2 * size * sizeof(double))
            for i in range(rows):
                sums[(events[i] != 0) * size + (of_row[i] if merged else i)] += weights[i] if weighted else 1
            for i in range(size):
                weight, events_weight = weight + (sums[i] + sums[size + i]), events_weight + sums[size + i]
            weight = weight or 1  # a table without weight stands for the constraints alone
            for i in range(2 * size):
                sums[i] /= weight
            self.root.neg, self.root.pos = sums, sums + size
            if merged:
                keep_first_rows(w, &self.root, &groups)
        if merged:
            self.arrays = None
        self.unit = [unit / weight for unit in units]
        self.event_rate = events_weight / weight
        self.fuzz = DBL_EPSILON * (64 + (rows if weighted else self.root.rows / 2))
        return 0

    @property
    def rows(self):
        """How many rows are left after merging."""
        return self.root.rows

    def __dealloc__(self):
        free_chunks_after(&self.owner.first)
