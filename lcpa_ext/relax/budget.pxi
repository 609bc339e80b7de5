# Minimising an expansion plus the columns' costs, within a budget: see envelopes.pxi.
#
# This is the relaxation that a MIP solver's LP has at a node. Each column is either held at a corner, or
# moving along the piece above one.

cdef struct BudgetProgram:
    Node* node
    const Expansion* e
    const Envelopes* envelopes
    double* gradient  # of the expansion, at the columns' values
    int* corner  # by column
    uint8_t* moving
    double price  # of a unit of the budget


cdef inline Corner slopes_above(const Envelopes* envelopes, int corner) noexcept nogil:
    """The cost and the use for each unit of value, up to the next corner."""
    cdef const Corner* below = envelopes.corners + corner
    cdef double per_value = 1 / (below[1].value - below.value)
    return Corner(1, (below[1].cost - below.cost) * per_value, (below[1].use - below.use) * per_value)


cdef inline void set_value(BudgetProgram* p, int j, double value) noexcept nogil:
    add_multiple(p.gradient, value - p.node.columns[j].value, p.e.hessian + j * p.e.stride, p.node.count)
    p.node.columns[j].value = value


cdef int step_within_budget(Workspace* w, BudgetProgram* p) except -1 nogil:
    """The Newton step in the moving columns, up to a corner. Return whether one stopped it."""
    cdef Mark mark = w.memory.top
    cdef const Node* node = p.node
    cdef int* which = take_ints(w, node.count)
    cdef int size = 0, blocker = -1, stop = 0, end, i, j
    for j in range(node.count):
        if p.moving[j]:
            which[size] = j
            size += 1
    cdef int width = padded(size)
    cdef double* matrix = take_rows(w, size + 4, size)
    cdef double* step = matrix + size * width
    cdef double* per_price = step + width
    cdef double* least = per_price + width
    cdef double* uses = least + width
    cdef double excess = charges(p.envelopes, node).use - p.envelopes.budget, give = 0, length = 1, distance
    cdef Corner slopes
    for i in range(size):
        copy_entries(p.e.hessian + which[i] * p.e.stride, which, i, size, matrix + i * width)
        least[i] = least_pivot(matrix[i * width + i], node.columns[which[i]].typical)
        matrix[i * width + i] *= 1 + 1e-8  # columns that depend on one another then take bounded steps
        slopes = slopes_above(p.envelopes, p.corner[which[i]])
        step[i], per_price[i], uses[i] = -p.gradient[which[i]] - slopes.cost, -slopes.use, slopes.use
    factorise(w, matrix, size, least)
    substitute(matrix, size, step)
    substitute(matrix, size, per_price)
    for i in range(size):
        excess, give = excess + uses[i] * step[i], give - uses[i] * per_price[i]
    p.price = excess / give if excess > 0 and give > 0 else 0
    for i in range(size):
        j = which[i]
        step[i] += p.price * per_price[i]
        end = p.corner[j] + (step[i] > 0)
        distance = fabs(p.envelopes.corners[end].value - node.columns[j].value)
        if distance < length * fabs(step[i]):
            length, blocker, stop = distance / fabs(step[i]), j, end
    for i in range(size):
        j = which[i]
        set_value(p, j, node.columns[j].value + length * step[i])
    if blocker >= 0:
        set_value(p, blocker, p.envelopes.corners[stop].value)
        p.corner[blocker], p.moving[blocker] = stop, False
    w.memory.top = mark
    spend(w, 100 + node.count * (7 + 0.8 * size))
    return blocker >= 0


cdef bint release_within_budget(BudgetProgram* p) noexcept nogil:
    """Let the column move that would gain most by it, if any would."""
    cdef const int* first = p.envelopes.first
    cdef double best = 1e-9, pull
    cdef Corner slopes
    cdef int which = -1, best_corner = 0, j, corner
    for j in range(p.node.count):
        if p.moving[j]:
            continue
        for corner in range(max(p.corner[j] - 1, first[j]), min(p.corner[j] + 1, first[j + 1] - 1)):
            slopes = slopes_above(p.envelopes, corner)
            pull = (p.gradient[j] + slopes.cost + p.price * slopes.use) * (1 if corner < p.corner[j] else -1)
            if pull > 0 and pull * pull > best * best * (p.e.hessian[j * p.e.stride + j] + 1e-200):
                best, which, best_corner = pull / sqrt(p.e.hessian[j * p.e.stride + j] + 1e-200), j, corner
    if which >= 0:
        p.corner[which], p.moving[which] = best_corner, True
    return which >= 0


cdef double minimise_within_budget(
    Workspace* w, Node* node, const Expansion* e, double* price
) except? -1 nogil:
    """An active-set method. It moves the columns' values from the expansion's point, which must be within the
    ranges and the budget, and returns the expansion's value with the costs where they end."""
    cdef Mark mark = w.memory.top
    cdef const Envelopes* envelopes = e.envelopes
    cdef int count = node.count, j, k
    cdef BudgetProgram p = BudgetProgram(
        node, e, envelopes, take_doubles(w, count), take_ints(w, count), <uint8_t*> take(w, count), 0
    )
    cdef double value = e.value - charges(envelopes, node).cost
    memcpy(p.gradient, e.gradient, count * sizeof(double))
    for j in range(count):
        p.corner[j] = k = corner_below(envelopes, j, node.columns[j].value)
        p.moving[j] = k + 1 < envelopes.first[j + 1] and node.columns[j].value > envelopes.corners[k].value
    for _ in range(envelopes.first[count] + count + 10):
        if not step_within_budget(w, &p) and not release_within_budget(&p):
            break
    for j in range(count):
        value += 0.5 * (e.gradient[j] + p.gradient[j]) * (node.columns[j].value - e.point[j])
    price[0], w.memory.top = p.price, mark
    return value + charges(envelopes, node).cost


cdef void move_into_budget(Node* node, const Envelopes* envelopes) noexcept nogil:
    """Shrink the values that use the budget, until they about fit in it."""
    cdef double share = max(envelopes.budget, 1.0) / (charges(envelopes, node).use + 1e-300)
    cdef int j
    if share < 1:
        for j in range(1 if limits_points(node) else node.chosen, node.count):
            node.columns[j].value *= share
        move_into_region(node)
