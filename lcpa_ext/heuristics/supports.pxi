# Fitting and rounding supports, each only once, and keeping the best of them.

cdef enum:
    NO_SET = 1  # the key of no set of variables that is on a list


cdef void keep_signs(Node* node) noexcept nogil:
    """Hold each feature to at least one point, on the side where its value is."""
    cdef Column* column
    cdef int j
    for j in range(1, node.count):
        column = &node.columns[j]
        if column.value > 0 and column.high > 0:
            column.low = max(column.low, least_points(column))
        elif column.value < 0 and column.low < 0:
            column.high = min(column.high, -least_points(column))


cdef double finest_step(const Node* node) noexcept nogil:
    """The least difference between two levels of a feature; 0 if some feature has no levels."""
    cdef double step = INFINITY
    cdef int j
    for j in range(1, node.count):
        step = min(step, fabs(node.columns[j].step) if node.columns[j].levels else 0)
    return step if node.count > 1 else 0


@cython.final
cdef class Supports:
    """Every support that one run of the heuristics has fitted, and the lists that they compete for."""

    cdef Search* s
    cdef Node domain
    cdef Goal rules  # the search's goal, with `every_model` set only if the host is to be asked
    cdef int* place  # by feature: its column in the domain, or -1
    cdef int* variable  # by feature, under a limit on variables; else -1
    cdef int most_variables  # 0 if there is no such limit
    cdef bint has_rules  # some constraint can rule out a choice of points, or a part of a feasible support
    cdef LaneRows rows
    cdef dict fits  # by the key of their signed features; None where the constraints allow no model
    cdef Py_ssize_t fits_done
    cdef double last_estimate  # of the objective of the latest fit, converged or not
    cdef Shortlist best  # by their rounded models
    cdef list lists  # that one and any others. A support is fitted and rounded only if it may get on one.

    cdef int start(self, Search* s, const Node* domain, bint ask_host) except -1:
        cdef int features = domain.problem.features + 1, j
        self.s, self.domain, self.fits = s, domain[0], {}
        self.rules = s.goal[0]
        self.rules.every_model = ask_host
        self.best = new_shortlist(1, False, False)
        self.lists = [self.best]
        self.place = <int*> memset(take_ints(s.w, 2 * features), -1, 2 * features * sizeof(int))
        self.variable = self.place + features
        for j in range(domain.count):
            self.place[domain.columns[j].feature] = j
        self.read_constraints(&domain.problem.constraints)
        with nogil:
            arrange_lanes(s.w, domain, &self.rows)
        return 0

    cdef void read_constraints(self, const Constraints* constraints) noexcept:
        """The groups of the first row that has any are taken for the variables."""
        cdef const ConstraintRow* row
        cdef int r, group, k
        self.has_rules = self.domain.min_size > 0
        for r in range(constraints.count):
            row = &constraints.rows[r]
            if row.first_group == row.last_group:
                self.has_rules = True
            elif not self.most_variables and 1 <= row.high < row.last_group - row.first_group:
                self.most_variables = <int> row.high
                for group in range(row.first_group, row.last_group):
                    for k in range(constraints.group_start[group], constraints.group_start[group + 1]):
                        self.variable[constraints.members[k]] = group

    cdef uint64_t new_variable_key(self, const Line* lines, int count, int feature) noexcept:
        """What a feature adds to the key of the lines' variables: 0 unless it brings in one more."""
        cdef int j
        for j in range(count):
            if self.variable[lines[j].feature] == self.variable[feature]:
                return 0
        return hash_of(self.variable[feature])

    cdef int load(self, Candidate candidate, Node* node) except -1:
        """The candidate's real fit, as a node on all rows."""
        cdef int j
        node[0] = self.domain
        node.count, node.chosen, node.scale = candidate.count, candidate.count, candidate.relaxed_scale
        node.columns = <Column*> take(self.s.w, (node.count + 1) * sizeof(Column))
        for j in range(node.count):
            node.columns[j] = self.domain.columns[self.place[candidate.lines[j].feature]]
            node.columns[j].value = candidate.lines[j].value
        return 0

    cdef int add_free_columns(self, Node* node) except -1:
        """Give the node the rest of the domain, and propagate. Return 0 if it holds no feasible model."""
        cdef Workspace* w = self.s.w
        cdef uint8_t* chosen = <uint8_t*> zeros(w, self.domain.count)
        cdef Column* columns = <Column*> take(w, (self.domain.count + 1) * sizeof(Column))
        cdef int j
        node.columns = <Column*> memcpy(columns, node.columns, node.count * sizeof(Column))
        for j in range(node.count):
            chosen[self.place[columns[j].feature]] = 1
        for j in range(self.domain.count):
            columns[node.count] = self.domain.columns[j]
            node.count += not chosen[j]
        spend(w, 8 * node.count)
        return propagate(w, self.s.goal, node)

    cdef int sum_cells(self, Candidate candidate, CellSums* sums) except -1:
        cdef Node node
        self.load(candidate, &node)
        with nogil:
            sum_cells(self.s.w, &self.rows, &node, sums)
        return 0

    cdef inline Candidate incumbent(self):
        """The best rounded model, or None."""
        cdef Candidate first = self.best.members[0] if self.best.members else None
        return first if first is not None and first.rounded else None

    cdef double fit_limit(self, uint64_t variables_key) noexcept:
        """The objective that a fit on these variables must be under, to have a fair chance at some list."""
        cdef Shortlist shortlist
        cdef Candidate best = self.incumbent()
        cdef double limit = -INFINITY
        cdef double rounding = 0 if best is None else ROUNDING_SHARE * max(best.objective - best.relaxed, 0.0)
        for shortlist in self.lists:
            limit = max(limit, shortlist.limit(variables_key) - (0 if shortlist.by_relaxed else rounding))
        return limit

    cdef double model_limit(self, Candidate candidate) noexcept:
        """The same for its rounding. A support without any ranks by its fit, behind those with one."""
        cdef Shortlist shortlist
        cdef double limit = -INFINITY
        for shortlist in self.lists:
            if not shortlist.by_relaxed:
                limit = max(limit, shortlist.limit(candidate.variables_key))
        return min(limit, candidate.relaxed + 1)

    cdef int enter(self, Candidate candidate) except -1:
        """Return whether it got on some list."""
        cdef Shortlist shortlist
        cdef int entered = 0
        for shortlist in self.lists:
            entered |= shortlist.add(candidate)
        return entered

    cdef Candidate fitted(self, Node* node, const CellSums* sums, double limit):
        """Fit and round the node's support, starting from its values, unless the fit is plainly over `limit`.

        It gains the features that the constraints require. None if they allow no model.
        """
        cdef Workspace* w = self.s.w
        cdef Mark mark = w.memory.top
        cdef uint64_t hashes = 0
        cdef int j
        for j in range(1, node.count):
            hashes += hash_of(2 * node.columns[j].feature + (node.columns[j].value > 0))
        spend(w, 500)
        key = hashes
        cdef Candidate known = self.fits.get(key), result = None
        if known is None:
            if key in self.fits:
                return None
        elif not known.converged:
            if known.relaxed >= limit:
                return known
        elif known.rounded or known.objective >= self.model_limit(known):
            return known
        if self.add_free_columns(node) if self.has_rules else propagate(w, self.s.goal, node):
            node.count = node.chosen
            result = self.fit_and_round(node, sums, limit)
        self.fits[key], self.fits_done, w.memory.top = result, self.fits_done + 1, mark
        return result

    cdef Candidate fit_and_round(self, Node* node, const CellSums* sums, double limit):
        cdef Workspace* w = self.s.w
        cdef double penalty = least_penalty(node), step = finest_step(node), guess
        cdef Newton newton
        cdef Rounded model
        cdef uint64_t key
        cdef int j
        with nogil:
            keep_signs(node)
            if not move_to_cells(w, sums, node):
                merge_if_coded(w, node)
            guess = fit_unless_over(w, node, limit - penalty, &newton)
        cdef Candidate made = as_candidate(node)
        made.converged, made.relaxed = guess == INFINITY, min(guess, newton.predicted) + penalty
        self.last_estimate = newton.predicted + penalty
        if self.most_variables:
            for j in range(1, made.count):
                key = self.new_variable_key(made.lines, j, made.lines[j].feature)
                made.variables_key, made.variables = made.variables_key + key, made.variables + (key != 0)
        made.objective = limit = max(self.model_limit(made), made.relaxed)
        if made.converged and made.relaxed < limit and node.count > node.min_size:
            model = Rounded(INFINITY, 0, take_doubles(w, node.count))
            with nogil:
                round_fit(w, &self.rules, node, &newton, limit - penalty, self.has_rules, False, &model)
                if node.problem.free_scale and node.scale * step > RUNAWAY_SCALE:
                    round_at_scale(w, &self.rules, node, MODERATE_SCALE / step, self.has_rules, &model)
            if model.loss < INFINITY:
                made.rounded, made.objective, made.scale = True, model.loss + penalty, model.scale
                for j in range(made.count):
                    made.lines[j].points = model.points[j]
        return made
