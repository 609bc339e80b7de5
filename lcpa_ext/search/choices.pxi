# Nodes with choices: see base/choices.pxi.


cdef inline double limit_for_choices(const Search* s, const Node* node) noexcept nogil:
    """What the estimates that make and split choices aim at."""
    return loss_limit(s.proof, node) + s.costs[0].choice_caution * node.problem.row_weight


cdef int branch_on_choice(Search* s, Node* node) except -1 nogil:
    """Each model has a first alternative that it uses."""
    cdef Mark mark = s.w.memory.top
    cdef Node child
    s.w.meter.counts[<int> CHOICES_SPLIT] += 1
    for _ in range(release_choice(node, choice_to_split(s.w, s.shrunk, node))):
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
    relax(s.w, node, NULL, loss_limit(s.proof, node), 1e-9, SMOOTH, &relaxed)
    s.w.memory.top = mark
    if is_closed(s.proof, node):
        return 0
    learn_from_open_choices(s.costs)
    return branch_on_choice(s, node)


cdef int revise_choices(Search* s, Node* node, int room) except -1 nogil:
    """Split a choice that leaves too much open, or restate a required variable as a choice, which fills its
    place on the card. Return whether either was done, and the node has so been searched."""
    cdef double limit = limit_for_choices(s, node)
    cdef int size = 0
    if node.extra:
        forget_open_choices(s.costs)
        if is_too_loose(s.w, s.shrunk, node, room, limit):
            branch_on_choice(s, node)
            return 1
    if node.required and room > 2 and may_make_choices(s.proof, node):
        size = gather_required(s.w, s.shrunk, node, room, limit)
    if size:
        s.w.meter.counts[<int> REQUIRED_AS_CHOICES] += 1
        add_choice(node, size)
        visit(s, node, NULL)
    return size
