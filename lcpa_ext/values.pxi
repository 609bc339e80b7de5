# Branch and bound on the values of points.
#
# A node is split three ways on one column: the whole value nearest to its relaxed one, all below and all
# above. Those cover its range, so only a bound or a rule ever discards a model.

cdef bint is_single(Worker* w, const Node* node) noexcept nogil:
    cdef int j
    for j in range(w.free_scale, node.count):
        if node.columns[j].low < node.columns[j].high:
            return False
    return True


cdef int find_variances(Worker* w, const Node* node, const Expansion* e, double* out) except -1 nogil:
    """The diagonal of the inverse Hessian: how freely each column moves while the unfixed ones adjust."""
    cdef Mark mark = w.top
    cdef int* which = take_ints(w, node.count)
    cdef int size = 0, i, j, k
    for j in range(node.count):
        out[j] = 0
        if node.columns[j].low < node.columns[j].high:
            which[size] = j
            size += 1
    cdef int stride = padded(size)
    cdef double* matrix = take_rows(w, size + 1, size)
    cdef double* row = matrix + size * <size_t> stride
    for i in range(size):
        for j in range(i, size):
            matrix[i * stride + j] = e.hessian[which[i] * e.stride + which[j]]
        row[i] = least_pivot(1e5 * matrix[i * stride + i], node.columns[which[i]].size)
    factorise(w, matrix, size, row)
    for i in range(size):
        memset(row, 0, size * sizeof(double))
        row[i] = 1
        substitute_forward(matrix, size, i, row)
        for k in range(i, size):
            out[which[i]] += row[k] * row[k]
        spend(w, (size - i) * (5 + 0.04 * (size - i)))
    w.top = mark
    return 0


cdef int anchor_column(const Node* node) noexcept nogil:
    """With a free scale, the largest coefficient is fixed first, which gives the others their unit."""
    cdef int j, best = -1
    for j in range(1, node.count):
        if node.columns[j].low == node.columns[j].high:
            return -1
        if best < 0 or fabs(node.columns[j].value) > fabs(node.columns[best].value):
            best = j
    return best


cdef inline double relaxed_points(const Node* node, int j) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    cdef double points = column.value / node.scale if node.scale > 0 else 0
    return clamp(points, column.low, column.high) if points == points else column.low


cdef int branching_column(Worker* w, const Node* node, const Expansion* e) except -1 nogil:
    """The column for which moving to a whole value costs most."""
    cdef int j, best = anchor_column(node) if w.free_scale else -1
    if best >= 0:
        return best
    cdef double* variances = take_doubles(w, node.count)
    cdef double points, distance, cost, most = 0
    find_variances(w, node, e, variances)
    for j in range(w.free_scale, node.count):
        if node.columns[j].low < node.columns[j].high:
            points = relaxed_points(node, j)
            distance = fabs(points - rint(points))
            if 0 < j < node.chosen and fabs(points) < 1:
                distance = 1 - fabs(points)
            cost = (distance + 0.2) ** 2 / variances[j]
            if best < 0 or cost > most:
                best, most = j, cost
    return best


cdef int branch_on_values(Worker* w, Node* node, const Expansion* given) except -1 nogil:
    """Search a propagated node. `given`, unless NULL, is an expansion on the same rows and columns."""
    if is_single(w, node):
        return judge(w, node)
    cdef Mark mark = w.top
    cdef Relaxation relaxed
    cdef bint settled_support = node.chosen == node.count
    cdef double penalty = least_penalty(w, node)
    cdef double limit = ceiling(w, node) if settled_support and node.by_value else cutoff(w)
    w.nodes += 1
    relax(w, node, given, limit - penalty, 1e-12, SMOOTH if settled_support else SHARP, &relaxed)
    node.bound, node.by_value = max(node.bound, relaxed.bound), True
    if node.bound + penalty < limit and not (
        settled_support
        and node.bound + penalty >= w.limits.tie_floor
        and loses_ties(w, node, node.bound + penalty)
    ):
        split_three_ways(w, node, &relaxed.e, mark)
    w.top = mark
    return 0


cdef int split_three_ways(Worker* w, const Node* node, const Expansion* e, Mark before) except -1 nogil:
    cdef int j = branching_column(w, node, e), part
    cdef double points = relaxed_points(node, j), middle = rint(points)
    cdef bint upwards = points > middle or (points == middle and middle < 0)
    cdef Node child
    cdef Column* column
    if node.chosen < node.count or node.rows > 65536 or e.rounding:
        e, w.top = NULL, before  # too large to keep at every depth, or of no use to the children
    cdef Mark mark = w.top
    for part in range(3):
        copy_node(w, node, node.count, &child)
        column = &child.columns[j]
        if part == 0:
            column.low = column.high = middle
        elif (part == 1) == upwards:
            column.low = middle + 1
        else:
            column.high = middle - 1
        if column.low <= column.high:
            if j >= node.chosen and column.low == column.high == 0:
                drop(&child, j)
                merge_if_coded(w, &child)
            visit(w, &child, e)
        w.top = mark
    return 0
