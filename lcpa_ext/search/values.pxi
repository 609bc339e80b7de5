# Branch and bound on the values of points.
#
# A node is split three ways on one column: one whole value, all below and all above. Those cover its range.
# For a chosen column that value is the nearest to its relaxed one. For a free column it is 0, so that every
# part drops it or pays for it: where columns are collinear, as all the categories of a variable are, the
# relaxed value is arbitrary, and the loss is the same on both sides of it.

cdef int search_model(Search* s, Node* node) except -1 nogil:
    """The node holds one choice of whole points."""
    cdef Node given
    if has_mean_offsets(s.root, node):
        on_given_rows(s.w, s.root, node, &given)
        node = &given
    if has_real_range(node):
        return search_real_coefficients(s, node)
    if not node.problem.free_scale:
        return close_points(s.w, s.goal, s.root, node)
    cdef double loss = calibrate(s.w, node, s.goal.cutoffs.cutoff - least_penalty(node))
    return close_ray(s.w, s.goal, s.root, node, loss)


cdef bint is_closed_with_costs(Search* s, Goal* goal, Node* node) except -1 nogil:
    """Relax a support again with its points' costs, which the plain relaxation does not see. It is then split
    around the new values."""
    cdef Mark mark = s.w.memory.top
    cdef BudgetRelaxation r = budget_relaxation(loss_limit(goal, node), BUDGET_ACCURACY, on_lattice(node))
    if node.problem.free_scale or node.chosen < node.count or not has_costs_to_relax(node):
        return False
    r.passes = 1
    relax_within_budget(s.w, node, node, &r)
    s.w.memory.top = mark
    return is_closed_by_objective(goal, r.objective)


cdef int split_values(Search* s, Node* node, const Expansion* given) except -1 nogil:
    """Search a propagated node. `given`, unless NULL, is an expansion on the same rows and columns."""
    if node.extra:
        return close_or_split_choices(s, node)
    if is_single(node) and not (has_real_range(node) or has_mean_offsets(s.root, node)):
        return search_model(s, node)
    cdef Mark mark = s.w.memory.top
    cdef Relaxation relaxed
    cdef Effort effort = SMOOTH if node.chosen == node.count else SHARP
    cdef Goal narrowed
    cdef Goal* here = s.goal
    if node.by_value and node.chosen == node.count:  # most supports close sooner than the host could answer
        narrow_to_support(s.goal, node, &narrowed)
        here = &narrowed
    s.w.meter.counts[<int> NODES] += 1
    cdef double intercept = recall_newest(s, node) if node.chosen == node.count else INFINITY
    if intercept < INFINITY and node.columns[node.count - 1].value != 0:
        given = NULL  # it is around 0
    relax(s.w, node, given, loss_limit(here, node), 1e-12, effort, &relaxed)
    remember_newest(s, node, intercept)
    cdef bint lists = node.chosen == node.count and not node.by_value
    node.by_value = True
    if not (is_closed(here, node) or loses_ties(here, node)):
        if is_single(node) if has_real_range(node) else has_one_choice_of_points(node):
            search_model(s, node)
        elif not is_closed_with_costs(s, here, node):
            if not (lists and search_listed_points(s, node, &relaxed)):
                split_three_ways(s, node, &relaxed.newton.e, mark)
    s.w.memory.top = mark
    return 0


cdef bint continue_by_values(Search* s, Node* node) except -1 nogil:
    """A search by values goes on as one while many supports are left, and then turns to supports."""
    cdef int room = room_left(s.goal, node)
    if node.by_value and worth_relaxing(s.known, node, suits_bits(node, room), room):
        split_values(s, node, NULL)
        return True
    node.by_value = False
    return False


cdef int split_three_ways(Search* s, const Node* node, const Expansion* e, Mark before) except -1 nogil:
    cdef Workspace* w = s.w
    cdef int j = column_to_split(w, node, e), part
    cdef double points = relaxed_points(node, j), middle = rint(points) if j < node.chosen else 0
    cdef bint upwards = points > middle or (points == middle and middle < 0)
    cdef Node child
    cdef Column* column
    if node.chosen < node.count or node.rows > 65536 or e.smoothing:
        e, w.memory.top = NULL, before  # too large to keep at every depth, or of no use to the children
    cdef Mark mark = w.memory.top
    for part in range(3):
        copy_node(w, node, node.count, &child)
        column = &child.columns[j]
        if part == 0:
            column.low = column.high = middle
        elif (part == 1) == upwards:
            column.low = middle + least_points(column)
        else:
            column.high = middle - least_points(column)
        if column.low <= column.high:
            if j >= node.chosen and column.low == column.high == 0:
                drop(&child, j)
                merge_if_coded(w, &child)
            visit(s, &child, e)
        w.memory.top = mark
    return 0
