# The data as the kernels hold it: packed columns, with equal rows merged.

@cython.final
cdef class MergedTable:
    """Columns, given as `Packed` records, with labels or else risks, and weights. Read-only once built.

    With `has_offset`, the last column is the offset.
    """

    cdef Workspace owner  # its memory holds the merged rows for good
    cdef Node root  # its `problem` is NULL
    cdef Offsets offsets  # without bins, which depend on the scale
    cdef object arrays
    cdef double unit[2]
    cdef bint floats_fit, weighted
    cdef Py_ssize_t given_rows
    cdef readonly double event_rate

    def __init__(
        self, list columns, const uint8_t[::1] events, const double[::1] risks, const double[::1] weights,
        units, timer, bint merges=True, bint has_offset=False,
    ):
        cdef Workspace* w = &self.owner
        cdef int count = len(columns) + 1, j
        cdef Column* column
        start_workspace(w, timer)
        self.root.rows = self.given_rows = len(events)
        self.root.columns = <Column*> zeros(w, count * sizeof(Column))
        self.root.count, self.root.chosen, self.root.scale = count, 1, 1
        for j, packed in enumerate([(CONSTANT, None, None, 1, 1, 1, 0, 1, 1, True, 1), *columns]):
            column = &self.root.columns[j]
            kind, data, places, column.levels, column.bottom, column.top, column.step = packed[:7]
            column.least, column.most, column.whole, finest = packed[7:]
            column.variable = column.family = -1
            column.kind, column.size = kind, max(-column.least, column.most)
            column.typical = min(column.size, 1e3 * <double> finest)
            column.data, column.places = address(data), <const int*> address(places)
            column.stored, column.feature = 0 if places is None else len(places), j - 1 if j else count - 1
            if column.kind == SPARSE:
                index_places(w, column, self.root.rows)
        features = columns[:len(columns) - has_offset]
        sparse = sum([c.kind == SPARSE for c in features])
        far = any([0 < 20 * (c.most - c.least) < max(c.least, -c.most) for c in features])
        self.floats_fit = 2 * sparse < count and not far
        self.arrays, self.weighted = columns, weights is not None or risks is not None
        merges = merges and sparse * len(events) < 2e7  # each sparse column takes a pass over all rows
        self.merge(events, risks, weights, units, merges)
        if has_offset:
            self.detach_offsets()
        with nogil:
            make_bundles(w, &self.root)

    cdef int detach_offsets(self) except -1:
        cdef Node* root = &self.root
        cdef const Column* column = &root.columns[root.count - 1]
        cdef double* values = take_rows(&self.owner, 1, root.rows)
        cdef Py_ssize_t start
        for start in range(0, root.rows, BLOCK):
            add_column(column, 1, start, block_vectors(root, start), <doubles*> (values + start), False)
        self.offsets.values, self.offsets.size = values, column.size
        root.count -= 1
        root.offsets, root.columns[0].feature = &self.offsets, root.count - 1
        return 0

    cdef int merge(
        self, const uint8_t[::1] events, const double[::1] risks, const double[::1] weights, units,
        bint wanted,
    ) except -1:
        """A row with a risk is an event with that share of its weight, and a non-event with the rest."""
        cdef Workspace* w = &self.owner
        cdef Py_ssize_t rows = self.root.rows, size, i, at
        cdef int[::1] of_row = numpy.empty(rows, numpy.intc)
        cdef RowGroups groups = RowGroups(0, &of_row[0])
        cdef double* sums
        cdef double weight = 0, events_weight = 0, own, risk
        cdef bint merged, has_weights = weights is not None, has_risks = risks is not None
        with nogil:
            merged = wanted and group_rows(w, &self.root, 0.95 * rows, &groups)
            free_chunks_after(w.memory.top.chunk)
            size = rounded_up(groups.count if merged else rows, WIDTH)
            sums = <double*> zeros(w, 2 * size * sizeof(double))
            for i in range(rows):
                at, own = of_row[i] if merged else i, weights[i] if has_weights else 1
                risk = risks[i] if has_risks else events[i] != 0
                sums[at] += own * (1 - risk)
                sums[size + at] += own * risk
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
        return 0

    @property
    def rows(self):
        """How many rows are left after merging."""
        return self.root.rows

    def __dealloc__(self):
        free_chunks_after(&self.owner.memory.first)
