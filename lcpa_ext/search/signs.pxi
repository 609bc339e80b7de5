# Under a free scale: splitting a column that dwarfs the others, such as a raw income, on its sign.

cdef int is_closed_at_each_size(Search* s, const Node* node) except -1 nogil:
    """For a node with a dominant column chosen, beside which the others' gains are small and add up.

    The best r of them are then those with the steepest slopes, and the plane of their fit bounds all models
    that add exactly r.
    """
    cdef Workspace* w = s.w
    cdef Mark start = w.memory.top, mark
    cdef Node sized, leading
    cdef Newton newton
    cdef Plane plane, whole
    cdef Dual dual
    cdef int closed = 1, steepest, added
    if node.extra or objective_limit(s.goal) == INFINITY:
        return 0
    copy_node(w, node, node.count, &sized)
    allocate_plane(w, node, &whole)
    mark = w.memory.top
    for added in range(room_left(s.goal, node) + 1):
        copy_node(w, &sized, node.chosen + added, &leading)
        converge(w, &leading, 1e-12, &newton)
        closed = try_plane(w, &leading, &newton, INFINITY, 0, &plane) > 0
        if closed:
            sized.max_size = sized.min_size = node.chosen - 1 + added
            dual.residual, dual.price = <double*> plane.residual, plane.price
            memcpy(sized.columns, leading.columns, leading.count * sizeof(Column))
            sized.scale = leading.scale
            closed = is_closed_by_dual(w, s.goal, &sized, &dual, &whole) or sized.min_size < node.min_size
        if not closed or leading.count == node.count:
            break
        steepest = steepest_column(&sized, leading.count, whole.slope)
        if leading.count < steepest < node.count:
            swap_columns(&sized, leading.count, steepest)
        sized.max_size, w.memory.top = node.max_size, mark
    w.memory.top = start
    return closed


cdef inline int is_closed_by_dual(
    Workspace* w, Goal* goal, const Node* node, Dual* dual, Plane* plane
) except -1 nogil:
    """The node keeps its own bound."""
    cdef Node trial = node[0]
    bound_by_plane(w, &trial, dual, plane)
    return is_closed(goal, &trial)


cdef bint split_by_sign(Search* s, Node* node) except -1 nogil:
    """A relaxation under a free scale gives a dominant column a tiny coefficient beside large ones on the
    others, which whole points cannot do. Once its points are at least 1, they limit every other coefficient.

    The range of a free column holds 0, so 0 and the two sides cover it.
    """
    cdef int j = dominant_column(node, s.depth), part, sign
    if not node.chosen <= j < node.count or node.columns[j].continuous:
        return False
    cdef Mark mark = s.w.memory.top
    cdef Node child
    node.columns[j].value = 0
    for part in range(3):
        sign = part if part < 2 else -1
        copy_node(s.w, node, node.count, &child)
        child.columns[j].low = node.columns[j].low if sign < 0 else sign
        child.columns[j].high = node.columns[j].high if sign > 0 else sign
        if propagate(s.w, s.goal, &child):
            if sign == 0:
                merge_if_coded(s.w, &child)
                visit(s, &child, NULL)
            elif not (is_closed_by_relaxing(s, &child) or is_closed_at_each_size(s, &child)):
                visit(s, &child, NULL)
        s.w.memory.top = mark
    return True
