# A card with many lines, from the relaxation of one set of variables. A beam would add them one at a time.

cdef int drop_weak_lines(Workspace* w, Node* node, const Expansion* e) except -1 nogil:
    """Backward elimination on the expansion: hold the free column at 0 that is missed least, for as long as
    that costs less than its penalty."""
    cdef double* variances = take_doubles(w, node.count)
    cdef Column* column
    cdef double least, cost
    cdef int weakest = 1, j
    while weakest:
        find_variances(w, node, e, variances)
        weakest, least = 0, 0
        for j in range(node.chosen, node.count):
            column = &node.columns[j]
            if column.low < column.high:
                cost = column.value ** 2 / (2 * variances[j] + 1e-300) - relaxed_fee(node, j)
                if cost < least:
                    weakest, least = j, cost
        if weakest:
            node.columns[weakest].low = node.columns[weakest].high = node.columns[weakest].value = 0
            minimise_expansion(w, node, e)
    return 0


cdef int round_all_columns(Search* s, Node* node) except -1 nogil:
    """Fit all of a node's columns, round them with 0 as a value like any other, and offer that."""
    cdef Rounded model = Rounded(INFINITY, 0, take_doubles(s.w, node.count))
    cdef Goal rules = s.goal[0]
    cdef Newton newton
    cdef int j
    rules.every_model = False
    converge(s.w, node, 1e-9, &newton)
    drop_weak_lines(s.w, node, &newton.e)
    if not propagate(s.w, s.goal, node) or node.count == 1:
        return 0
    converge(s.w, node, 1e-9, &newton)
    round_fit(s.w, &rules, node, &newton, INFINITY, has_term_rows(node.problem), False, &model)
    if model.loss < INFINITY:
        node.scale, node.columns[0].value = model.scale, model.points[0]
        for j in range(1, node.count):
            node.columns[j].low = node.columns[j].high = model.points[j]
        offer_points(s, node)
    return 0
