# Branching on supports: the chosen features alone, and then each free feature taken and dropped in turn.

cdef int visit_children(Search* s, Node* node, int room, int tail, const Expansion* shared) except -1 nogil:
    """Search the chosen features alone; then, for each free one before the tail, take it and then drop it.

    Similar features are taken together, as a choice.
    """
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef Node child
    cdef int free = node.count - node.chosen, dropped = 0, merge_after = 1, size = 1
    cdef bint gathers = room > 1 and free > tail + 1 and s.shrunk != NULL and may_make_choices(s.proof, node)
    cdef QuadraticFit chosen
    copy_node(w, node, node.chosen, &child)
    if node.min_size < node.chosen:
        if shared == NULL:
            merge_if_coded(w, &child)
        visit(s, &child, shared)
    node.min_size = max(node.min_size, places_taken(node) + 1)
    w.memory.top = mark
    if gathers:
        fit_chosen_quadratic(w, s.shrunk, node, &chosen)
    while free > tail and room_left(s.proof, node) > 0:
        if suits_bits(node, node.chosen, room):
            if not worth_splitting(s.costs, node, free - 1, room - 1):
                return enumerate_supports(s, node, tail)
        if dropped and (stops_splitting(s) if room > 1 else out_of_budget(s)):
            return leave_open(s, node)
        mark = w.memory.top
        if gathers:
            size = gather_alternatives(w, &chosen, node, room, tail, limit_for_choices(s, node))
            w.meter.counts[<int> CHOICES_MADE] += size > 1
        copy_node(w, node, node.count if room > 1 else node.chosen + 1, &child)
        add_choice(&child, size)
        if room == 1 and shared == NULL:
            merge_if_coded(w, &child)
        visit(s, &child, shared)
        w.memory.top = mark
        for _ in range(size):
            drop(node, node.chosen)
        free, dropped = free - size, dropped + size
        if dropped >= merge_after and free > tail and room > 1 and not out_of_budget(s):
            merge_after = dropped + 1 if merge_if_coded(w, node) else 2 * dropped + 1
    return 0


cdef int branch_on_supports(Search* s, Node* node, bint on_bits, int room) except -1 nogil:
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef int free = node.count - node.chosen, tail = 0, longer
    cdef double expected = plain_work(s.costs, node, on_bits, free, room), before
    cdef bint only_subsets = prefers_subset_bound(s.costs, node, on_bits, free, room)
    cdef bint planned = not only_subsets and worth_planning(s.costs, node, on_bits, free, room)
    cdef const ShrunkFit* inherited = s.shrunk
    cdef ShrunkFit shrunk
    cdef Plan plan
    cdef const Expansion* shared = NULL
    w.meter.counts[<int> NODES] += 1
    if planned:
        make_plan(w, node, &plan)
        tail = find_tail(s, node, &plan, on_bits, room)
        if room == 1 and not on_bits and most_levels(node) == 0:
            shared = &plan.e
        else:
            w.memory.top = mark
    if tail < free and (only_subsets or worth_subset_bound(s.costs, node, on_bits, free, room, tail)):
        longer = lengthen_tail(s, node, room, tail, &shrunk)
        learn_subset_saving(&s.costs[on_bits], room, free, tail, longer)
        tail, s.shrunk, w.memory.top = longer, &shrunk, shrunk.before_rows
    elif tail + 1 < free and planned and worth_shrunk_fit(s.costs, s.proof, node, on_bits, free, room, tail):
        fit_shrunk(w, node, room - 1, loss_limit(s.proof, node, 1), s.shrunk, &shrunk)
        s.shrunk, w.memory.top = &shrunk, shrunk.before_rows
    else:
        forget_subset_failures(&s.costs[on_bits], room)
    log_step(s.proof, "SUPPORTS", node, tail)
    before = w.meter.work
    visit_children(s, node, room, tail, shared)
    if not out_of_budget(s):
        if planned:
            learn_saving(&s.costs[on_bits], room, w.meter.work - before, expected)
        if room == 1 and not on_bits:
            learn_leaf_work(&s.costs[0], w.meter.work - before, free - tail + 1)
    w.memory.top, s.shrunk = mark, inherited
    return 0
