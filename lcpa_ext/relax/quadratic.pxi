# Minimising an expansion over a node's region: scale * low <= value <= scale * high for each column.
#
# That is a box when the scale is fixed, and a cone when it is free. One active-set method serves both: a
# column at a bound is tied to the scale, and a free scale is one more variable that moves the tied columns.

cdef enum Tie:
    LOOSE
    AT_LOW
    AT_HIGH


cdef void pick_scale(Node* node) noexcept nogil:
    """The least scale at which the values fit their ranges, or a compromise if there is none."""
    cdef double least = 0, most = INFINITY, value, near, far
    cdef int j
    for j in range(1, node.count):
        value = fabs(node.columns[j].value)
        near, far = node.columns[j].low, node.columns[j].high
        if node.columns[j].value < 0:
            near, far = -far, -near
        if far > 0:
            least = max(least, value / far)
            if near > 0:
                most = min(most, value / near)
    if least > most:
        node.scale = clamp(node.scale, most, least)
    elif least > 0:
        node.scale = least


cdef void move_into_region(Node* node) noexcept nogil:
    cdef Column* column
    cdef int j
    if node.problem.free_scale:
        pick_scale(node)
    for j in range(node.problem.free_scale, node.count):
        column = &node.columns[j]
        column.value = clamp(column.value, node.scale * column.low, node.scale * column.high)


cdef inline double tied_points(const Column* column, Tie tie) noexcept nogil:
    return 0 if tie == LOOSE else column.low if tie == AT_LOW else column.high


cdef struct Program:
    Node* node
    const Expansion* e
    double* gradient  # of the expansion, at the columns' values
    double* direction
    double growth  # of the scale, along the direction
    Tie* ties


cdef int find_direction(Workspace* w, Program* p, bint scale_moves) except -1 nogil:
    """The Newton step in the loose columns, and in the scale if it moves some tied one."""
    cdef Mark mark = w.memory.top
    cdef const Column* columns = p.node.columns
    cdef int count = p.node.count, stride = p.e.stride, loose = 0, size, i, j
    cdef int* which = take_ints(w, count)
    cdef double* step = take_doubles(w, 2 * (count + 1))
    cdef double* least = step + count + 1
    cdef double points, reach = 0, entry
    for j in range(count):
        if p.ties[j] == LOOSE:
            which[loose] = j
            loose += 1
        p.direction[j] = tied_points(&columns[j], p.ties[j]) if scale_moves else 0
        reach += fabs(p.direction[j]) * (columns[j].typical + 1e-100)  # zeros may still be priced
    size = loose + (reach > 0)
    cdef double* matrix = take_rows(w, size, size)
    cdef int width = padded(size)
    for i in range(loose):
        copy_entries(p.e.hessian + which[i] * stride, which, i, loose, matrix + i * width)
        step[i] = -p.gradient[which[i]]
        least[i] = least_pivot(matrix[i * width + i], columns[which[i]].typical)
    if reach > 0:
        step[loose] = 0
        for j in range(count):
            points = p.direction[j]
            if points != 0:
                step[loose] -= points * p.gradient[j]
                for i in range(loose):
                    matrix[i * width + loose] += points * p.e.hessian[j * stride + which[i]]
                entry = 0
                for i in range(count):
                    entry += p.direction[i] * p.e.hessian[j * stride + i]
                matrix[loose * width + loose] += points * entry
        least[loose] = least_pivot(fabs(matrix[loose * width + loose]), reach)
    factorise(w, matrix, size, least)
    substitute(matrix, size, step)
    p.growth = step[loose] if reach > 0 else 0
    for j in range(count):
        p.direction[j] *= p.growth
    for i in range(loose):
        p.direction[which[i]] = step[i]
    w.memory.top = mark
    return spend(w, 40 + count * (5 + 0.3 * count))


cdef inline void shift_gradient(Program* p, int j, double change) noexcept nogil:
    if change != 0:
        add_multiple(p.gradient, change, p.e.hessian + j * p.e.stride, p.node.count)


cdef bint advance(Program* p) noexcept nogil:
    """Follow the direction as far as the region allows. Return whether a bound got in the way."""
    cdef Node* node = p.node
    cdef Column* column
    cdef double length = 1, rate, slack
    cdef int j, blocker = -1
    cdef Tie side = LOOSE
    if node.scale + p.growth < 0:
        length, blocker = -node.scale / p.growth, 0
    for j in range(node.problem.free_scale, node.count):
        column = &node.columns[j]
        if p.ties[j] != LOOSE:
            continue
        rate, slack = p.direction[j] - p.growth * column.high, node.scale * column.high - column.value
        if rate > 0 and slack < length * rate:
            length, blocker, side = max(slack, 0.0) / rate, j, AT_HIGH
        rate, slack = p.growth * column.low - p.direction[j], column.value - node.scale * column.low
        if rate > 0 and slack < length * rate:
            length, blocker, side = max(slack, 0.0) / rate, j, AT_LOW
    node.scale = 0 if blocker == 0 and side == LOOSE else node.scale + length * p.growth
    if side != LOOSE:
        p.ties[blocker] = side
    for j in range(node.count):
        column = &node.columns[j]
        slack = column.value
        if p.ties[j] == LOOSE:
            column.value += length * p.direction[j]
        else:
            column.value = node.scale * tied_points(column, p.ties[j])
        shift_gradient(p, j, column.value - slack)
    return blocker >= 0


cdef bint release(Program* p) noexcept nogil:
    """Untie the column that would gain most from leaving its bound, if any would."""
    cdef double best = 0, pull
    cdef int j, which = -1
    for j in range(p.node.count):
        if p.ties[j] == LOOSE or p.node.columns[j].low == p.node.columns[j].high:
            continue
        pull = (p.gradient[j] if p.ties[j] == AT_HIGH else -p.gradient[j]) / (p.node.columns[j].size + 1e-300)
        if pull > best:
            best, which = pull, j
    if which >= 0:
        p.ties[which] = LOOSE
    return which >= 0


cdef bint tie_to_best_ray(Program* p) noexcept nogil:
    """At the cone's apex every column is at both bounds. Return whether the best ray out leads down."""
    cdef double slope = 0
    cdef int j
    for j in range(1, p.node.count):
        p.ties[j] = AT_LOW if p.gradient[j] > 0 else AT_HIGH
        slope += p.gradient[j] * tied_points(&p.node.columns[j], p.ties[j])
    return slope < 0


cdef bint is_whole_space(const Node* node) noexcept nogil:
    """A cone in which every column may take either sign holds every point."""
    cdef int j
    for j in range(1, node.count):
        if not node.columns[j].low < 0 < node.columns[j].high:
            return False
    return node.problem.free_scale


cdef int step_freely(Workspace* w, Program* p) except -1 nogil:
    cdef int j
    for j in range(p.node.count):
        p.ties[j] = LOOSE
    find_direction(w, p, False)
    for j in range(p.node.count):
        p.node.columns[j].value += p.direction[j]
        shift_gradient(p, j, p.direction[j])
    pick_scale(p.node)
    return 0


cdef int follow_active_sets(Workspace* w, Program* p) except -1 nogil:
    """With many columns only a few bounds are met in one call."""
    cdef Node* node = p.node
    cdef Column* column
    cdef bint at_apex = node.scale == 0
    cdef int j
    p.ties[0] = LOOSE
    for j in range(node.problem.free_scale, node.count):
        column = &node.columns[j]
        if column.low == column.high or (column.value <= node.scale * column.low and p.gradient[j] >= 0):
            p.ties[j] = AT_LOW
        elif column.value >= node.scale * column.high and p.gradient[j] <= 0:
            p.ties[j] = AT_HIGH
        else:
            p.ties[j] = LOOSE
    for _ in range(min(3 * node.count + 4, 8 + 600 // node.count + 4 * node.rows // node.count)):
        if at_apex:
            tie_to_best_ray(p)
        find_direction(w, p, node.problem.free_scale and not at_apex)
        if advance(p):
            at_apex = node.scale == 0
        elif at_apex:
            if not tie_to_best_ray(p):
                break
            at_apex = False
        elif not release(p):
            break
    return 0


cdef double minimise_expansion(Workspace* w, Node* node, const Expansion* e) except? -1 nogil:
    """Move the columns' values, which must be in the region, towards the expansion's least value there.

    Return the value reached.
    """
    cdef Mark mark = w.memory.top
    cdef int count = node.count, j
    cdef Tie* ties = <Tie*> take(w, count * sizeof(Tie))
    cdef Program p = Program(node, e, take_doubles(w, count), take_doubles(w, count), 0, ties)
    cdef double value = e.value
    memcpy(p.gradient, e.gradient, count * sizeof(double))
    for j in range(count):
        shift_gradient(&p, j, node.columns[j].value - e.point[j])
    if is_whole_space(node):
        step_freely(w, &p)
    else:
        follow_active_sets(w, &p)
    for j in range(count):
        value += 0.5 * (e.gradient[j] + p.gradient[j]) * (node.columns[j].value - e.point[j])
    w.memory.top = mark
    return value
