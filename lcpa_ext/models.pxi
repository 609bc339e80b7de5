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
    cdef doubles buffer[BLOCK_VECTORS]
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
        combine(node, points, i, block_vectors(node, i), <doubles*> (scores + i), buffer)
    for r in range(w.sides.count):
        row = w.sides.rows + r * w.sides.stride
        row[w.features + 1] = 0
        for j in range(1, node.count):
            row[w.features + 1] += row[node.columns[j].feature] * points[j]
    copy_node(w, node, 1, out)
    out.count = out.chosen = 2
    out.columns[1] = Column(
        REALS, w.features + 1, 0, 0, 0, False, scores, NULL, 0, 0, 0, size, 1, 1, node.scale, 1
    )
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


cdef double calibrate(Worker* w, Node* node, double target, double* bound) except? -1 nogil:
    """Give a model its best intercept, and scale if that is free. Return its loss.

    The loss is infinite if the model is infeasible, or was shown to be at `target` or above.
    """
    cdef Mark mark = w.top
    cdef Node pair
    cdef Relaxation relaxed
    cdef double loss = INFINITY, below
    score_column(w, node, &pair)
    bound[0] = INFINITY
    if not w.free_scale:
        fit(w, &pair, 1e-9)
        below = clamp(floor(pair.columns[0].value / pair.scale), node.columns[0].low, node.columns[0].high)
        pair.columns[0].value = pair.scale * min(below + 1, node.columns[0].high)
        node.columns[0].value, loss = pair.columns[0].value, plain_loss(w, &pair, NULL)
        pair.columns[0].value = pair.scale * below
        below = plain_loss(w, &pair, NULL)
        if below <= loss:
            node.columns[0].value, loss = pair.columns[0].value, below
    elif meet_risk_ranges(w, &pair):
        relax(w, &pair, NULL, target, 1e-12, EXACT, &relaxed)
        bound[0] = relaxed.bound
        if relaxed.bound < target:
            if node.count == 1:
                pair.scale = 1
            meet_risk_ranges(w, &pair)
            node.columns[0].value, node.scale, loss = pair.columns[0].value, pair.scale, plain_loss(w, &pair, NULL)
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
