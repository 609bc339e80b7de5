# The heuristics, as a Searcher calls them.


cdef int run_beam(Searcher searcher, task, int width, int pool_size) except -1:
    cdef Node node
    if searcher.load(task, &node):
        new_beam(&searcher.s, &node).run(width, pool_size)
    return 0


cdef int improve_model(
    Searcher searcher, task, dict values, double intercept, double scale, bint whole
) except -1:
    cdef Node node
    cdef Candidate start = Candidate.__new__(Candidate)
    if not searcher.load(task, &node):
        return 0
    cdef Beam beam = new_beam(&searcher.s, &node)
    start.values, start.intercept, start.scale = values, intercept, scale
    if whole:
        start = try_points(&searcher.s, &node, start, INFINITY)
    else:
        start = beam.fitted(start)
        start = None if start is None else round_support(&searcher.s, &node, start, 0)
    if start is not None:
        beam.starts.append(start)
        beam.polish(1)
    return 0
