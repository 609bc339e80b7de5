# Beam search over supports with real coefficients, then swaps, then rounding, after FasterRisk
# (Liu, Zhong, Li, Seltzer and Rudin, 2022).

cdef enum:
    MOST_PROPOSALS = 40  # for one parent
    MOST_FITS = 60000  # after which swapping stops; these two keep a wide beam within about 150 MB
    ROUNDING_EFFORT = 10  # of the branch and bound on a promising support, over that of rounding it


cdef list distinct(candidates):
    """Best first. Equal objectives mean the same risks from other columns, which would only crowd a beam."""
    cdef Candidate candidate
    cdef list kept = []
    cdef double last = -INFINITY
    for candidate in sorted(candidates, key=objective_of):
        if candidate.objective > last + 1e-7:
            kept.append(candidate)
            last = candidate.objective
    return kept


@cython.final
cdef class Beam:
    cdef Search* s
    cdef const Node* domain
    cdef dict fits  # by support; None where the constraints allow no model
    cdef dict proposals  # by the parent's support
    cdef set rounded, visited
    cdef list starts  # rounded models

    cdef Candidate fitted(self, Candidate guess):
        """The real fit on the guess's support, in which each feature gets at least a point."""
        cdef Workspace* w = self.s.w
        cdef Mark mark = w.memory.top
        cdef Node node
        cdef Column* column
        cdef Candidate result = None
        cdef double loss
        cdef int j
        key = frozenset(guess.values)
        if key in self.fits:
            return self.fits[key]
        spend(w, 3000)  # for the Python objects
        node_for(w, self.domain, guess, 1, is_constrained(self.domain), &node)
        if propagate(w, self.s.proof, &node):
            node.count = node.chosen
            for j in range(1, node.count):
                column = &node.columns[j]
                if column.value > 0 and column.high > 0:
                    column.low = max(column.low, 1.0)
                elif column.value < 0 and column.low < 0:
                    column.high = min(column.high, -1.0)
            with nogil:
                merge_if_coded(w, &node)
                loss = fit(w, &node, 1e-5)
            result = as_candidate(&node, loss + least_penalty(&node), False)
        self.fits[key], w.memory.top = result, mark
        return result

    cdef list propose(self, Candidate parent, int wanted):
        """The features that promise most when added, as (estimate, feature, coefficient, intercept)."""
        cdef Workspace* w = self.s.w
        cdef Mark mark = w.memory.top
        cdef Node node
        cdef Expansion e
        cdef ScoreTest test
        cdef double* estimates = take_doubles(w, 3 * self.domain.count)
        cdef double* steps = estimates + self.domain.count
        cdef double* diagonal = steps + self.domain.count
        cdef int j
        cdef list found = []
        node_for(w, self.domain, parent, 1, True, &node)
        if propagate(w, self.s.proof, &node) and node.chosen < node.count:
            with nogil:
                expand(w, &node, node.chosen, diagonal, True, &e)
                start_score_test(w, &node, &e, diagonal, node.chosen, &test)
                for j in range(node.chosen, node.count):
                    estimates[j] = parent.objective + first_step(&node, &test, j, &steps[j])
            for estimate, j in lowest_few(estimates, node.chosen, node.count, wanted):
                offset = steps[j] * e.hessian[j] / (e.hessian[0] + 1e-9)
                found.append((estimate, node.columns[j].feature, steps[j], parent.intercept - offset))
        w.memory.top = mark
        return found

    cdef list grow(self, list parents, int tries):
        """Fit the `tries` most promising new supports that add a feature to a parent. Best first."""
        cdef Candidate parent, guess, child
        cdef list options = []
        cdef dict children = {}
        for place, parent in enumerate(parents):
            key = frozenset(parent.values)
            if key not in self.proposals:
                self.proposals[key] = self.propose(parent, min(tries, MOST_PROPOSALS))
            options += [(option, place) for option in self.proposals[key]]
        options.sort()
        spend(self.s.w, 500 * len(options))
        for (_, feature, step, intercept), place in options:
            parent, guess = parents[place], Candidate.__new__(Candidate)
            guess.values, guess.intercept, guess.scale = parent.values.copy(), intercept, parent.scale
            guess.values[feature] = step
            known = len(self.fits)
            child = self.fitted(guess)
            if child is not None:
                children[frozenset(child.values)] = child
                tries -= len(self.fits) - known
            if tries <= 0:
                break
        return distinct(children.values())

    cdef list without_one(self, Candidate whole):
        cdef Candidate guess
        cdef list parts = []
        for feature in whole.values:
            guess = Candidate.__new__(Candidate)
            guess.values, guess.intercept, guess.scale = whole.values.copy(), whole.intercept, whole.scale
            del guess.values[feature]
            guess = self.fitted(guess)
            if guess is not None and len(guess.values) < len(whole.values):
                parts.append(guess)
        return parts

    cdef int swap(self, list leaders, int width, int tries) except -1:
        """Swap one feature of each of the best supports, until those have all had their turn."""
        cdef Candidate leader
        cdef set swapped = set()
        leaders = leaders[:width]
        for _ in range(4 * width + 2 * self.domain.problem.max_size):
            for leader in leaders:
                if leader not in swapped and len(self.fits) < MOST_FITS:
                    break
            else:
                break
            swapped.add(leader)
            leaders = distinct(leaders + self.grow(self.without_one(leader), tries))[:width]
        return 0

    cdef int round_best(self, list fits, int most, double effort) except -1:
        """Round the best fits whose real coefficients, at least, are under the cutoff."""
        cdef Candidate fit, model
        for fit in fits:
            if most == 0 or fit.objective >= self.s.proof.limits.cutoff:
                break
            if (fit, effort) not in self.rounded and len(fit.values) >= self.domain.min_size:
                self.rounded.add((fit, effort))
                model, most = round_support(self.s, self.domain, fit, effort), most - 1
                if model is not None:
                    self.starts.append(model)
        return 0

    cdef int polish(self, int most) except -1:
        """Descend from the best rounded models, and solve each support that they end on."""
        cdef Candidate model, end
        for model in sorted(self.starts, key=objective_of)[:most]:
            end = descend(self.s, self.domain, model, self.visited)
            if end is not model:
                model = Candidate.__new__(Candidate)
                model.values = {feature: points * end.scale for feature, points in end.values.items()}
                model.intercept, model.scale = end.intercept, end.scale
                model = self.fitted(model)
                self.round_best([] if model is None else [model], 1, ROUNDING_EFFORT)
        return 0

    cdef int run(self, int width, int pool_size) except -1:
        cdef Candidate empty = self.fitted(as_candidate(self.domain, 0, False))
        cdef list leaders = [] if empty is None else [empty], children
        cdef double best, before
        cdef int stalled = 0
        self.round_best(leaders, 1, 0)
        while leaders and stalled < 4:
            children = self.grow(leaders, 2 * width)
            if not children:
                break
            best, before = self.s.proof.limits.cutoff, objective_of(leaders[0])
            leaders = children[:width]
            self.round_best(leaders, 1, 0)
            on_the_way = best <= objective_of(leaders[0]) < before  # improving, but not yet under the cutoff
            stalled = stalled + 1 if best == self.s.proof.limits.cutoff < INFINITY and not on_the_way else 0
        self.swap(leaders, max(3 * width // 10, pool_size // 4, 1), 3 * width // 2 + pool_size)
        fits = sorted([fit for fit in self.fits.values() if fit is not None], key=objective_of)
        self.round_best(fits, 2 * (width + pool_size), 0)
        self.round_best(fits, width + pool_size, ROUNDING_EFFORT)
        return self.polish(2 * width // 5)


cdef inline double first_step(const Node* node, const ScoreTest* test, int j, double* step) noexcept nogil:
    """A free column's Newton step within its range, and the change in loss that it promises."""
    cdef const Column* column = &node.columns[j]
    cdef double slope = test.gradient[j], bend = max(test.diagonal[j], test.least[j]) / column.gain_factor
    cdef double sign = 1 if column.low >= 0 or (slope < 0 and column.high > 0) else -1
    cdef double length = max(-sign * slope / bend, 0.0) if test.diagonal[j] > test.least[j] else 0
    cdef double jump = length * fabs(column.step)
    if column.levels == 2 and jump > 2:  # the curvature grows on the way to a risk near 1/2
        bend *= jump * jump / (4 * jump - 4 + 2.4 * (jump * log(jump / 2) - jump + 2))
        length = min(-sign * slope / bend, (3 + 1.8 * log(jump / 2)) / fabs(column.step))
    if not node.problem.free_scale:
        length = clamp(length, node.scale, node.scale * (column.high if sign > 0 else -column.low))
    step[0] = sign * length
    return step[0] * (slope + step[0] * bend / 2)


cdef Beam new_beam(Search* s, const Node* domain):
    cdef Beam beam = Beam.__new__(Beam)
    beam.s, beam.domain = s, domain
    beam.fits, beam.proposals, beam.rounded, beam.visited, beam.starts = {}, {}, set(), set(), []
    return beam
