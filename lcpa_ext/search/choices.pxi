# Nodes with choices: see base/choices.pxi.


cdef inline bint may_make_choices(const Search* s, const Node* node) noexcept nogil:
    return worth_choices(node, objective_limit(s.goal))


cdef int split_choice(Search* s, Node* node) except -1 nogil:
    """Each model has a first alternative that it uses."""
    cdef Mark mark = s.w.memory.top
    cdef Node child
    cdef int first = start_of_choice(node, choice_to_split(s.w, s.shrunk, node))
    s.w.memory.top = mark
    s.w.meter.counts[<int> CHOICES_SPLIT] += 1
    cdef int size = release_choice(node, first)
    log_step(s.goal, "CHOICE", node, size)
    for _ in range(size):
        copy_node(s.w, node, node.count, &child)
        add_choice(&child, 1)
        visit(s, &child, NULL)
        s.w.memory.top = mark
        drop(node, node.chosen)
    return 0


cdef int close_or_split_choices(Search* s, Node* node) except -1 nogil:
    """Search a node that has choices, and no free features."""
    cdef Mark mark = s.w.memory.top
    cdef Relaxation relaxed
    s.w.meter.counts[<int> NODES] += 1
    relax(s.w, node, NULL, loss_limit(s.goal, node), 1e-9, SMOOTH, &relaxed)
    s.w.memory.top = mark
    if is_closed(s.goal, node):
        return 0
    return split_choice(s, node)


cdef bint make_required_a_choice(Workspace* w, Node* node, int j) except -1 nogil:
    """If column j is of a required variable with no chosen column, every model uses one of that variable's
    free columns. As a choice they fill its place on the card. Return whether they were made one."""
    cdef Order order
    cdef int k
    if not (node.chosen <= j < node.count and node.columns[j].required):
        return False
    cdef int variable = node.columns[j].variable
    if first_of_variable(node, variable) < node.chosen:
        return False
    start_order(w, node.count, &order)
    for k in range(node.chosen, node.count):
        if node.columns[k].variable == variable:
            add_to_order(&order, k)
    add_choice(node, apply_order(w, node, &order, node.chosen, node.count))
    return True


cdef bint split_or_make_choice(Search* s, Node* node) except -1 nogil:
    """Split a choice that leaves too much open, or restate a required variable as a choice.

    The estimates need a shrunken fit. If no ancestor in this task has made one, it is made here.
    """
    cdef Workspace* w = s.w
    cdef int room = room_left(s.goal, node), j = 0
    cdef bint may_restate = node.required and room > 2 and may_make_choices(s, node), too_loose = False
    cdef double limit = loss_limit(s.goal, node)
    cdef QuadraticFit chosen
    cdef ShrunkFit* shrunk
    if not (node.extra or may_restate):
        return False
    if s.shrunk == NULL:
        if not (can_afford_shrunk_fit(node) if node.extra else worth_fit_for_choices(node, room)):
            return False
        shrunk = <ShrunkFit*> take(w, sizeof(ShrunkFit))  # the C stack is too small for one at every depth
        fit_shrunk(w, node, room, loss_limit(s.goal, node, 1), NULL, shrunk)
        share_with_subtree(s, shrunk)
    cdef Mark mark = w.memory.top
    fit_chosen_quadratic(w, s.shrunk, node, &chosen)
    if node.extra:
        too_loose = is_too_loose(w, &chosen, node, room, limit)
    if may_restate and not too_loose:
        j = required_to_choose(w, &chosen, node, room, limit)
    w.memory.top = mark
    if too_loose:
        split_choice(s, node)
        return True
    if make_required_a_choice(w, node, j):
        w.meter.counts[<int> REQUIRED_AS_CHOICES] += 1
        visit(s, node, NULL)
        return True
    return False
