# Branching on variables, under a limit on how many are used.
#
# Each undecided variable in turn is required to have a used feature, and is then dropped. The parts are
# disjoint, and with the part that uses none of them they cover the node. A relaxation on all features of the
# variables that are left closes most sets of variables before any feature is chosen.

cdef int places_to_branch_on(const Proof* proof, const Node* node, int room) noexcept nogil:
    """How many more variables may be used; 0 if that limit cannot bind. This marks the variables."""
    if node.problem.variable_row < 0 or node.extra:
        return 0
    cdef VariableCounts counts = mark_variables(proof, node)
    cdef int places = node.problem.max_variables - counts.in_use - counts.pending, j
    for j in range(node.chosen, node.count if places < room - counts.pending else 0):
        if is_undecided(proof, &node.columns[j]):
            return places
    return 0


cdef int is_closed_by_relaxing(Search* s, Node* node) except -1 nogil:
    cdef Mark mark = s.w.memory.top
    cdef Relaxation relaxed
    if node.count <= MOST_COLUMNS and cutoff(s.proof) < INFINITY:
        relax(s.w, node, NULL, loss_limit(s.proof, node), 1e-9, QUICK, &relaxed)
    s.w.memory.top = mark
    return is_closed(s.proof, node)


cdef int visit_variable_set(Search* s, Node* node) except -1 nogil:
    """Search a node whose last variable has just been decided."""
    if propagate(s.w, s.proof, node):
        merge_if_coded(s.w, node)
        if not is_closed_by_relaxing(s, node):
            visit(s, node, NULL)
    return 0


cdef int branch_on_variables(Search* s, Node* node, int places) except -1 nogil:
    """`places` is how many more variables may be used. The variables must have been marked."""
    cdef Workspace* w = s.w
    cdef Mark start = w.memory.top, mark
    cdef Node child
    cdef int decided = put_decided_first(w, s.proof, node), end, j
    w.meter.counts[<int> NODES] += 1
    w.meter.counts[<int> VARIABLE_SPLITS] += 1
    if node.count <= MOST_COLUMNS:
        order_variables(w, node, decided)
    while decided < node.count:
        log_step(s.proof, "VARIABLE", node, node.columns[decided].variable)
        end, mark = end_of_variable(node, decided), w.memory.top
        copy_node(w, node, node.count if places > 1 else end, &child)
        child.required += 1
        for j in range(decided, end):
            child.columns[j].required = True
        if places > 1:
            visit(s, &child, NULL)
        else:
            visit_variable_set(s, &child)
        w.memory.top = mark
        memmove(node.columns + decided, node.columns + end, (node.count - end) * sizeof(Column))
        node.count -= end - decided
        merge_if_coded(w, node)
        if is_closed_by_relaxing(s, node):
            break
        if decided == node.count:
            visit(s, node, NULL)
        elif stops_splitting(s):
            leave_open(s, node)
            break
    w.memory.top = start
    return 0
