# Splitting by supports: the chosen features alone, and then each free feature taken and dropped in turn.

cdef int take_alternatives(
    Search* s, const QuadraticFit* chosen, Node* node, int room, int tail
) except -1 nogil:
    """Bring to the front some free columns before the tail, to be taken as one choice. Return how many."""
    cdef Mark mark = s.w.memory.top
    cdef Order order
    order_alternatives(s.w, chosen, node, room, tail, loss_limit(s.goal, node), &order)
    cdef int size = max(apply_order(s.w, node, &order, node.chosen, node.count - tail), 1)
    s.w.meter.counts[<int> CHOICES_MADE] += size > 1
    s.w.memory.top = mark
    return size


cdef int visit_children(Search* s, Node* node, int room, int tail, const Expansion* shared) except -1 nogil:
    """Search the chosen features alone; then, for each free one before the tail, take it and then drop it.

    Similar features are taken together, as a choice. `shared` is NULL unless the room is 1.
    """
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef Node child
    cdef int free = node.count - node.chosen, dropped = 0, merge_after = 1, size = 1
    cdef bint gathers = room > 1 and free > tail + 1 and s.shrunk != NULL and may_make_choices(s, node)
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
    while free > tail and room_left(s.goal, node) > 0:
        if suits_bits(node, room) and not worth_splitting(s.known, node, free - 1, room - 1):
            if enumerate_supports(s, node, tail):
                return 0
        if dropped and (stops_splitting(s) if room > 1 else out_of_work(s)):
            return leave_open(s, node)
        mark = w.memory.top
        if gathers:
            size = take_alternatives(s, &chosen, node, room, tail)
            log_step(s.goal, "ALTERNATIVES", node, size)
        copy_node(w, node, node.count if room > 1 else node.chosen + 1, &child)
        add_choice(&child, size)
        if room == 1 and shared == NULL:
            merge_if_coded(w, &child)
        visit(s, &child, shared)
        w.memory.top = mark
        for _ in range(size):
            drop(node, node.chosen)
        free, dropped = free - size, dropped + size
        if dropped >= merge_after and free > tail and room > 1 and not out_of_work(s):
            merge_after = dropped + 1 if merge_if_coded(w, node) else 2 * dropped + 1
    return 0


cdef bint needs_shrunk_fit(Search* s, const Node* node, bint on_bits, int room, int tail) noexcept nogil:
    """Whether a node that skips the subset bound should make that fit, for its choices or its children."""
    cdef int free = node.count - node.chosen
    if room < free - tail and may_make_choices(s, node) and worth_fit_for_choices(node, room):
        return True
    return worth_subset_bound(s.known, node, on_bits, free - 1, room - 1, 0)


cdef int split_by_supports(Search* s, Node* node) except -1 nogil:
    """Order the free features, close a tail of them, and search the children that the others give."""
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef int free = node.count - node.chosen, room = room_left(s.goal, node), tail = 0, longer
    cdef bint on_bits = suits_bits(node, room)
    cdef double expected = plain_work(s.known, node, on_bits, free, room), before
    cdef bint only_subsets = prefers_subset_bound(s.known, node, on_bits, free, room)
    cdef bint planned = not only_subsets and worth_planning(s.known, node, on_bits, free, room)
    cdef const Expansion* shared = NULL
    cdef ShrunkFit* own
    cdef Plan plan
    w.meter.counts[<int> NODES] += 1
    if planned:
        make_plan(w, node, &plan)
        tail = find_tail(s, node, &plan, on_bits, room)
        if room == 1 and most_levels(node) == 0:
            shared = &plan.e
        else:
            w.memory.top = mark
    if tail < free and (only_subsets or worth_subset_bound(s.known, node, on_bits, free, room, tail)):
        own = <ShrunkFit*> take(w, sizeof(ShrunkFit))
        longer = lengthen_tail(s, node, room, tail, own)
        learn_subset_saving(s.known, on_bits, room, free, tail, longer)
        share_with_subtree(s, own)
        tail = longer
    elif tail + 1 < free and planned and needs_shrunk_fit(s, node, on_bits, room, tail):
        own = <ShrunkFit*> take(w, sizeof(ShrunkFit))
        fit_shrunk(w, node, room - 1, loss_limit(s.goal, node, 1), s.shrunk, own)
        share_with_subtree(s, own)
    else:
        forget_subset_failures(s.known, on_bits, room)
    log_step(s.goal, "SUPPORTS", node, tail)
    before = w.meter.work
    visit_children(s, node, room, tail, shared)
    if not out_of_work(s):
        if planned:
            learn_saving(s.known, on_bits, room, w.meter.work - before, expected)
        if room == 1 and not on_bits:
            learn_from_fits(s.known, w.meter.work - before, free - tail + 1)
    w.memory.top = mark
    return 0
