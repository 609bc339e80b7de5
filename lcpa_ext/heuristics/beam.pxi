# The moves between supports: beam search and swaps, after FasterRisk (Liu, Zhong, Li, Seltzer and Rudin,
# 2022).


@cython.final
cdef class Beam:
    cdef Supports supports
    cdef Workspace* w
    cdef int max_size
    cdef uint8_t* barred  # by feature: it may not be added for now
    cdef uint8_t* untried  # by feature: it has a long tail, and no fit has measured its gain yet
    cdef const uint8_t* overlaps  # see find_overlaps; NULL until a beam needs them
    cdef int variables_so_far  # a support with this many may gain no other
    cdef double next_offer  # the work after which the best model is offered again
    cdef Shortlist pool  # None unless several models are wanted
    cdef double next_pool_offer

    cdef int add_features(self, Candidate parent, const CellSums* sums, Proposals* proposals) except -1:
        """Fit the parent with each promising feature, until several in a row get on no list."""
        cdef Supports supports = self.supports
        cdef Mark mark = self.w.memory.top
        cdef Proposal proposal
        cdef Node node
        cdef Candidate child
        cdef uint64_t added
        cdef double limit
        cdef Py_ssize_t before
        cdef int misses = 0, feature
        while misses < MOST_MISSES and len(supports.fits) < MOST_FITS:
            if not take_best(self.w, proposals, supports.fit_limit(NO_SET) - parent.relaxed, &proposal):
                break
            feature = proposals.node.columns[proposal.column].feature
            added = supports.new_variable_key(parent.lines, parent.count, feature)
            limit = supports.fit_limit(parent.variables_key + added)
            if self.barred[feature] or (added and parent.variables >= self.variables_so_far):
                continue
            if not parent.relaxed + proposal.estimate < limit:
                continue
            apply_steps(self.w, proposals, 1, &proposal.column, &proposal.step, &node)
            before, child = supports.fits_done, supports.fitted(&node, sums, limit)
            if child is not None and supports.enter(child):
                misses = 0 if supports.fits_done > before else misses
            else:
                misses += supports.fits_done > before and not self.untried[feature]
            if child is not None and supports.fits_done > before:
                self.learn_gain(feature, &proposal, parent.relaxed - supports.last_estimate)
            self.w.memory.top = mark
        return 0

    cdef void learn_gain(self, int feature, const Proposal* proposal, double gain) noexcept:
        """Move the gain factor of a column with many values halfway to the one that this fit shows."""
        cdef const Node* domain = &self.supports.domain
        cdef Column* column = &domain.columns[self.supports.place[feature]]
        cdef double factor
        if column.levels != 2:
            factor = factor_for_gain(proposal, gain, 0 if domain.problem.free_scale else domain.scale)
            if factor:
                column.gain_factor = factor if self.untried[feature] else sqrt(column.gain_factor * factor)
        self.untried[feature] = False

    cdef int add_pairs(
        self, Candidate parent, const CellSums* sums, const Proposals* proposals, Shortlist wanted
    ) except -1:
        cdef Supports supports = self.supports
        cdef PairProposal pairs[<int> PAIRS_FITTED]
        cdef Node node
        cdef Candidate child
        cdef int k
        if self.overlaps == NULL:
            return 0
        for k in range(best_pairs(self.w, proposals, self.overlaps, self.barred, supports.variable, pairs)):
            if parent.relaxed + OPTIMISM * pairs[k].estimate < wanted.limit(NO_SET):
                apply_steps(self.w, proposals, 2, pairs[k].columns, pairs[k].steps, &node)
                child = supports.fitted(&node, sums, wanted.limit(NO_SET))
                if child is not None:
                    supports.enter(child)
                    wanted.add(child)
        return 0

    cdef int score_additions(self, Candidate parent, const CellSums* sums, Proposals* proposals) except -1:
        """Return 0 if no feature may join the parent."""
        cdef Node* node = &proposals.node
        self.supports.load(parent, node)
        if not (self.supports.add_free_columns(node) and node.chosen < node.count):
            return 0
        with nogil:
            propose(self.w, sums, self.untried, proposals)
        return 1

    cdef int grow(self, Candidate first, int width, bint by_relaxed, bint paced) except -1:
        """Beam search: add features, keeping the best `width` supports of each size.

        If `paced`, variables come in no faster than the lines fill up. Otherwise they are all chosen by their
        best single lines, which overlooks those that need several.
        """
        cdef Supports supports = self.supports
        cdef Mark mark = self.w.memory.top
        cdef list parents = [first]
        cdef Candidate parent
        cdef Shortlist children, grandchildren = new_shortlist(width, by_relaxed, supports.most_variables)
        cdef CellSums sums
        cdef Proposals proposals
        cdef int stalls = 0
        while parents and stalls < MOST_STALLS and first.count <= self.max_size:
            children, grandchildren = grandchildren, new_shortlist(width, by_relaxed, supports.most_variables)
            if paced:
                self.variables_so_far = (first.count * supports.most_variables - 1) // self.max_size + 1
            for parent in parents:
                supports.sum_cells(parent, &sums)
                if self.score_additions(parent, &sums, &proposals):
                    supports.lists.append(children)
                    self.add_features(parent, &sums, &proposals)
                    supports.lists.pop()
                    if parent.count < self.max_size:
                        self.add_pairs(parent, &sums, &proposals, grandchildren)
                self.w.memory.top = mark
                self.offer_now_and_then()
            parents = children.members
            if parents:
                parent = parents[0]
                stalled = parent.relaxed >= first.relaxed and supports.incumbent() is not None
                first, stalls = parent, stalls + 1 if stalled else 0
        self.variables_so_far = self.max_size + 1
        return 0

    cdef Candidate without_barred(self, Candidate whole, const CellSums* sums):
        """The fit of what is left; None if the constraints leave no smaller support."""
        cdef Supports supports = self.supports
        cdef Mark mark = self.w.memory.top
        cdef Node node
        cdef int j, feature
        supports.load(whole, &node)
        node.count = 0
        for j in range(whole.count):
            node.columns[node.count], feature = node.columns[j], whole.lines[j].feature
            node.count += supports.place[feature] < supports.domain.chosen or not self.barred[feature]
        node.chosen = node.count
        cdef Candidate part = supports.fitted(&node, sums, INFINITY)
        self.w.memory.top = mark
        return part if part is not None and part.count < whole.count else None

    cdef int extend_once(self, Candidate parent, const CellSums* sums) except -1:
        cdef Mark mark = self.w.memory.top
        cdef Proposals proposals
        if not parent.extended and parent.count <= self.max_size:
            parent.extended = True
            if self.score_additions(parent, sums, &proposals):
                self.add_features(parent, sums, &proposals)
        self.w.memory.top = mark
        return 0

    cdef int swap_features(self, Candidate leader) except -1:
        """Try adding a feature, removing one, and both. That shifts thresholds and turns signs too."""
        cdef Mark mark = self.w.memory.top
        cdef CellSums sums
        cdef Candidate part
        cdef int j
        leader.swapped = True
        self.supports.sum_cells(leader, &sums)
        self.extend_once(leader, &sums)
        for j in range(1, leader.count):
            self.barred[leader.lines[j].feature] = True
            part = self.without_barred(leader, &sums)
            self.barred[leader.lines[j].feature] = False
            if part is not None:
                self.supports.enter(part)
                self.extend_once(part, &sums)
        self.w.memory.top = mark
        return self.offer_now_and_then()

    cdef Candidate next_leader(self):
        """Of the leaders that have not had their turn, the one that is highest on its list."""
        cdef Shortlist shortlist
        cdef Candidate leader = None, member
        cdef Py_ssize_t place, highest = MOST_FITS
        for shortlist in self.supports.lists:
            for place in range(min(highest, shortlist.leaders, len(shortlist.members))):
                member = shortlist.members[place]
                if not member.swapped:
                    if shortlist.cutoff == NULL or member.objective < shortlist.cutoff[0]:
                        leader, highest = member, place
                    break
            spend(self.w, 20 + 3 * min(shortlist.leaders, len(shortlist.members)))
        return leader

    cdef int swap(self, Py_ssize_t most_turns, double last_work) except -1:
        """Give the leaders their turns, until all have had one or a limit is reached."""
        cdef Candidate leader
        for _ in range(most_turns):
            leader = self.next_leader()
            if leader is None or self.w.meter.work > last_work or len(self.supports.fits) >= MOST_FITS:
                break
            self.swap_features(leader)
        return 0

    cdef int offer_now_and_then(self) except -1:
        cdef Candidate best = self.supports.incumbent()
        if self.w.meter.work >= self.next_offer and best is not None and not best.offered:
            offer_candidate(self.supports, best)
            self.next_offer = self.w.meter.work + WORK_BETWEEN_OFFERS + 100 * self.supports.domain.rows
        if self.pool is not None and self.w.meter.work >= self.next_pool_offer:
            self.offer_pool()
        return 0

    cdef int offer_pool(self) except -1:
        """Offer the pool's new members, so that a time limit does not lose them."""
        cdef double before = self.w.meter.work, spent
        cdef Candidate member
        for member in self.pool.members:
            offer_candidate(self.supports, member)
        spent = self.w.meter.work - before
        self.next_pool_offer = self.w.meter.work + WORK_BETWEEN_OFFERS + WORK_BETWEEN_POOL_OFFERS * spent
        return 0


cdef Beam new_beam(Search* s, const Node* domain, bint ask_host):
    cdef Beam beam = Beam.__new__(Beam)
    cdef int features = domain.problem.features + 1, j
    beam.w, beam.max_size, beam.supports = s.w, domain.problem.max_size, Supports.__new__(Supports)
    beam.variables_so_far, beam.barred = beam.max_size + 1, <uint8_t*> zeros(s.w, 2 * features)
    beam.untried = beam.barred + features
    for j in range(domain.count):
        beam.untried[domain.columns[j].feature] = domain.columns[j].gain_factor > LONG_TAIL_FACTOR
    beam.supports.start(s, domain, ask_host)
    return beam
