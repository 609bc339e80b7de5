# The shrunken fit that the subset bound starts from.
#
# A ridge penalty gives up the many weak effects, which no small support can collect, and so raises the bound.
# It leaves each column a slope, which a support that uses the column must remove. A cap on that slope, as in
# Huber's penalty, keeps the step that does so short.

# An expansion as a function of the free columns alone, with the chosen ones adjusting exactly.
cdef struct Reduced:
    const Node* node
    const Expansion* e
    int width
    double* rows  # the Hessian after eliminating the chosen columns; then the gradient, as one more column
    double* moved  # each column's change from the expansion's point
    double* slopes  # of the free columns, there
    double value  # with no free column moved


cdef inline bint is_held(const Node* node, int j, double value, double slope) noexcept nogil:
    """Whether the slope presses a column against an end of its range."""
    cdef const Column* column = &node.columns[j]
    if node.problem.free_scale:
        return j and (column.low >= 0 >= value if slope > 0 else column.high <= 0 <= value)
    return value <= node.scale * column.low if slope > 0 else value >= node.scale * column.high


cdef inline double in_range(const Node* node, int j, double value) noexcept nogil:
    cdef const Column* column = &node.columns[j]
    if not node.problem.free_scale:
        return clamp(value, node.scale * column.low, node.scale * column.high)
    return 0 if j and (column.low >= 0 if value < 0 else column.high <= 0) else value


cdef int reduce_to_free(Workspace* w, const Node* node, const Expansion* e, Reduced* r) except -1 nogil:
    cdef int count = node.count, width = padded(count + 1), i, j, k
    cdef double* rows = take_doubles(w, count * width)
    cdef double* row
    cdef double factor
    r[0] = Reduced(node, e, width, rows, take_rows(w, 1, width), take_rows(w, 1, width), e.value)
    for i in range(count):
        (<doubles*> (rows + i * width))[width // WIDTH - 1] = splat(0.0)
        memcpy(rows + i * width, e.hessian + i * e.stride, count * sizeof(double))
        rows[i * width + count] = e.gradient[i]
    for k in range(node.chosen):
        row = rows + k * width
        row[k] += 1e-9 * e.hessian[k * e.stride + k] + (1e9 if is_held(node, k, e.point[k], e.gradient[k]) else 1e-13)
        r.value -= row[count] * row[count] / (2 * row[k])
        for i in range(k + 1, node.chosen):
            factor = row[i] / row[k]
            for j in range(width // WIDTH):
                (<doubles*> (rows + i * width))[j] -= factor * (<doubles*> row)[j]
    for i in range(node.chosen, count):
        subtract_pivot_rows(rows, width, node.chosen, i)
        r.slopes[i] = rows[i * width + count]
    return spend(w, 50 + count * (5 + count * (0.05 + 0.02 * node.chosen)))


cdef inline void subtract_pivot_rows(double* rows, int width, int pivots, int i) noexcept nogil:
    cdef double factor
    cdef int j, k
    for k in range(pivots):
        factor = rows[k * width + i] / rows[k * width + k]
        for j in range(pivots // WIDTH, width // WIDTH):
            (<doubles*> (rows + i * width))[j] -= factor * (<doubles*> (rows + k * width))[j]


cdef void sweep_coordinates(Reduced* r, double step) noexcept nogil:
    """One round of coordinate descent. No slope is left that takes more than `step` log-odds to remove."""
    cdef const Node* node = r.node
    cdef const Column* column
    cdef const double* row
    cdef double own, cap, pull, value, change, shrinkage = TUNE[0] / (1 + TUNE[0])
    cdef int i, j
    for j in range(node.chosen, node.count):
        column, row = &node.columns[j], r.rows + j * r.width
        own, value = row[j], r.e.point[j] + r.moved[j]
        if not own > 1e-9 * r.e.hessian[j * r.e.stride + j] + 1e-200:
            continue
        cap, pull = step / (column.most - column.least), value - r.slopes[j] * (1 / own)
        change = in_range(node, j, pull - clamp(pull * shrinkage, -cap, cap)) - value
        r.moved[j] += change
        for i in range(node.chosen // WIDTH, r.width // WIDTH):
            (<doubles*> r.slopes)[i] += change * (<const doubles*> row)[i]


cdef int solve_penalised(Workspace* w, Reduced* r, double reach, int room) except -1 nogil:
    cdef Mark mark = w.memory.top
    cdef const Node* node = r.node
    cdef int chosen = node.chosen, free = node.count - chosen, width = padded(free), i, j
    cdef double* matrix = take_rows(w, free + 2, free)
    cdef double* step = matrix + free * width
    cdef double* least = step + width
    cdef const double* row
    cdef const double* point = r.e.point + chosen
    cdef double uniform = TUNE[20] * reach, cap = TUNE[21] * reach / room, ridge, value, product
    for i in range(free):
        row, product = r.rows + (chosen + i) * r.width + chosen, 0
        for j in range(free):
            matrix[i * width + j], product = row[j] * (1 + uniform), product + row[j] * point[j]
        value = point[i] + r.moved[chosen + i]
        ridge = fabs(value) * (node.columns[chosen + i].most - node.columns[chosen + i].least)
        ridge = fabs(row[i]) * (TUNE[26] * reach + cap / (ridge + TUNE[22] * cap + 1e-300)) + 1e-9 * r.e.hessian[(chosen + i) * (r.e.stride + 1)] + 1e-13
        step[i] = -(row[free] + uniform * product + ridge * point[i])
        if is_held(node, chosen + i, value, r.slopes[chosen + i]):
            step[i], ridge = 1e9 * r.moved[chosen + i], 1e9
        matrix[i * width + i] += ridge
        least[i] = 1e-13
    factorise(w, matrix, free, least)
    substitute(matrix, free, step)
    for i in range(free):
        r.moved[chosen + i] = in_range(node, chosen + i, point[i] + step[i]) - point[i]
        r.slopes[chosen + i] = r.rows[(chosen + i) * r.width + node.count]
    for j in range(chosen, node.count):
        for i in range(chosen // WIDTH, r.width // WIDTH):
            (<doubles*> r.slopes)[i] += r.moved[j] * (<const doubles*> (r.rows + j * r.width))[i]
    w.memory.top = mark
    return spend(w, free * (5 + 0.5 * free))


cdef double reach_factor(Workspace* w, const Reduced* r, int room, double limit) except? -1 nogil:
    """By how much to change the penalty, so that the bound just stays over the limit with the dearest few columns.

    The bound starts at the loss plus the penalty's slopes times the values. Both that gain and the columns' costs
    grow in step with the penalty.
    """
    cdef const Node* node = r.node
    cdef double* costs = take_doubles(w, node.count)
    cdef double shortfall = limit - r.value, gain = 0, value, slope, cost
    cdef int j
    for j in range(node.chosen, node.count):
        value, slope = r.e.point[j] + r.moved[j], r.slopes[j]
        shortfall -= r.moved[j] * (r.rows[j * r.width + node.count] + slope) / 2
        gain -= value * slope
        costs[j] = -fabs(slope) * (fabs(value) + fabs(slope) / (fabs(r.rows[j * r.width + j]) + 1e-12))
    cost = -sum_of_lowest(costs + node.chosen, node.count - node.chosen, room) / TUNE[15]
    return clamp(shortfall / max(gain - cost, TUNE[23] * gain + 1e-300), 0.25, 2)


cdef double shrink(
    Workspace* w, Node* node, const Expansion* e, int room, double limit, double* reach
) except? -1 nogil:
    """Move the values towards the minimum of the expansion plus the penalty. Return the longest change.

    `reach` is how far removing `room` slopes may move a score. It is adjusted to about the least that leaves
    the bound high enough.
    """
    cdef Mark mark = w.memory.top
    cdef Reduced r
    cdef Column* column
    cdef double longest = 0, factor, shortfall
    cdef int direction = 0, j, k
    reduce_to_free(w, node, e, &r)
    for _ in range(<int> TUNE[31]):
        if TUNE[13] == 0:
            solve_penalised(w, &r, reach[0], room)
        for k in range(<int> TUNE[13]):
            sweep_coordinates(&r, reach[0] / room)
        spend(w, TUNE[13] * node.count * (4 + 0.05 * node.count))
        factor = clamp(reach[0] * reach_factor(w, &r, room, limit) ** TUNE[24], TUNE[16], TUNE[1]) / reach[0]
        reach[0] *= factor
        if 1 / TUNE[25] < factor < TUNE[25]:
            break
    for k in range(node.chosen - 1, -1, -1):
        factor = r.rows[k * r.width + node.count]
        for j in range(k + 1, node.count):
            factor += r.rows[k * r.width + j] * r.moved[j]
        r.moved[k] = -factor / r.rows[k * r.width + k]
    for j in range(1, node.count):
        longest = max(longest, fabs(r.moved[j]) * (node.columns[j].most - node.columns[j].least))
    factor = min(1.0, 2.5 / (longest + 1e-300))
    for j in range(node.count):
        column = &node.columns[j]
        column.value = e.point[j] + factor * r.moved[j]
        column.value = in_range(node, j, column.value)
    w.memory.top = mark
    return longest
