# The heuristics, as a Searcher calls them.


cdef int run_beam(Searcher searcher, task, int width, int widest, int pool_size, bint thorough) except -1:
    """Asking the host about its own rules is slow, so that is put off until it turns the best model down."""
    cdef Node domain
    cdef bint host_has_rules = searcher.goal.every_model, ask_host = host_has_rules and pool_size > 1
    if searcher.load(task, &domain):
        if not search_from_empty(&searcher.s, &domain, width, widest, pool_size, thorough, ask_host):
            if host_has_rules and not ask_host:
                search_from_empty(&searcher.s, &domain, width, widest, pool_size, thorough, True)
    return 0


cdef int improve_model(
    Searcher searcher, task, dict values, double intercept, double scale, bint whole
) except -1:
    """Features that the task rules out are left out, and those that it requires are put in."""
    cdef Node domain, start, model
    cdef Column* column
    cdef int j
    if not searcher.load(task, &domain):
        return 0
    copy_node(&searcher.w, &domain, domain.count, &start)
    for j in range(domain.chosen, domain.count):
        if domain.columns[j].feature in values:
            start.columns[start.chosen] = domain.columns[j]
            start.chosen += 1
    start.count, start.scale, start.columns[0].value = start.chosen, scale, intercept
    copy_node(&searcher.w, &start, start.count, &model)
    for j in range(1, start.count):
        column = &model.columns[j]
        column.value = values.get(column.feature, 0)
        column.low, column.high = max(column.low, column.value), min(column.high, column.value)
        start.columns[j].value = column.value * (scale if whole else 1)
    if whole:
        offer_points(&searcher.s, &model)
    return search_from(&searcher.s, &domain, &start)
