# Splitting by variables, under a limit on how many are used.
#
# Each undecided variable in turn is required to have a used feature, and is then dropped. The parts are
# disjoint, and with the part that uses none of them they cover the node. A relaxation on all features of the
# variables that are left closes most sets of variables before any feature is chosen.

cdef int places_to_branch_on(const Goal* goal, const Node* node, int room) noexcept nogil:
    """How many more variables may be used; 0 if that limit cannot bind. This marks the variables."""
    if node.problem.variable_row < 0 or node.extra:
        return 0
    cdef VariableCounts counts = mark_variables(goal, node)
    cdef int places = node.problem.max_variables - counts.in_use - counts.pending, j
    if places >= room - counts.pending:
        return 0
    for j in range(node.chosen, node.count):
        if is_undecided(goal, &node.columns[j]):
            return places
    return 0


cdef int is_closed_by_relaxing(Search* s, Node* node) except -1 nogil:
    cdef Mark mark = s.w.memory.top
    cdef Relaxation relaxed
    if node.count <= MOST_COLUMNS and objective_limit(s.goal) < INFINITY:
        relax(s.w, node, NULL, loss_limit(s.goal, node), 1e-9, QUICK, &relaxed)
    s.w.memory.top = mark
    return is_closed(s.goal, node)


cdef int postpone(Search* s, Node* node) except -1 nogil:
    """Leave a node open with the bound and the values of its relaxation, which are then all but its best
    card."""
    cdef Relaxation relaxed
    relax(s.w, node, NULL, INFINITY, 1e-9, EXACT, &relaxed)
    if not is_closed(s.goal, node):
        with gil:
            (<list> s.open_tasks).append(as_task(node)._replace(postponed=True))
    return 0


cdef int visit_variable_set(Search* s, Node* node) except -1 nogil:
    """Search a node whose last variable has just been decided."""
    if propagate(s.w, s.goal, node):
        merge_if_coded(s.w, node)
        if is_closed_by_relaxing(s, node):
            return 0
        if s.open_tasks != NULL and is_dense(node, room_left(s.goal, node)):
            return postpone(s, node)
        visit(s, node, NULL)
    return 0


cdef int put_decided_first(Workspace* w, const Goal* goal, Node* node) except -1 nogil:
    """Move the columns of the undecided variables to the end, each variable's together, in the order of their
    first columns. Return where they start. The variables must have been marked."""
    cdef Mark mark = w.memory.top
    cdef uint8_t* listed = <uint8_t*> zeros(w, node.count)
    cdef Order order
    cdef int decided, j, k
    start_order(w, node.count, &order)
    for j in range(node.chosen, node.count):
        if not is_undecided(goal, &node.columns[j]):
            listed[j] = True
            add_to_order(&order, j)
    decided = node.chosen + order.count
    for j in range(node.chosen, node.count):
        if not listed[j]:
            for k in range(j, node.count):
                if node.columns[k].variable == node.columns[j].variable:
                    listed[k] = True
                    add_to_order(&order, k)
    apply_order(w, node, &order, node.chosen, node.count)
    w.memory.top = mark
    spend(w, node.count * (5 + 0.05 * node.count))
    return decided


# What is known of a node's undecided variables before any is tried.
cdef struct VariablePlan:
    Expansion own
    const Expansion* e  # around a fit of decided columns; NULL if the node is too wide for one
    double loss  # about the least with no undecided variable
    double* gains  # by slot: see tuning/variable_order.pxi
    double* bounds  # by slot: on the loss, if a column's variable is the last to be used


cdef int plan_variables(
    Workspace* w, const Goal* goal, Node* node, const Expansion* given, int places, VariablePlan* plan
) except -1 nogil:
    """As `put_decided_first`, with the undecided variables in the advised order."""
    cdef int decided = put_decided_first(w, goal, node), chosen = node.chosen
    cdef Order order
    plan.e, plan.gains, plan.bounds = NULL, take_rows(w, 1, node.count), take_rows(w, 1, node.count)
    if node.count > MOST_COLUMNS:
        return decided
    if given != NULL and places <= INHERITING_PLACES:
        inherit(w, node, given, &plan.own)
    else:
        merge_if_coded(w, node)
        node.chosen = decided
        fit_chosen(w, node)
        node.chosen = chosen
        expand(w, node, node.count, NULL, not node.problem.free_scale, &plan.own)
    plan.e = &plan.own
    cdef Mark mark = w.memory.top
    if places > 1:
        plan.loss = order_variables(w, node, plan.e, decided, &order, plan.gains)
    else:
        plan.loss = order_last_variables(w, node, plan.e, decided, &order, plan.gains)
    apply_order(w, node, &order, decided, node.count)
    w.memory.top = mark
    return put_decided_first(w, goal, node)  # an order may part a variable's columns


cdef double bound_with_columns(
    Search* s, const Node* node, const VariablePlan* plan, int decided, int first, int end
) except? -1 nogil:
    """Try to close the models that use only the decided columns and a range of others. Return their bound."""
    cdef Mark mark = s.w.memory.top
    cdef Relaxation relaxed
    cdef Node part
    copy_node(s.w, node, decided + end - first, &part)
    memcpy(part.columns + decided, node.columns + first, (end - first) * sizeof(Column))
    relax(s.w, &part, plan.e, loss_limit(s.goal, node), 1e-9, QUICK, &relaxed)
    s.w.memory.top = mark
    return part.bound


cdef int bound_last_variables(Search* s, const Node* node, VariablePlan* plan, int decided) except -1 nogil:
    """A model that adds one variable lies within any group that holds it, so weak ones are bounded
    together."""
    cdef double limit = loss_limit(s.goal, node), bound
    cdef int end = node.count, first, j
    while end > decided and may_close(plan.gains[node.columns[end - 1].slot], plan.loss - limit):
        first = start_of_group(node, plan.gains, decided, end, plan.loss - limit)
        first = max(min(first, end - 1), decided)
        while first > decided and node.columns[first - 1].variable == node.columns[first].variable:
            first -= 1
        bound = bound_with_columns(s, node, plan, decided, first, end)
        for j in range(first, end):
            plan.bounds[node.columns[j].slot] = bound
        end = first
    return 0


cdef int visit_with_variable(
    Search* s, const Node* node, const VariablePlan* plan, int decided, int places
) except -1 nogil:
    """Search the models that use the first undecided variable."""
    cdef Mark mark = s.w.memory.top
    cdef int end = end_of_variable(node, decided), j
    cdef Node child
    copy_node(s.w, node, node.count if places > 1 else end, &child)
    child.required += 1
    for j in range(decided, end):
        child.columns[j].required = True
    if places > 1:
        visit(s, &child, plan.e)
    else:
        if plan.e != NULL:
            share_known_bound(plan.bounds[child.columns[decided].slot], &child)
        if not is_closed(s.goal, &child):
            visit_variable_set(s, &child)
    s.w.memory.top = mark
    return 0


cdef int is_rest_closed(Search* s, Node* node, const VariablePlan* plan, int decided) except -1 nogil:
    """Whether the node is closed with all the undecided variables that it has left."""
    cdef double limit = loss_limit(s.goal, node)
    if plan.e == NULL:
        return is_closed_by_relaxing(s, node)
    cdef double gain = plan.gains[node.columns[decided].slot] if decided < node.count else 0
    if limit < INFINITY and may_close(gain, plan.loss - limit):
        share_known_bound(bound_with_columns(s, node, plan, decided, decided, node.count), node)
    return is_closed(s.goal, node)


cdef bint split_by_variables(Search* s, Node* node, const Expansion* given) except -1 nogil:
    cdef Workspace* w = s.w
    cdef Mark start = w.memory.top
    cdef VariablePlan plan
    cdef int places = places_to_branch_on(s.goal, node, room_left(s.goal, node)), columns = node.count, end
    if places == 0:
        return False
    cdef int decided = plan_variables(w, s.goal, node, given, places, &plan)
    w.meter.counts[<int> NODES] += 1
    w.meter.counts[<int> VARIABLE_SPLITS] += 1
    if places == 1 and plan.e != NULL:
        bound_last_variables(s, node, &plan, decided)
    while True:
        if (places > 1 or decided == node.count) and is_rest_closed(s, node, &plan, decided):
            break
        if decided == node.count:
            merge_if_coded(w, node)
            visit(s, node, NULL)
            break
        if places > 1 or node.count == columns:
            log_step(s.goal, "VARIABLE", node, node.columns[decided].variable)
        visit_with_variable(s, node, &plan, decided, places)
        end = end_of_variable(node, decided)
        memmove(node.columns + decided, node.columns + end, (node.count - end) * sizeof(Column))
        node.count -= end - decided
        if decided < node.count and stops_splitting(s):
            leave_open(s, node)
            break
    w.memory.top = start
    return True
