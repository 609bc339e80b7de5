# The subset bound: one matrix of weighted products bounds every small support of a node, in a few operations
# each and with no look at the rows.
#
# Take any coefficients v, with risks p, loss L and gradient g. Let H hold the columns' products under the
# weights p (1 - p). For a support S, solve H[S, S] a = -g[S], and move the risks to q = p + p (1 - p) t with
# t = X[S] a. That leaves no slope on S. If |t| <= u <= 1 on every row then q is in range, so it gives a plane
# (see planes.pxi), whose height is
#
#     L - v . (g + H a) - the mean divergence of q from p.
#
# The divergence is at most (1 + u / 3 + 2 u^2 / 3) a' H a / 2, which is at most a' H a. A column may also keep
# some of its slope, which then counts against the bound over its range.
#
# The bound is high, and u small, where v is a shrunken fit on all of the node's columns.

# The columns that are still to be added, once some have been made orthogonal to them.
cdef struct Remainder:
    double* products  # row a has the entries before a
    double* own  # the diagonal
    double* slope
    double* loss  # of height: adding a column costs slope * loss / own
    double* reach  # of its orthogonal part: adding it raises u by at most |slope| * reach / own
    double height, spare  # the bound so far, and 1 - u

cdef struct SubsetBound:
    const Node* node
    int included  # the first columns, which are in every subset; among them are the chosen ones
    int count, stride  # of the other columns
    const double* products  # all of the Remainder's, in the node's order and with full rows
    Remainder first  # after the chosen columns, in the node's order
    double* fee  # what a free column's kept slope and its penalty cost
    double* step  # [k]: a on chosen column k; [k + 1, j] is how a unit on free column j changes that
    double* risk  # by row; -1 where the row has no curvature
    double* strain  # by row, filled in: the furthest that a step has moved its risk, as a share of the way
    double curvature  # a' H a for the chosen columns alone


cdef inline double kept_slope_fee(const Node* node, const Column* column, double slope) noexcept nogil:
    """The most that a slope can take off a plane, over a column's range."""
    cdef double least = min(slope * column.low, slope * column.high)
    if not node.problem.free_scale:
        return -least * node.scale
    return 0 if slope == 0 or (least >= 0 and column.feature < node.problem.features) else INFINITY


cdef inline const Column* support_column(const SubsetBound* bound, const int* subset, int k) noexcept nogil:
    return &bound.node.columns[k if k < bound.included else bound.included + subset[k - bound.included]]


cdef double largest_score(const SubsetBound* bound, const double* weights, const int* subset, int size) noexcept nogil:
    """A bound on the magnitude of the chosen columns and a few free ones, times `weights`, over all rows.

    Columns of one bundle are bounded together, over the combinations that occur.
    """
    cdef double sums[MOST_BUNDLE_LEVELS]
    cdef const Column* column
    cdef const Column* other
    cdef uint64_t seen = 0
    cdef double least = weights[0], most = weights[0], low, high
    cdef int levels, j, k, i
    cdef bint alone
    for j in range(1, bound.included + size):
        column, alone = support_column(bound, subset, j), True
        low, high = weights[j] * column.least, weights[j] * column.most
        if column.by_level != NULL:
            if seen >> column.bundle & 1:
                continue
            seen, levels = seen | <uint64_t> 1 << column.bundle, bound.node.bundles[column.bundle].levels
            for k in range(j + 1, bound.included + size):
                other = support_column(bound, subset, k)
                if other.by_level == NULL or other.bundle != column.bundle:
                    continue
                for i in range(vectors_in(levels) if alone else 0):
                    (<doubles*> sums)[i] = weights[j] * (<const doubles*> column.by_level)[i]
                for i in range(vectors_in(levels)):
                    (<doubles*> sums)[i] += weights[k] * (<const doubles*> other.by_level)[i]
                alone = False
            if not alone:
                low = high = sums[0]
                for i in range(1, levels):
                    low, high = min(low, sums[i]), max(high, sums[i])
        least, most = least + min(low, high), most + max(low, high)
    return max(-least, most)


cdef double largest_move(Workspace* w, const SubsetBound* bound, const Node* leaf, const double* a) except? -1 nogil:
    """The greatest share of the way to 0 or 1 that a step moves any row's risk. It is at most the largest |t|."""
    cdef doubles t[BLOCK_VECTORS]
    cdef doubles most = splat(0.0), risk
    cdef double lanes[WIDTH]
    cdef Py_ssize_t block, i
    for block in range(blocks_in(leaf)):
        combine(leaf, a, block * BLOCK, block_vectors(leaf, block * BLOCK), t)
        for i in range(block_vectors(leaf, block * BLOCK)):
            risk = (<const doubles*> bound.risk)[block * BLOCK_VECTORS + i]
            risk = if_less(risk, splat(0.0), splat(0.0), larger(t[i] * risk, t[i] * risk - t[i]))
            most = larger(most, risk)
            (<doubles*> bound.strain)[block * BLOCK_VECTORS + i] = larger((<doubles*> bound.strain)[block * BLOCK_VECTORS + i], risk)
    spend(w, 50 + vectors_in(leaf.rows) * (1 + pass_work(leaf)))
    (<doubles*> lanes)[0] = most
    for i in range(1, WIDTH):
        lanes[0] = max(lanes[0], lanes[i])
    return lanes[0]


cdef int drop_certain_rows(Workspace* w, const Node* node, Expansion* e, double share) except -1 nogil:
    """Take the rows out of an expansion that have one label, and a risk within `share` of it.

    Leaving rows out lowers every loss. It lets a column that separates them from the rest have no slope.
    A row's loss is at most its residual over 1 - share.
    """
    cdef const doubles* pos = <const doubles*> node.pos
    cdef const doubles* neg = <const doubles*> node.neg
    cdef doubles* residual = <doubles*> e.residual
    cdef doubles* curvature = <doubles*> e.curvature
    cdef doubles lost = splat(0.0), zero = splat(0.0), limit, size
    cdef Py_ssize_t i
    for i in range(vectors_in(node.rows)):
        limit = if_less(zero, smaller(pos[i], neg[i]), zero, (pos[i] + neg[i]) * share)
        size = absolute(residual[i])
        lost += if_less(size, limit, size, zero)
        residual[i] = if_less(size, limit, zero, residual[i])
        curvature[i] = if_less(size, limit, zero, curvature[i])
    e.value -= total(lost) / (1 - share)
    return spend(w, vectors_in(node.rows))


cdef int start_subset_bound(
    Workspace* w, const Proof* proof, const Node* node, int included, const Expansion* e, const double* kept,
    SubsetBound* bound,
) except -1 nogil:
    """`e` is an expansion of the loss alone, in doubles, with the whole Hessian. Column j keeps slope kept[j].

    Return 0 if the chosen columns give no bound.
    """
    cdef int chosen = included, count = node.count - chosen, width = padded(node.count + 2), i, j, k
    cdef double* rows = take_rows(w, node.count, node.count + 2)  # H, then the slope, then the loss
    cdef double* row
    cdef double height = loss_from_below(node.problem, e.value), factor, centre
    height -= subset_bound_error(node.problem.free_scale, score_range(node), e.point, node)
    for i in range(node.count):
        row = rows + i * <size_t> width
        memcpy(row, e.hessian + i * e.stride, node.count * sizeof(double))
        row[node.count] = row[node.count + 1] = e.gradient[i] - kept[i]
        for j in range(node.count):
            row[node.count + 1] -= row[j] * e.point[j]
        height -= e.point[i] * e.gradient[i]
        if i < chosen:
            height -= kept_slope_fee(node, &node.columns[i], kept[i])
    bound.included = included
    bound.node, bound.count, bound.stride, bound.curvature = node, count, width, 0

    # Gauss-Jordan elimination of the chosen columns. Their rows end as the solutions for the other columns.
    for k in range(chosen):
        row = rows + k * <size_t> width
        if is_dependent(row + k, node.count + 1 - k, node.columns[k].size):
            memset(row, 0, width * sizeof(double))
            continue
        if not row[k] > 0:
            bound.first.height = 0
            return 0
        height -= row[node.count] * row[node.count + 1] / row[k]
        bound.curvature += row[node.count] * row[node.count] / row[k]
        for i in range(node.count):
            factor = rows[i * width + k] / row[k] if i != k else 0
            for j in range(k // WIDTH, width // WIDTH):
                (<doubles*> (rows + i * <size_t> width))[j] -= factor * (<doubles*> row)[j]
        factor = -1 / row[k]
        for j in range(width // WIDTH):
            (<doubles*> row)[j] *= factor
    bound.step, bound.products = rows + chosen, rows + chosen * (<size_t> width + 1)
    bound.fee, bound.risk = take_doubles(w, count), take_doubles(w, vectors_in(node.rows) * WIDTH)
    cdef doubles events, weight
    for j in range(vectors_in(node.rows)):
        events, weight = (<const doubles*> node.pos)[j], (<const doubles*> node.neg)[j]
        events = divide(events + (<const doubles*> e.residual)[j], events + weight + 1e-300)
        (<doubles*> bound.risk)[j] = if_less(splat(0.0), (<const doubles*> e.curvature)[j], absolute(events), splat(-1.0))
    allocate_remainder(w, count, False, &bound.first)
    cdef double* weights = take_doubles(w, chosen + 1)
    for j in range(count + 1):  # the last is the chosen columns' own step
        for k in range(chosen):
            weights[k] = bound.step[k * width + j]
        weights[chosen] = 1
        centre = largest_score(bound, weights, &j, j < count)
        if j == count:
            bound.first.height, bound.first.spare = height, longest_subset_step() - centre
            break
        row = rows + (chosen + j) * <size_t> width
        bound.first.own[j], bound.first.reach[j] = row[chosen + j], centre
        bound.first.slope[j], bound.first.loss[j] = row[node.count], row[node.count + 1]
        bound.fee[j] = kept_slope_fee(node, &node.columns[chosen + j], kept[chosen + j])
        bound.fee[j] += node.columns[chosen + j].surcharge
    spend(w, 100 + node.count * (10 + node.count * (0.4 + 0.1 * chosen)))
    centre = longest_subset_step() - bound.first.spare
    cdef Node leaf
    if centre > 0.9:
        subset_node(w, bound, NULL, 0, &leaf)
        centre = largest_move(w, bound, &leaf, weights)
        bound.first.spare = longest_subset_step() - centre
    return subset_height(height, bound.curvature, centre) >= loss_limit(proof, node, 1)


cdef int allocate_remainder(Workspace* w, int count, bint with_products, Remainder* out) except -1 nogil:
    cdef size_t stride = padded(count)
    out.own = take_rows(w, 4, count)
    out.slope, out.loss, out.reach = out.own + stride, out.own + 2 * stride, out.own + 3 * stride
    out.products = take_rows(w, count, count) if with_products else NULL
    return 0


cdef inline bint is_dependent(const double* entries, int count, double size) noexcept nogil:
    """Whether a column's slope and remaining products are all rounding. It then needs no step of its own."""
    cdef int j
    for j in range(count):
        if not fabs(entries[j]) <= dependent_slope() * size:
            return False
    return True


cdef inline double subset_height(double height, double curvature, double u) noexcept nogil:
    """`height` allows a' H a for the divergence, of which some is given back."""
    return height + curvature * (1 - u * (1 + 2 * u) / 3) / 2 if u < longest_subset_step() else -INFINITY


cdef int subset_node(Workspace* w, const SubsetBound* bound, const int* subset, int size, Node* out) except -1 nogil:
    """The node with just the included columns, and then the subset's."""
    cdef int k
    out[0] = bound.node[0]
    out.count = bound.included + size
    out.columns = <Column*> take(w, (out.count + 1) * sizeof(Column))
    for k in range(out.count):
        out.columns[k] = support_column(bound, subset, k)[0]
    return 0


cdef int is_subset_closed(
    Workspace* w, const Proof* proof, const SubsetBound* bound, const int* subset, int size, double limit
) except -1 nogil:
    """Whether the support that adds these free columns is infeasible, or is bounded at `limit`."""
    cdef double matrix[MOST_SUBSET][MOST_SUBSET + 2]
    cdef Mark mark = w.memory.top
    cdef Node leaf
    cdef double* weights = take_doubles(w, bound.included + size)
    cdef double* a = weights + bound.included
    cdef const Node* node = bound.node
    cdef double height = bound.first.height, curvature = bound.curvature, factor
    cdef int i, j, k
    for i in range(size):
        for j in range(i, size):
            matrix[i][j] = bound.products[subset[i] * bound.stride + subset[j]]
        matrix[i][size], matrix[i][size + 1] = bound.first.slope[subset[i]], bound.first.loss[subset[i]]
        height -= bound.fee[subset[i]]
    for k in range(size):
        if is_dependent(&matrix[k][k], size + 1 - k, node.columns[bound.included + subset[k]].size):
            matrix[k][k] = INFINITY
        if not matrix[k][k] > 0:
            matrix[k][k], height = INFINITY, -INFINITY
        factor = matrix[k][size] / matrix[k][k]
        height, curvature = height - factor * matrix[k][size + 1], curvature + factor * matrix[k][size]
        for i in range(k + 1, size):
            factor = matrix[k][i] / matrix[k][k]
            for j in range(i, size + 2):
                matrix[i][j] -= factor * matrix[k][j]
    for k in range(size - 1, -1, -1):
        factor = matrix[k][size]
        for j in range(k + 1, size):
            factor += matrix[k][j] * a[j]
        a[k] = -factor / matrix[k][k]
    for k in range(bound.included):
        weights[k] = bound.step[k * bound.stride + bound.count]
        for j in range(size):
            weights[k] += bound.step[k * bound.stride + subset[j]] * a[j]
    cdef bint hopeful = subset_height(height, curvature, 0) >= limit
    cdef bint closed = hopeful and subset_height(height, curvature, largest_score(bound, weights, subset, size)) >= limit
    spend(w, 30 + size * (15 + 2 * bound.included))
    STATS[3] += 1
    if not closed and node.problem.constraints.count + (node.min_size >= bound.included + size):
        subset_node(w, bound, subset, size, &leaf)
        choose_last(&leaf, size)
        closed = not propagate(w, proof, &leaf)
    if hopeful and not closed:
        STATS[4] += 1
        subset_node(w, bound, subset, size, &leaf)
        closed = subset_height(height, curvature, largest_move(w, bound, &leaf, weights)) >= limit
    STATS[8] += not hopeful
    w.memory.top = mark
    return closed
