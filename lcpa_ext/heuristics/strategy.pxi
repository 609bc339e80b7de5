# Which moves a run of the heuristics makes, and for how long.


cdef void bar_variable(Beam beam, int variable) noexcept:
    cdef int feature
    for feature in range(beam.supports.domain.problem.features):
        beam.barred[feature] |= beam.supports.variable[feature] == variable


cdef int refill(Beam beam, Candidate whole, bint by_relaxed, bint descend, double last_work) except -1:
    """Replace the barred features, and lift the bar. With `descend`, swap from there, however poor it is."""
    cdef Supports supports = beam.supports
    cdef Mark mark = beam.w.memory.top
    cdef CellSums none
    cdef Shortlist own = new_shortlist(1, False, False)
    none.cells.count, own.leaders = 0, 1
    cdef Candidate part = beam.without_barred(whole, &none)
    if descend:
        supports.lists.append(own)
    if part is not None:
        beam.grow(part, REFILL_WIDTH, by_relaxed, False)
    memset(beam.barred, 0, supports.domain.problem.features)
    if descend:
        beam.swap(MOST_FITS, last_work)
        supports.lists.pop()
    beam.w.memory.top = mark
    return 0


cdef int swap_variables(Beam beam, Shortlist sets, set done, double last_work) except -1:
    """Replace each variable in turn, in the best set of variables that has not been through this yet."""
    cdef Supports supports = beam.supports
    cdef Candidate leader
    cdef int j
    for leader in sets.members:
        if leader.variables_key not in done:
            done.add(leader.variables_key)
            for j in range(1, leader.count):
                if supports.new_variable_key(leader.lines, j, leader.lines[j].feature):
                    bar_variable(beam, supports.variable[leader.lines[j].feature])
                    refill(beam, leader, True, False, last_work)
            return beam.swap(MOST_FITS, last_work)
    return 0


cdef int restart_nearby(Beam beam, Candidate leader, int turn, double last_work) except -1:
    """Replace two to four features, picked by a hash, and the rest of the first one's variable."""
    cdef int k, feature
    for k in range(2 + turn % 3):
        feature = leader.lines[1 + hash_of(4 * turn + k) % (leader.count - 1)].feature
        beam.barred[feature] = True
        if k == 0 and beam.supports.variable[feature] >= 0:
            bar_variable(beam, beam.supports.variable[feature])
    return refill(beam, leader, turn % 2 == 0 or beam.supports.domain.problem.free_scale, True, last_work)


cdef int search_further(Beam beam, Candidate empty, Shortlist sets, int width, double first_work) except -1:
    """The moves of a thorough run, for as long as its work allows."""
    cdef Supports supports = beam.supports
    cdef Meter* meter = &beam.w.meter
    cdef Candidate best = supports.incumbent()
    cdef double units = width * (beam.max_size if best is None else min(beam.max_size, best.count + 1))
    cdef double work = THOROUGH_WORK + THOROUGH_WORK_PER_ENTRY * supports.domain.rows * supports.domain.count
    cdef double last_work = first_work + units * work * (1 if sets is None else VARIABLES_EFFORT)
    cdef int turn = 0, improved = 0
    cdef set done = set()
    supports.best.leaders, supports.best.size = 2 * width, 3 * width
    for candidate in supports.fits.values():
        if candidate is not None and (<Candidate> candidate).rounded:
            supports.best.add(candidate)
    beam.swap(MOST_FITS, last_work)
    if not supports.domain.problem.free_scale and meter.work < last_work:
        beam.grow(empty, width, False, False)
        beam.swap(MOST_FITS, last_work)
    while meter.work < last_work and turn < improved + PATIENCE * units and supports.best.members:
        best, turn = supports.best.members[0], turn + 1
        if sets is not None and turn % 2:
            swap_variables(beam, sets, done, last_work)
        elif best.count > 2:
            restart_nearby(beam, best, turn, last_work)
        if supports.best.members[0] is not best:
            improved = turn
    return 0


cdef Shortlist watch(Beam beam, Py_ssize_t size, Py_ssize_t leaders, bint by_relaxed, bint one_per_set):
    cdef Shortlist shortlist = new_shortlist(size, by_relaxed, one_per_set)
    shortlist.leaders = leaders
    beam.supports.lists.append(shortlist)
    return shortlist


cdef int finish(Supports supports, Shortlist shortlist, Py_ssize_t searched) except -1:
    cdef Candidate candidate
    for candidate in shortlist.members:
        offer_candidate(supports, candidate)
    for candidate in shortlist.members[:searched]:
        search_briefly(supports, candidate)
    return 0


cdef void fit_list_to_beam(Shortlist best, int width, bint thorough) noexcept:
    best.size = width + width // 2
    best.leaders = width if thorough else max(3 * width // 4, 1)


cdef int search_from_empty(
    Search* s, const Node* domain, int width, int widest, int pool_size, bint thorough, bint ask_host
) except -1:
    """Return whether the host has a model as good as the best that was found."""
    cdef double first_work = s.w.meter.work
    cdef Beam beam = new_beam(s, domain, ask_host)
    cdef Supports supports = beam.supports
    cdef Shortlist sets = None
    cdef Node node
    cdef CellSums none
    none.cells.count = 0
    fit_list_to_beam(supports.best, width, thorough)
    beam.overlaps = find_overlaps(s.w, domain)
    if supports.most_variables:
        sets = watch(beam, 2 * width, width + width // 2, True, True)
    if pool_size > 1:
        beam.pool = watch(beam, pool_size, pool_size // 4, False, False)
        beam.pool.tie, beam.pool.cutoff = 0, &s.goal.cutoffs.cutoff
    copy_node(s.w, domain, domain.chosen, &node)
    cdef Candidate empty = supports.fitted(&node, &none, INFINITY)
    if empty is None:
        return 0
    supports.enter(empty)
    beam.offer_now_and_then()
    beam.grow(empty, width, True, False)
    cdef Candidate best = supports.incumbent()
    if widest > width and (best is None or best.objective < SEPARATING_SHARE * empty.objective):
        width = widest
        fit_list_to_beam(supports.best, width, thorough)
        beam.grow(empty, width, True, False)
    if sets is not None:
        beam.grow(empty, width, True, True)
    beam.swap((2 if sets is None else 6) * width + beam.max_size + pool_size, INFINITY)
    if thorough:
        search_further(beam, empty, sets, width, first_work)
    finish(supports, supports.best, width if ask_host else 1 + thorough)
    if beam.pool is not None:
        finish(supports, beam.pool, pool_size)
    best = supports.incumbent()
    return best is not None and s.goal.cutoffs.cutoff < best.objective + SAME_FIT


cdef int search_from(Search* s, const Node* domain, Node* start) except -1:
    """Round the support of `start`, and swap features for as long as that helps."""
    cdef Beam beam = new_beam(s, domain, s.goal.every_model)
    cdef CellSums none
    none.cells.count, beam.supports.best.leaders = 0, 1
    cdef Candidate first = beam.supports.fitted(start, &none, INFINITY)
    if first is not None:
        beam.supports.enter(first)
        beam.swap(2 * beam.max_size + 1, INFINITY)
        finish(beam.supports, beam.supports.best, 1)
    return 0
