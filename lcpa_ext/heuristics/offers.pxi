# Handing the heuristics' models to the host. They are fitted again on the true rows first.


cdef int offer_candidate(Supports supports, Candidate candidate) except -1:
    """A rounding's objective is for a rough scale, so one just over the cutoff is tried too."""
    cdef Search* s = supports.s
    cdef Mark mark = s.w.memory.top
    cdef Node node
    cdef int j
    if candidate.offered or not candidate.rounded or candidate.objective > 1.001 * s.goal.cutoffs.cutoff:
        return 0
    supports.load(candidate, &node)
    candidate.offered, node.scale, node.columns[0].value = True, candidate.scale, candidate.lines[0].points
    for j in range(1, node.count):
        node.columns[j].low = node.columns[j].high = candidate.lines[j].points
    with nogil:
        offer_points(s, &node)
    s.w.memory.top = mark
    return 0


cdef int search_briefly(Supports supports, Candidate candidate) except -1:
    """Branch and bound on the candidate's support, cut short."""
    cdef Search brief = supports.s[0]
    cdef Workspace* w = brief.w
    cdef Mark mark = w.memory.top
    cdef Node node
    if candidate.relaxed < brief.goal.cutoffs.cutoff:
        supports.load(candidate, &node)
        with nogil:
            merge_if_coded(w, &node)
            brief.last_work = w.meter.work + FINAL_SEARCH_WORK * (node.rows + 100) * node.count
            brief.open_tasks = NULL
            visit(&brief, &node, NULL)
    w.memory.top = mark
    return 0
