# One thread's engine, as Python sees it. A node crosses over as a `Task`.

cdef enum:
    SEARCHES = 3  # that one thread may take turns at

cdef Cutoffs NO_CUTOFFS = Cutoffs(INFINITY, INFINITY)


@cython.final
cdef class Searcher:
    """One thread's kernels and scratch memory, on a table that threads share.

    Any call here may raise `Stopped`.
    """

    cdef Workspace w
    cdef Problem problem
    cdef Polyline polyline
    cdef Node root
    cdef Goal goal
    cdef Search s
    cdef Estimates known[SEARCHES]
    cdef Mark lasting  # scratch memory below this is kept between calls
    cdef object kept  # what the records above point into
    cdef list log
    cdef public bint logging

    def __init__(self, MergedTable table, spec, host, timer):
        """With None for a host, it can compute losses and fits, but not search."""
        cdef Workspace* w = &self.w
        cdef int features = table.root.count - 1, k
        self.kept, self.log = (table, spec, host, timer), []
        start_workspace(w, timer)
        self.read_spec(table, spec)
        copy_node(w, &table.root, features + 1, &self.root)
        self.root.problem, self.root.max_size = &self.problem, self.problem.max_size
        self.read_points(spec)
        if self.root.offsets != NULL:
            w.meter.next_clock = INFINITY  # making a searcher never raises Stopped
            self.root.offsets = bin_offsets(w, &self.root, OFFSET_BIN_WIDTH * spec.scale)
            w.meter.next_clock = 0
        self.goal.cutoffs, self.goal.host = &NO_CUTOFFS, <void*> host
        if host is not None:
            self.goal.cutoffs = <const Cutoffs*> address(host.cutoffs)
            self.goal.by_support, self.goal.every_model = host.by_support, host.every_model
        self.goal.column_of = take_ints(w, features + 1)
        self.goal.variable_state = take_ints(w, len(spec.group_start) + 1) + 1
        self.read_variables(spec)
        self.s.w, self.s.goal, self.s.root = w, &self.goal, &self.root
        self.s.last_values = <double*> zeros(w, (features + 1) * sizeof(double))
        self.s.last_fits = <LastFit*> zeros(w, (features + 1) * sizeof(LastFit))
        self.lasting = w.memory.top
        for k in range(SEARCHES):
            start_estimates(&self.known[k])

    cdef int read_spec(self, MergedTable table, spec) except -1:
        cdef Problem* problem = &self.problem
        cdef const double* limits = <const double*> address(spec.priced_limits)
        cdef int priced = len(spec.priced)
        tabulate_polyline(&self.polyline, spec.scale)
        problem.features, problem.max_size = table.root.count - 1, spec.max_size
        problem.free_scale, problem.penalty = not spec.scale, spec.penalties.min()
        problem.floats_fit, problem.unit, problem.polyline = table.floats_fit, table.unit, &self.polyline
        rate = clamp(table.event_rate, 1e-300, 1 - 1e-16)
        problem.null_loss = -rate * log(rate) - (1 - rate) * log1p(-rate)
        problem.row_weight = 1.0 / max(table.given_rows, 1)
        problem.weight_error = merged_weight_error(table.given_rows, table.root.rows, table.weighted)
        problem.constraints = Constraints(
            len(spec.rows), <const ConstraintRow*> address(spec.rows), <const Term*> address(spec.terms),
            <const int*> address(spec.group_start), <const int*> address(spec.members),
        )
        problem.priced = PricedRows(
            priced, problem.features + 1, <const double*> address(spec.priced), limits, limits + priced,
            limits + 2 * priced,
        )
        return 0

    cdef int read_points(self, spec) except -1:
        """What each feature's points cost, and which are continuous."""
        cdef Problem* problem = &self.problem
        cdef int feature, low
        problem.penalties = <const double*> address(spec.penalties)
        problem.most_penalty, problem.max_points = spec.penalties.max(), spec.max_points
        for feature in range(problem.features):
            self.root.columns[feature + 1].surcharge = problem.penalties[feature] - problem.penalty
        for feature in spec.continuous:
            self.root.columns[feature + 1].continuous = True
        if spec.extra_costs:
            problem.extra_costs = <const double**> zeros(&self.w, (problem.features + 1) * sizeof(double*))
        for feature, low, costs in spec.extra_costs:
            problem.extra_costs[feature] = <const double*> address(costs) - low
        return 0

    cdef int read_variables(self, spec) except -1:
        cdef const Constraints* constraints = &self.problem.constraints
        cdef const ConstraintRow* row
        cdef int group, k
        self.problem.variable_row = spec.variable_row
        for k, family in enumerate([] if spec.families is None else spec.families.tolist()):
            self.root.columns[k + 1].family = family
        if spec.variable_row >= 0:
            row = &constraints.rows[self.problem.variable_row]
            self.problem.max_variables = <int> min(row.high, <double> self.problem.features)
            for group in range(row.first_group, row.last_group):
                for k in range(constraints.group_start[group], constraints.group_start[group + 1]):
                    self.root.columns[constraints.members[k] + 1].variable = group - row.first_group
        return 0

    def __dealloc__(self):
        free_chunks_after(&self.w.memory.first)

    @property
    def work(self):
        """All work so far, in rough nanoseconds."""
        return self.w.meter.work

    @property
    def nodes(self):
        return self.w.meter.counts[<int> NODES]

    @property
    def counts(self):
        """How often each thing in `records.COUNTED` has happened."""
        return [self.w.meter.counts[k] for k in range(<int> COUNTED_KINDS)]

    @property
    def weight_error(self):
        """The relative error of a computed loss."""
        return self.problem.weight_error

    def place_price(self, unsigned int which):
        """What this thread's search has measured of the size budget, or None if it has not."""
        cdef double tightness = self.known[which % SEARCHES].tightness
        return None if tightness < 0 else (tightness, self.s.expected_price)

    def measure_place_price(self, task):
        """The `place_price` that a search which starts at this task would have."""
        cdef Node node
        if self.load_merged(task, &node):
            with nogil:
                price_places(&self.s, &node)
        return self.place_price(0)

    def assume_place_price(self, unsigned int which, measured):
        """Take another thread's `place_price`, unless this one has its own."""
        cdef Estimates* known = &self.known[which % SEARCHES]
        if known.tightness < 0:
            known.tightness, self.s.expected_price = measured

    def take_log(self):
        """The steps that `_search` has taken while `logging`, since the last call."""
        log, self.log = self.log, []
        return log

    cdef int load(self, task, Node* node) except -1:
        """Start a call. Return 0 if the task holds no feasible model."""
        cdef const double[:, ::1] cells = task.ranges
        cdef Column* column
        cdef int j
        self.w.memory.top = self.lasting
        self.goal.cap, self.goal.unproved, self.goal.log = INFINITY, INFINITY, NULL
        memset(self.goal.column_of, -1, self.root.count * sizeof(int))
        self.s.known, self.s.last_work, self.s.depth, self.s.open_tasks = self.known, INFINITY, 0, NULL
        self.s.shrunk, self.s.spare_parts = NULL, 0
        node[0] = self.root
        node.count, node.chosen, node.min_size = len(cells), task.chosen, task.min_size
        node.by_value, node.scale, node.bound = task.by_value, task.scale, task.bound
        node.required, node.max_size = len(task.required), min(node.max_size, task.max_size)
        node.columns = <Column*> take(&self.w, (node.count + 1) * sizeof(Column))
        for j in range(node.count):
            column = &node.columns[j]
            column[0] = self.root.columns[<int> cells[j, 0] + 1 if j else 0]
            column.low, column.high = cells[j, 1], cells[j, 2]
            column.value, column.gain_factor = cells[j, 3], cells[j, 4]
            column.required = node.required > 0 and column.variable in task.required
        for features in task.choices:
            if not load_choice(node, features):
                return 0
        return propagate(&self.w, &self.goal, node)

    cdef int load_merged(self, task, Node* node) except -1:
        if not self.load(task, node):
            return 0
        self.goal.log = <void*> self.log if self.logging else NULL
        with nogil:
            if node.count < self.root.count:
                merge_if_coded(&self.w, node)
        return 1

    def _search(self, task, double cap, double work, unsigned int which=0, int spare_parts=0):
        """Offer the task's models that are under the cutoff and `cap`, for about `work`. Call it through
        `lcpa.engine.certified.searching`, which keeps account of all that it returns.

        Return the tasks that are left, and the least bound of any part that rounding kept open. `which` tells
        apart the searches that this thread takes turns at, since it learns from the work that each takes.
        Once the work is spent, the task is split into up to `spare_parts` more, for other threads.
        """
        cdef Node node
        cdef list open_tasks = []
        cdef double last_work = self.w.meter.work + work
        if self.load_merged(task, &node):
            self.goal.cap, self.s.last_work, self.s.open_tasks = cap, last_work, <void*> open_tasks
            self.s.known, self.s.spare_parts = &self.known[which % SEARCHES], spare_parts
            with nogil:
                visit(&self.s, &node, NULL)
        return open_tasks, self.goal.unproved

    def probe(self, task, double least_size, double work):
        """The task with its bound, its relaxed values and narrower ranges; None if it holds no model."""
        cdef Node node
        if not self.load_merged(task, &node):
            return None
        with nogil:
            probe(&self.w, &self.goal, &node, least_size, work)
        return as_task(&node)

    def relax_within_size(self, task, double work):
        """The task with the bound of its relaxation within the size budget, and a bound on its objectives
        that charges each feature for its points. None if it holds no model."""
        cdef Node node
        if not self.load_merged(task, &node):
            return None
        cdef BudgetRelaxation r = budget_relaxation(loss_limit(&self.goal, &node), 0.01, on_lattice(&node))
        r.passes, r.last_work = 100, self.w.meter.work + work
        with nogil:
            relax_within_budget(&self.w, &node, &node, &r)
        return as_task(&node), r.objective

    def plan(self, task, bint with_tail):
        """The task's free features, strongest first, and how many at the end are of no use on their own."""
        cdef Node node
        cdef Plan plan
        cdef int tail = 0
        if not self.load_merged(task, &node):
            return [], 0
        with nogil:
            if node.chosen < node.count <= MOST_COLUMNS:
                make_plan(&self.w, &node, &plan)
                if with_tail:
                    tail = find_tail(&self.s, &node, &plan, False, node.count)
        return [node.columns[j].feature for j in range(node.chosen, node.count)], tail

    def with_gain_factors(self, task):
        """The task, with better estimates of what its long-tailed columns gain."""
        cdef Node node
        if not self.load(task, &node):
            return task
        cdef double* measured = take_doubles(&self.w, node.count)
        with nogil:
            measure_gain_factors(&self.w, &node, measured)
        factors = {node.columns[j].feature: measured[j] for j in range(node.count)}
        ranges = task.ranges.copy()
        ranges[:, 4] = [factors.get(feature, 1) for feature in ranges[:, 0].tolist()]
        return task._replace(ranges=ranges)

    def beam_search(self, task, int width, int pool_size, bint thorough=True, int widest=0):
        """Offer the models that a beam of this width leads to. If `thorough`, restart near the best.

        Where the labels nearly separate, a beam of the `widest` width follows.
        """
        run_beam(self, task, width, widest, pool_size, thorough)

    def improve(self, task, dict values, double intercept, double scale, bint whole):
        """Search near a model. The values are its points if `whole`, else coefficients in log-odds."""
        improve_model(self, task, values, intercept, scale, whole)

    def round(self, task):
        """Offer a rounding of the task's relaxation, on all its features at once."""
        cdef Node node
        if self.load(task, &node):
            with nogil:
                round_all_columns(&self.s, &node)

    def model_loss(self, features, points, double intercept, double scale):
        """The loss of one model. Its features must be in rising order."""
        return model_loss(&self.w, &self.root, features, points, intercept, scale)

    cdef int at_point(self, const double[::1] point, double scale, Node* node) except -1:
        cdef int j
        self.w.memory.top = self.lasting
        copy_node(&self.w, &self.root, self.root.count, node)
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
            loss = mean_loss(&self.w, &node, slopes)
            if slopes != NULL:
                for j in range(node.count):
                    gradient[node.columns[j].feature] = scale * slopes[j]
        return loss

    def cut(self, const double[::1] point, double scale, const double[::1] reach, bint lattice,
            double[::1] gradient, bint rough=False):
        """Fill `gradient` and return the constant of a plane under the loss, for points up to `reach`.

        It touches at `point`, or with `lattice` is lifted, if every column within reach is whole. A `rough`
        one is a little lower, as most of the search's own planes are.
        """
        return plane_at_point(self, point, scale, reach, lattice, gradient, rough)
