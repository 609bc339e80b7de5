# Splitting a node on one of its choices.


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
    return 0 if is_closed(s.proof, node) else branch_on_choice(s, node)
