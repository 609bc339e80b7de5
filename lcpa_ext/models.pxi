# Single models: nodes whose features' ranges are one value each. Scoring them, and handing them to the host.

cdef tuple support_of(const Node* node):
    return tuple(sorted([node.columns[j].feature for j in range(1, node.count)]))


cdef double model_loss(Worker* w, features, points, double intercept, double scale) except? -1:
    """The loss on all rows. The same model gives the same bits, however the search came to it."""
    cdef Mark mark = w.top
    cdef Node node = w.root[0]
    cdef int j
    node.count = len(features) + 1
    node.columns = <Column*> take(w, node.count * sizeof(Column))
    node.columns[0] = w.root.columns[0]
    node.columns[0].value = scale * intercept
    for j in range(1, node.count):
        node.columns[j] = w.root.columns[<int> features[j - 1] + 1]
        node.columns[j].value = scale * <double> points[j - 1]
    with nogil:
        loss = plain_loss(w, &node, NULL)
    w.top = mark
    return loss


cdef int offer(Worker* w, const Node* node) except -1 with gil:
    cdef dict points_of = {node.columns[j].feature: int(node.columns[j].low) for j in range(1, node.count)}
    cdef tuple support = support_of(node)
    cdef tuple points = tuple([points_of[feature] for feature in support])
    cdef double intercept = node.columns[0].value / node.scale
    if not w.free_scale:
        intercept = rint(intercept)
    loss = model_loss(w, support, points, intercept, node.scale)
    (<object> w.host).consider(support, points, intercept, node.scale, loss)
    return 0


cdef double ask_ceiling(Worker* w, const Node* node) except? -1 with gil:
    return (<object> w.host).ceiling(support_of(node))


cdef inline double ceiling(Worker* w, const Node* node) except? -1 nogil:
    """The cutoff for a node with no free features: a pool keeps only the best model of each support."""
    return min(ask_ceiling(w, node), w.cap) if w.pooled else cutoff(w)


cdef int loses_ties(Worker* w, const Node* node, double bound) except -1 with gil:
    """Whether every model of a node with no free features at best ties, and then loses by the rule."""
    cdef double points = 0
    cdef int j
    for j in range(1, node.count):
        points += max(node.columns[j].low, -node.columns[j].high, 1.0)
    offset = max(node.columns[0].low, -node.columns[0].high, 0.0)
    return (<object> w.host).outranks(bound, support_of(node), points, offset)


cdef int score_column(Worker* w, const Node* node, Node* out) except -1 nogil:
    """A node of two columns, the intercept and the model's total points, with equal totals merged."""
    cdef double* points = take_doubles(w, node.count)
    cdef double* scores = take_doubles(w, vectors_in(node.rows) * WIDTH)
    cdef double* row
    cdef double size = 0
    cdef Py_ssize_t block, i
    cdef int j, r
    points[0] = 0
    for j in range(1, node.count):
        points[j] = node.columns[j].low
        size += fabs(points[j]) * node.columns[j].size
    for block in range(blocks_in(node)):
        i = block * BLOCK
        combine(node, points, i, block_vectors(node, i), <doubles*> (scores + i))
    for r in range(w.sides.count):
        row = w.sides.rows + r * w.sides.stride
        row[w.features + 1] = 0
        for j in range(1, node.count):
            row[w.features + 1] += row[node.columns[j].feature] * points[j]
    copy_node(w, node, 1, out)
    out.count = out.chosen = 2
    cdef Column* column = <Column*> memset(out.columns + 1, 0, sizeof(Column))
    column.kind, column.feature, column.data, column.size = REALS, w.features + 1, scores, size
    column.low, column.high, column.value = 1, 1, node.scale
    if 4 * size < node.rows and all_whole(node):
        count_by_score(w, out, scores, <int> size)
    return spend(w, 100 + node.rows * (1 + 0.05 * node.count))


cdef int count_by_score(Worker* w, Node* node, double* scores, int size) except -1 nogil:
    """Merge rows by whole scores from -size to size."""
    cdef double* pos = <double*> zeros(w, (2 * size + 1 + WIDTH) * sizeof(double))
    cdef double* neg = <double*> zeros(w, (2 * size + 1 + WIDTH) * sizeof(double))
    cdef Py_ssize_t i, count = 0
    for i in range(node.rows):
        pos[size + <int> scores[i]] += node.pos[i]
        neg[size + <int> scores[i]] += node.neg[i]
    for i in range(2 * size + 1):
        if pos[i] + neg[i] > 0:
            pos[count], neg[count], scores[count] = pos[i], neg[i], i - size
            count += 1
    for i in range(count, count + WIDTH):
        pos[i] = neg[i] = 0
    node.pos, node.neg, node.rows = pos, neg, count
    return 0


cdef bint meet_risk_ranges(Worker* w, Node* pair) noexcept nogil:
    """Move a free scale and intercept into the range that the side rows leave, if there is one."""
    cdef double least = 1e-12 / (pair.columns[1].size + 1), most = INFINITY, low = -INFINITY, high = INFINITY
    cdef const double* scores = w.sides.rows + w.features + 1
    cdef double apart, needed
    cdef int r, other
    for r in range(w.sides.count):
        for other in range(w.sides.count):
            apart = scores[r * w.sides.stride] - scores[other * w.sides.stride]
            needed = w.sides.low[r] - w.sides.high[other] - 1e-10
            if apart > 0:
                least = max(least, needed / apart)
            elif apart < 0:
                most = min(most, needed / apart)
            elif needed > 0:
                return False
    pair.scale = pair.columns[1].value = max(min(pair.scale, most), least)
    for r in range(w.sides.count):
        low = max(low, w.sides.low[r] - pair.scale * scores[r * w.sides.stride])
        high = min(high, w.sides.high[r] - pair.scale * scores[r * w.sides.stride])
    pair.columns[0].value = clamp(pair.columns[0].value, low, high)
    return least <= most


cdef void recentre(Worker* w, Node* pair, double centre) noexcept nogil:
    """Take `centre` off the scores, into the intercept. Fine differences near it then survive rounding."""
    cdef Column* column = &pair.columns[1]
    cdef double* scores = <double*> column.data
    cdef Py_ssize_t i
    for i in range(pair.rows):
        scores[i] -= centre
    for i in range(w.sides.count):
        w.sides.rows[i * w.sides.stride + w.features + 1] -= centre
    column.base, column.size = column.base + centre, column.size + fabs(centre)
    pair.columns[0].value += pair.scale * centre


cdef double fit_scale(Worker* w, Node* pair, double target, double* bound) except? -1 nogil:
    """Fit a free scale and intercept. Return the loss, unless `bound` reaches the target."""
    cdef Mark mark = w.top
    cdef Relaxation relaxed
    cdef double loss = INFINITY, size = pair.columns[1].size
    if fabs(pair.columns[0].value) < size * pair.scale:
        recentre(w, pair, -pair.columns[0].value / pair.scale)
    for attempt in range(4):
        relax(w, pair, NULL, target, 1e-12, EXACT, &relaxed)
        bound[0] = relaxed.bound if attempt == 0 else max(bound[0], relaxed.bound)
        if bound[0] >= target:
            return INFINITY
        meet_risk_ranges(w, pair)
        loss = plain_loss(w, pair, NULL)
        if loss - bound[0] < 5e-10 or attempt == 3:
            break
        if relaxed.e.hessian[0] > 0:
            recentre(w, pair, clamp(relaxed.e.hessian[1] / relaxed.e.hessian[0], -2 * size, 2 * size))
        if attempt == 1:
            pair.scale = pair.columns[0].value = pair.columns[1].value = 0
        w.top = mark
    return loss


cdef double fit_intercept(Worker* w, Node* pair) except? -1 nogil:
    """The loss is convex in the intercept, so the best whole one is next to the best real one."""
    cdef Column* intercept = &pair.columns[0]
    cdef double below, loss, above
    fit(w, pair, 1e-9)
    below = clamp(floor(intercept.value / pair.scale), intercept.low, intercept.high)
    intercept.value = pair.scale * min(below + 1, intercept.high)
    above = plain_loss(w, pair, NULL)
    intercept.value = pair.scale * below
    loss = plain_loss(w, pair, NULL)
    if above < loss:
        intercept.value = pair.scale * (below + 1)
    return min(loss, above)


cdef double calibrate(Worker* w, Node* node, double target, double* bound) except? -1 nogil:
    """Give a model its best intercept, and scale if that is free. Return its loss.

    The loss is infinite if the model is infeasible, or was shown to be at `target` or above.
    """
    cdef Mark mark = w.top
    cdef Node pair
    cdef double loss = INFINITY
    score_column(w, node, &pair)
    bound[0] = INFINITY
    if not w.free_scale:
        loss = fit_intercept(w, &pair)
    elif meet_risk_ranges(w, &pair):
        loss = fit_scale(w, &pair, target, bound)
    node.columns[0].value = pair.columns[0].value - pair.scale * pair.columns[1].base
    node.scale = 1 if w.free_scale and node.count == 1 else pair.scale
    w.top = mark
    return loss


cdef int judge(Worker* w, Node* node) except -1 nogil:
    """Close a node that holds one choice of points, and of the intercept too if the scale is fixed."""
    cdef double penalty = least_penalty(w, node), limit = w.limits.cutoff, loss, bound
    cdef int j
    if not w.free_scale:
        for j in range(node.count):
            node.columns[j].value = node.scale * node.columns[j].low
        loss = plain_loss(w, node, NULL)
        if loss * (1 - w.fuzz) - 1e-12 + penalty < limit:
            offer(w, node)
        return 0
    if calibrate(w, node, limit - penalty, &bound) + penalty < limit:
        offer(w, node)
    bound = max(bound, node.bound) + penalty
    if bound < cutoff(w) and bound < ceiling(w, node):
        w.unproved = min(w.unproved, bound)
    return 0
