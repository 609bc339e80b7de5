# The Python face of a worker. A node crosses it as an `lcpa_ext.Task`.

cdef object as_task(const Node* node):
    ranges = numpy.empty((node.count, 5))
    cdef double[:, ::1] cells = ranges
    cdef const Column* column
    cdef int j
    for j in range(node.count):
        column = &node.columns[j]
        cells[j, 0], cells[j, 1], cells[j, 2] = column.feature, column.low, column.high
        cells[j, 3], cells[j, 4] = column.value, column.boost
    return Task(ranges, node.chosen, node.min_size, node.by_value, node.scale, node.bound)


cdef int leave_open(Worker* w, const Node* node) except -1 nogil:
    if w.leftovers != NULL:
        with gil:
            (<list> w.leftovers).append(as_task(node))
    return 0


cdef enum:
    SEARCHES = 3  # that one worker may take turns at


@cython.final
cdef class Searcher:
    """One thread's kernels and scratch memory, on a table that threads share.

    The host has the methods of `lcpa_ext.Host`. Any call here may raise `Stopped`.
    """

    cdef Worker w
    cdef Costs costs[2 * SEARCHES]
    cdef Table table
    cdef object host, shared, arrays
    cdef int[::1] place
    cdef double[::1] recalled

    def __init__(self, Table table, host, Shared shared, spec):
        cdef Worker* w = &self.w
        cdef int k, space
        self.table, self.host, self.shared = table, host, shared
        start_worker(w, host, &shared.limits)
        w.root, w.features, w.fuzz, w.unit = &table.root, table.root.count - 1, table.fuzz, table.unit
        w.max_size, w.penalty, w.pooled = spec.max_size, spec.penalty, spec.pooled
        w.free_scale, w.floats_fit = not spec.scale, table.floats_fit
        tabulate_polyline(w, spec.scale)
        self.place = numpy.full(w.features + 1, -1, numpy.intc)
        self.recalled = numpy.zeros(w.features + 1)
        w.recalled = &self.recalled[0]
        sides = spec.sides.copy()  # each worker writes its own entry for a column of scores
        self.arrays = spec, sides
        w.rules = Rules(
            len(spec.rules), <const Rule*> address(spec.rules), <const Term*> address(spec.terms),
            <const int*> address(spec.group_start), <const int*> address(spec.members), &self.place[0],
        )
        cdef const double* ends = <const double*> address(spec.side_limits)
        k = len(sides)
        w.sides = Sides(k, w.features + 2, <double*> address(sides), ends, ends + k, ends + 2 * k)
        for k in range(2 * SEARCHES):
            self.costs[k].tries[0] = self.costs[k].tries[1] = Tries(1, 1)
            self.costs[k].optimism[0] = 1.15
            for space in range(ROOMS):
                self.costs[k].saving[space] = 0.7

    def __dealloc__(self):
        free_chunks_after(&self.w.first)

    @property
    def work(self):
        """All work so far, in rough nanoseconds of the widest kernel path."""
        return self.w.work

    @property
    def nodes(self):
        return self.w.nodes

    cdef int load(self, task, double budget, Node* node) except -1:
        """Start a call. Return 0 if the task holds no feasible model."""
        cdef Worker* w = &self.w
        cdef const double[:, ::1] cells = task.ranges
        cdef Column* column
        cdef int j
        w.top, w.depth, w.budget, w.leftovers = Mark(&w.first, 0), 0, w.work + budget, NULL
        w.cap = w.unproved = w.allowance = INFINITY
        w.costs = self.costs
        self.place[:] = -1
        node[0] = w.root[0]
        node.count, node.chosen, node.min_size = len(cells), task.chosen, task.min_size
        node.by_value, node.scale, node.bound = task.by_value, task.scale, task.bound
        node.columns = <Column*> take(w, (node.count + 1) * sizeof(Column))
        for j in range(node.count):
            column = &node.columns[j]
            column[0] = w.root.columns[<int> cells[j, 0] + 1 if j else 0]
            column.low, column.high = cells[j, 1], cells[j, 2]
            column.value, column.boost = cells[j, 3], cells[j, 4]
        return propagate(w, node)

    cdef int load_merged(self, task, double budget, Node* node) except -1:
        if not self.load(task, budget, node):
            return 0
        with nogil:
            if node.count < self.w.root.count:
                merge_if_coded(&self.w, node)
        return 1

    def search(self, task, double cap, double budget, unsigned int which=0):
        """Offer the task's models that are under the cutoff and `cap`, for about `budget` of work.

        Return the tasks that are left, and the least bound of any part that rounding kept open. `which` tells
        apart the searches that this worker takes turns at, since it learns from the work that each takes.
        """
        cdef Node node
        cdef list leftovers = []
        if self.load_merged(task, budget, &node):
            self.w.cap, self.w.leftovers = cap, <void*> leftovers
            self.w.costs = &self.costs[which % SEARCHES * 2]
            with nogil:
                visit(&self.w, &node, NULL)
        return leftovers, self.w.unproved

    def probe(self, task, double least_size, double budget):
        """The task with its bound, its relaxed values and narrower ranges; None if it holds no model."""
        cdef Node node
        if not self.load_merged(task, budget, &node):
            return None
        with nogil:
            if node.count <= MOST_COLUMNS:
                probe(&self.w, &node, least_size)
        return as_task(&node)

    def plan(self, task, bint with_tail):
        """The task's free features, strongest first, and how many at the end are of no use on their own."""
        cdef Node node
        cdef Plan plan
        cdef int tail = 0
        if not self.load_merged(task, INFINITY, &node):
            return [], 0
        with nogil:
            if node.chosen < node.count <= MOST_COLUMNS:
                make_plan(&self.w, &node, &plan)
                if with_tail:
                    tail = find_tail(&self.w, &node, &plan, False, ROOMS)
        return [node.columns[j].feature for j in range(node.chosen, node.count)], tail

    def with_boosts(self, task):
        """The task, with better estimates of what its long-tailed columns gain."""
        cdef Node node
        if not self.load(task, INFINITY, &node):
            return task
        with nogil:
            measure_boosts(&self.w, &node)
        boosts = {node.columns[j].feature: node.columns[j].boost for j in range(node.count)}
        ranges = task.ranges.copy()
        ranges[:, 4] = [boosts.get(feature, 1) for feature in ranges[:, 0].tolist()]
        return task._replace(ranges=ranges)

    def beam_search(self, task, int width, int pool_size):
        """Offer the models that a beam of this width leads to."""
        cdef Node node
        if self.load(task, INFINITY, &node):
            new_beam(&self.w, &node).run(width, pool_size)

    def improve(self, task, dict values, double intercept, double scale, bint whole):
        """Descend from a model's points if `whole`, else from the rounding of coefficients in log-odds."""
        cdef Node node
        cdef Candidate start = Candidate.__new__(Candidate)
        if not self.load(task, INFINITY, &node):
            return
        cdef Beam beam = new_beam(&self.w, &node)
        start.values, start.intercept, start.scale = values, intercept, scale
        if whole:
            start = try_points(&self.w, &node, start, INFINITY)
        else:
            start = beam.fitted(start)
            start = None if start is None else round_support(&self.w, &node, start, 0)
        if start is not None:
            beam.starts.append(start)
            beam.polish(1)

    def fit(self, task):
        """The task with the values that minimise its smooth loss."""
        cdef Node node
        self.load(task, INFINITY, &node)
        with nogil:
            fit(&self.w, &node, 1e-16)
        return as_task(&node)

    def model_loss(self, features, points, double intercept, double scale):
        """The loss of one model. Its features must be in rising order."""
        return model_loss(&self.w, features, points, intercept, scale)

    cdef int at_point(self, const double[::1] point, double scale, Node* node) except -1:
        cdef int j
        self.w.top = Mark(&self.w.first, 0)
        copy_node(&self.w, self.w.root, self.w.root.count, node)
        node.scale = scale
        for j in range(node.count):
            node.columns[j].value = scale * point[node.columns[j].feature]
        return 0

    def loss(self, const double[::1] point, double scale, double[::1] gradient):
        """The loss at the coefficients, then the intercept, in points. Fills `gradient` unless it is None."""
        cdef Node node
        cdef int j
        self.at_point(point, scale, &node)
        cdef double* slopes = NULL if gradient is None else take_doubles(&self.w, node.count)
        with nogil:
            loss = plain_loss(&self.w, &node, slopes)
            for j in range(0 if slopes == NULL else node.count):
                gradient[node.columns[j].feature] = scale * slopes[j]
        return loss

    def cut(self, const double[::1] point, double scale, const double[::1] reach, bint lattice,
            double[::1] gradient):
        """Fill `gradient` and return the constant of a plane under the loss, for points up to `reach`.

        It touches at `point`, or with `lattice` is lifted, if every column within reach is whole.
        """
        cdef Worker* w = &self.w
        cdef Node node
        cdef Expansion e
        cdef Cut cut
        cdef int j, sides = w.sides.count
        self.at_point(point, scale, &node)
        for j in range(node.count):
            lattice = lattice and (node.columns[j].whole or reach[node.columns[j].feature] == 0)
        w.sides.count, w.next_clock = 0, INFINITY
        try:
            with nogil:
                allocate_expansion(w, &node, 0, &e)
                allocate_rows(w, &node, &e)
                evaluate(w, &node, &e)
                allocate_cut(w, &node, &cut)
                predict_residuals(w, &node, &e, &cut)
                make_cut(w, &node, &e, lattice, &cut)
        finally:
            w.sides.count, w.next_clock = sides, 0
        for j in range(node.count):
            gradient[node.columns[j].feature] = scale * cut.slope[j]
            cut.height -= scale * cut.error[j] * reach[node.columns[j].feature]
        return cut.height
