# The subset bound: one matrix of weighted products bounds every small support of a node, in a few operations
# each and with no look at the rows.
#
# Take any coefficients v, with risks p, loss L and gradient g. Let H hold the columns' products under the
# weights p (1 - p). For a support S, solve H[S, S] a = -g[S], and move the risks to q = p + p (1 - p) t with
# t = X[S] a. That leaves no slope on S. If no risk moves more than a share u <= 1 of its way to 0 or 1, which
# holds if |t| <= u, then q gives a plane (see planes.pxi). Its height is
#
#     L - v . (g + H a) - the mean divergence of q from p.
#
# The divergence is at most `divergence_factor` of -u, times a' H a / 2, and so at most a' H a. A column may
# also keep some of its slope, which then counts against the bound over its range.
#
# A row's weight p (1 - p) may be rounded down, in both H and q. Its risk then moves less far, and its
# divergence falls faster than its term in a' H a does.
#
# The bound is high, and u small, where v is a shrunken fit on all of the node's columns.

# The columns that are still to be added, once they have been made orthogonal to those so far.
cdef struct Remainder:
    double* products  # row a has the entries before a
    double* own  # the diagonal
    double* slope
    double* cost  # adding a column lowers the bound by slope * cost / own
    double* reach  # and raises u by at most |slope| * reach / own
    double height, spare  # the bound so far, and 1 - u

cdef struct SubsetBound:
    const Node* node
    int room  # the most free columns in one support
    int count, stride  # of the free columns
    Remainder first  # after the chosen columns. Its products have whole rows, `stride` apart.
    double* fee  # what a free column's kept slope takes off, less its surcharge
    const double* steps  # [k][j]: a on chosen column k, per unit on free column j; at `count`, with none
    double curvature  # a' H a with no free column
    double* risk  # by row; -1 where the row has no curvature
    const double* curvatures


cdef bint suits_subset_bound(const Node* node, int room) noexcept nogil:
    """Its arrays hold MOST_SUBSET free columns of a support. Its margins hold for columns with a few levels,
    neither far from 0 nor close together."""
    cdef const Column* column
    cdef int j
    if not 2 <= room <= MOST_SUBSET:
        return False
    for j in range(1, node.count):
        column = &node.columns[j]
        if column.levels == 0 or column.size > 256 or 0 < fabs(column.step) < 1.0 / 64:
            return False
    return True


cdef inline double kept_slope_fee(const Node* node, int j, double slope) noexcept nogil:
    """The most that a slope can take off a plane over a column's range, less what those points cost beyond
    its surcharge. An alternative may be 0."""
    cdef const Column* column = &node.columns[j]
    cdef double least = min(slope * column.low, slope * column.high)
    if slope and has_extra_costs(node, column) and not (node.problem.free_scale or column.choice):
        return -least_used_term(node, column, slope * node.scale, 0)
    if not node.problem.free_scale:
        return -least * node.scale
    return 0 if slope == 0 or (j and least >= 0) else INFINITY


cdef inline bint is_dependent(const double* entries, int count, const Column* column) noexcept nogil:
    """Whether a column's slope and remaining products are all rounding. It then needs no step of its own."""
    cdef int j
    for j in range(count):
        if not fabs(entries[j]) <= dependent_slope(column):
            return False
    return True


cdef inline double subset_height(double height, double curvature, double u) noexcept nogil:
    """`height` allows a' H a for the divergence, of which a short step gets some back."""
    cdef doubles factor = divergence_factor(splat(-u))
    return height + curvature * (1 - (<double*> &factor)[0] / 2) if u < 1 else -INFINITY


cdef bint eliminate_chosen(double* rows, int width, const Node* node, SubsetBound* bound) noexcept nogil:
    """Gauss-Jordan elimination. The chosen columns' rows end as `steps`. Return whether every pivot held."""
    cdef double* row
    cdef double factor
    cdef int i, j, k
    for k in range(node.chosen):
        row = rows + k * width
        if is_dependent(row + k, node.count + 1 - k, &node.columns[k]):
            memset(row, 0, width * sizeof(double))
            continue
        if not row[k] > 0:
            return False
        bound.first.height -= row[node.count] * row[node.count + 1] / row[k]
        bound.curvature += row[node.count] * row[node.count] / row[k]
        for i in range(node.count):
            factor = rows[i * width + k] / row[k] if i != k else 0
            for j in range(k // WIDTH, width // WIDTH):
                (<doubles*> (rows + i * width))[j] -= factor * (<doubles*> row)[j]
        factor = -1 / row[k]
        for j in range(width // WIDTH):
            (<doubles*> row)[j] *= factor
    return True


cdef int note_risks(Workspace* w, const Node* node, const Expansion* e, SubsetBound* bound) except -1 nogil:
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef doubles risk, curvature
    cdef Py_ssize_t i
    bound.curvatures, bound.risk = e.curvature, take_doubles(w, vectors_in(node.rows) * WIDTH)
    for i in range(vectors_in(node.rows)):
        risk = divide(absolute(pos[i] + (<const doubles*> e.residual)[i]), pos[i] + neg[i] + 1e-300)
        curvature = (<const doubles*> e.curvature)[i]
        (<doubles*> bound.risk)[i] = if_less(splat(0.0), curvature, risk, splat(-1.0))
    return 0


cdef int allocate_remainder(Workspace* w, int count, Remainder* out) except -1 nogil:
    """Room for all but the products."""
    out.own = take_rows(w, 4, count)
    out.slope = out.own + padded(count)
    out.cost, out.reach = out.slope + padded(count), out.slope + 2 * padded(count)
    return 0


cdef int start_subset_bound(
    Workspace* w, const Node* node, const SubsetExpansion* at, int room, const double* kept,
    SubsetBound* bound,
) except -1 nogil:
    """`at` was started on this node, and column j keeps the slope kept[j], which may be any. Return whether a
    bound holds for supports that add up to `room` columns."""
    if not suits_subset_bound(node, room):
        return 0
    cdef const Expansion* e = &at.e
    cdef int chosen = node.chosen, count = node.count - chosen, width = padded(node.count + 2), i, j
    cdef double* rows = take_rows(w, node.count, node.count + 2)  # H, then the slope, then the cost
    cdef double* weights = take_doubles(w, chosen + 1)
    cdef double* row
    cdef Remainder* first = &bound.first
    cdef Move move
    bound.node, bound.count, bound.stride, bound.curvature = node, count, width, 0
    bound.room = room
    first.height, first.spare = e.value - subset_bound_error(node, e.point, e.value), 0
    for i in range(node.count):
        row = rows + i * width
        memcpy(row, e.hessian + i * e.stride, node.count * sizeof(double))
        row[node.count] = row[node.count + 1] = e.gradient[i] - kept[i]
        for j in range(node.count):
            row[node.count + 1] -= row[j] * e.point[j]
        first.height -= e.point[i] * e.gradient[i] + (kept_slope_fee(node, i, kept[i]) if i < chosen else 0)
    if not eliminate_chosen(rows, width, node, bound):
        return 0
    bound.steps, first.products = rows + chosen, rows + chosen * (width + 1)
    bound.fee = take_doubles(w, count)
    allocate_remainder(w, count, first)
    note_risks(w, node, e, bound)
    for j in range(count):
        for i in range(chosen):
            weights[i] = bound.steps[i * width + j]
        weights[chosen], row = 1, first.products + j * width
        first.own[j], first.slope[j], first.cost[j] = row[j], row[count], row[count + 1]
        first.reach[j] = largest_step(node, weights, &j, 1)
        bound.fee[j] = kept_slope_fee(node, chosen + j, kept[chosen + j]) - node.columns[chosen + j].surcharge
    for i in range(chosen):
        weights[i] = bound.steps[i * width + count]
    move.share = largest_step(node, weights, NULL, 0)
    if not move.share < 0.9:
        measure_move(w, node, weights, NULL, 0, bound.risk, bound.curvatures, &move)
    first.spare = 1 - move.share
    spend(w, 100 + node.count * (10 + node.count * (0.4 + 0.1 * chosen)))
    return first.spare > 0


cdef double solve_subset(
    const SubsetBound* bound, const int* subset, int size, double* weights, double* curvature
) noexcept nogil:
    """Find a, on the chosen columns and then the subset's, and a' H a. Return the height."""
    cdef double matrix[MOST_SUBSET][MOST_SUBSET + 2]
    cdef const Node* node = bound.node
    cdef double* a = weights + node.chosen
    cdef double height = bound.first.height, factor
    cdef int i, j, k
    curvature[0] = bound.curvature
    for i in range(size):
        for j in range(i, size):
            matrix[i][j] = bound.first.products[subset[i] * bound.stride + subset[j]]
        matrix[i][size], matrix[i][size + 1] = bound.first.slope[subset[i]], bound.first.cost[subset[i]]
        height -= bound.fee[subset[i]]
    for k in range(size):
        if is_dependent(&matrix[k][k], size + 1 - k, &node.columns[node.chosen + subset[k]]):
            matrix[k][k] = INFINITY
        elif not matrix[k][k] > 0:
            return -INFINITY
        factor = matrix[k][size] / matrix[k][k]
        height, curvature[0] = height - factor * matrix[k][size + 1], curvature[0] + factor * matrix[k][size]
        for i in range(k + 1, size):
            factor = matrix[k][i] / matrix[k][k]
            for j in range(i, size + 2):
                matrix[i][j] -= factor * matrix[k][j]
    for k in range(size - 1, -1, -1):
        factor = matrix[k][size]
        for j in range(k + 1, size):
            factor += matrix[k][j] * a[j]
        a[k] = -factor / matrix[k][k]
    for k in range(node.chosen):
        weights[k] = bound.steps[k * bound.stride + bound.count]
        for j in range(size):
            weights[k] += bound.steps[k * bound.stride + subset[j]] * a[j]
    return height


cdef int is_subset_closed(
    Workspace* w, const Goal* goal, const SubsetBound* bound, const int* subset, int size, double limit
) except -1 nogil:
    """Whether the support that adds these free columns is bounded at `limit`, or is infeasible."""
    cdef Mark mark = w.memory.top
    cdef const Node* node = bound.node
    cdef Node leaf
    cdef double* weights = take_doubles(w, node.chosen + size)
    cdef double curvature, height = solve_subset(bound, subset, size, weights, &curvature)
    cdef Move move
    cdef bint possible = subset_height(height, curvature, 0) >= limit, closed = False
    if possible:
        closed = subset_height(height, curvature, largest_step(node, weights, subset, size)) >= limit
    if not closed and (node.problem.constraints.count or node.min_size >= node.chosen + size):
        subset_node(w, node, subset, size, &leaf)
        closed = not propagate(w, goal, &leaf)
    if possible and not closed:
        measure_move(w, node, weights, subset, size, bound.risk, bound.curvatures, &move)
        closed = move.share < 1 and height + move.spared >= limit
    w.memory.top = mark
    spend(w, 30 + size * (15 + 2 * node.chosen))
    return closed
