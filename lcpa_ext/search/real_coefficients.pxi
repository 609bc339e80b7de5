# Nodes in which only continuous coefficients, and perhaps a free scale and intercept, are still open.
#
# Their relaxation, with the constraints priced, is the problem itself. So its minimum is offered, and its
# plane closes the node.

cdef enum:
    NARROW_REAL_RANGE = 100  # log-odds, over which a plane's rounding comes to about 1e-11


cdef int offer_near_values(Search* s, const Node* node) except -1 nogil:
    """Fix each coefficient in turn as near to its relaxed value as the constraints allow, and offer that."""
    cdef Column* column
    cdef Node model
    cdef double inside = 0, points
    cdef int j
    copy_node(s.w, node, node.count, &model)
    for j in range(1, model.count):
        column = &model.columns[j]
        if column.low < column.high:
            if has_term_rows(model.problem):
                inside = min(inside_of_range(column), (column.high - column.low) / 2)
            points = clamp(relaxed_points(&model, j), column.low + inside, column.high - inside)
            column.low = column.high = points or least_points(column)
            if not propagate(s.w, s.goal, &model):
                return 0
    return offer_points(s, &model)


cdef int relax_exactly(Workspace* w, Node* node) except -1 nogil:
    """Rows that a free scale separates keep a slope too small for Newton's method to remove, and too large to
    be forgiven. Their loss is then all but 0, so a second plane is made without them."""
    cdef Relaxation relaxed
    cdef Newton* newton = &relaxed.newton
    cdef Node level
    cdef Plane plane
    relax(w, node, NULL, INFINITY, 1e-13, EXACT, &relaxed)
    if node.problem.free_scale and node.bound < relaxed.estimate - fitted_ray_gap():
        copy_node(w, node, node.count, &level)
        evaluate(w, &level, &newton.e)
        drop_certain_rows(w, &level, &newton.e, fitted_ray_gap())
        differentiate(w, &level, &newton.e, level.count, NULL)
        propose_step(w, &level, newton)
        try_plane(w, &level, newton, INFINITY, 0, &plane)
        share_bound(&level, node)
    return 0


cdef int relax_with_constraints(Workspace* w, Node* node) except -1 nogil:
    """Return whether some constraint is on an open range. If none is, nothing is done."""
    cdef Problem problem
    cdef Node priced
    cdef int j
    if not (has_term_rows(node.problem) and with_priced_rows(w, node, &problem, &priced)):
        return 0
    relax_exactly(w, &priced)
    share_bound(&priced, node)
    node.scale = priced.scale
    for j in range(node.count):
        node.columns[j].value = priced.columns[j].value
    return 1


cdef bint is_closed_by_offering(Search* s, Node* node) except -1 nogil:
    """Offer the model at a relaxed node's values. That usually takes the cutoff down to the node's bound."""
    cdef Goal here
    if node.bound + least_penalty(node) < s.goal.cutoffs.cutoff:
        offer_near_values(s, node)
    narrow_to_support(s.goal, node, &here)
    return is_closed(&here, node)


cdef int cut_real_range(Search* s, const Node* node, int j, double points) except -1 nogil:
    """The two parts share the cut, and so cover the range. The one with the relaxed value goes first."""
    cdef Mark mark = s.w.memory.top
    cdef Node part
    cdef int turn
    for turn in range(2):
        copy_node(s.w, node, node.count, &part)
        if (turn == 0) == (relaxed_points(node, j) < points):
            part.columns[j].high = points
        else:
            part.columns[j].low = points
        visit(s, &part, NULL)
        s.w.memory.top = mark
    return 0


cdef bint split_real_range(Search* s, const Node* node) except -1 nogil:
    """Cut a range where that can close the node, and return whether there was such a place.

    Under a fixed scale a plane's rounding counts over the whole range, so one that is far wider than its
    value is cut outside that. Under a limit on magnitudes, the largest coefficient's sign is settled.
    """
    cdef const Column* column
    cdef double far
    cdef int largest = 0, j
    for j in range(1, node.count):
        column = &node.columns[j]
        far = INFINITY
        if not node.problem.free_scale and column.size > 0:
            far = (2 * fabs(column.value) + NARROW_REAL_RANGE / column.size) / node.scale
        if column.low < far < column.high or column.low < -far < column.high:
            cut_real_range(s, node, j, far if column.low < far < column.high else -far)
            return True
        if limits_points(node) and column.low < 0 < column.high:
            if not largest or fabs(column.value) > fabs(node.columns[largest].value):
                largest = j
    if largest:
        cut_real_range(s, node, largest, 0)
    return largest > 0


cdef int search_real_coefficients(Search* s, Node* node) except -1 nogil:
    """If rounding keeps the node open, the search claims no more than its bound."""
    cdef Mark mark = s.w.memory.top
    relax_exactly(s.w, node)
    cdef bint closed = is_closed_by_offering(s, node)
    if not closed and relax_with_constraints(s.w, node):
        closed = is_closed_by_offering(s, node)
    s.w.memory.top = mark
    if not (closed or split_real_range(s, node)):
        s.goal.unproved = min(s.goal.unproved, node.bound + least_penalty(node))
    return 0
