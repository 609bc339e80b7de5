# The native search. Each step splits a node into parts that together hold all of its models.

cdef enum:
    MOST_DEPTH = 300  # deeper nodes are handed back as tasks, which keeps the C stack small


cdef int visit(Worker* w, Node* node, const Expansion* given) except -1 nogil:
    """Offer every model of the node that is under the cutoff, or leave the part unsearched as tasks."""
    if not propagate(w, node):
        return 0
    if w.depth and (w.work > w.budget or w.depth > MOST_DEPTH):
        return leave_open(w, node)
    cdef int free = node.count - node.chosen, space = room(w, node)
    cdef bint on_bits = free > 0 and suits_bits(w, node, node.chosen, space)
    w.depth += 1
    if free == 0:
        branch_on_values(w, node, given)
    elif node.by_value and plain_work(w, node, on_bits, free, space) > 2 * planning_work(node, node.count):
        branch_on_values(w, node, NULL)
    elif on_bits and not worth_planning(w, node, True, free, space):
        w.nodes, node.by_value = w.nodes + 1, False
        enumerate_supports(w, node, 0)
    else:
        node.by_value = False
        branch_on_supports(w, node, on_bits, space)
    w.depth -= 1
    return 0


cdef int branch_on_supports(Worker* w, Node* node, bint on_bits, int space) except -1 nogil:
    cdef Mark mark = w.top
    cdef int free = node.count - node.chosen, tail = 0
    cdef double expected = plain_work(w, node, on_bits, free, space), before
    cdef double* saving = &w.costs[on_bits].saving[min(space, ROOMS - 1)]
    cdef bint planned = worth_planning(w, node, on_bits, free, space)
    cdef Plan plan
    cdef const Expansion* shared = NULL
    w.nodes += 1
    if planned:
        make_plan(w, node, &plan)
        tail = find_tail(w, node, &plan, on_bits, space)
        if space == 1 and not on_bits and most_levels(node) == 0:
            shared = &plan.e
        else:
            w.top = mark
    before = w.work
    visit_children(w, node, space, tail, shared)
    if w.work <= w.budget:
        if planned:
            saving[0] += 0.05 * (1 - min((w.work - before) / expected, 1.0) - saving[0])
        if space == 1 and not on_bits:
            w.costs[0].leaf_work += w.work - before
            w.costs[0].leaves += free - tail + 1
    w.top = mark
    return 0


cdef int visit_children(Worker* w, Node* node, int space, int tail, const Expansion* shared) except -1 nogil:
    """Search the chosen features alone; then, for each free one before the tail, take it and then drop it."""
    cdef Mark mark = w.top
    cdef Node child
    cdef int free = node.count - node.chosen, dropped = 0, merge_after = 1
    copy_node(w, node, node.chosen, &child)
    if node.min_size < node.chosen:
        if shared == NULL:
            merge_if_coded(w, &child)
        visit(w, &child, shared)
    node.min_size = max(node.min_size, node.chosen)
    w.top = mark
    while free > tail and room(w, node) > 0:
        if suits_bits(w, node, node.chosen, space) and not worth_planning(w, node, True, free - 1, space - 1):
            return enumerate_supports(w, node, tail)
        if dropped and w.work > w.budget:
            return leave_open(w, node)
        mark = w.top
        copy_node(w, node, node.count if space > 1 else node.chosen + 1, &child)
        child.chosen += 1
        if space == 1 and shared == NULL:
            merge_if_coded(w, &child)
        visit(w, &child, shared)
        w.top = mark
        drop(node, node.chosen)
        free, dropped = free - 1, dropped + 1
        if dropped >= merge_after and free > tail and space > 1:
            merge_after = dropped + 1 if merge_if_coded(w, node) else 2 * dropped + 1
    return 0
