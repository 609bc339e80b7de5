# One choice of points, as a node with two columns: the intercept, and each row's total points.


cdef int count_by_score(Workspace* w, Node* node, double* scores, int size) except -1 nogil:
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


cdef int fit_stiffness(Workspace* w, const Node* node, PricedRows* priced) except -1 nogil:
    """Give each of the node's priced rows a first penalty that suits the node's own columns. The loss's
    curvature is at most 1/4 in the score."""
    cdef double* stiffness = take_doubles(w, priced.count)
    cdef const Column* column
    cdef double most
    cdef int r, j
    for r in range(priced.count):
        most = 1e-100
        for j in range(node.count):
            column = &node.columns[j]
            if column.size > 0:
                most = max(most, fabs(priced.rows[r * priced.stride + column.feature]) / column.size)
        stiffness[r] = 4 / min(most, 1e100) ** 2 if most > 1e-100 else 4
    priced.stiffness = stiffness
    return 0


cdef struct Scored:
    Node node
    Problem problem  # its one feature is the score
    double* priced_scores  # [2 r]: the score of priced row r


cdef int score_rows(Workspace* w, const Node* model, Scored* out) except -1 nogil:
    """Rows with equal whole scores are merged."""
    cdef double* points = take_doubles(w, model.count)
    cdef double* scores = take_doubles(w, vectors_in(model.rows) * WIDTH)
    cdef const double* row
    cdef double size = 0, typical = INFINITY
    cdef Py_ssize_t block, i
    cdef int j, r
    points[0] = 0
    for j in range(1, model.count):
        points[j] = model.columns[j].low
        size += fabs(points[j]) * model.columns[j].size
        typical = min(typical, 1e3 * fabs(points[j]) * model.columns[j].typical or INFINITY)
    for block in range(blocks_in(model)):
        i = block * BLOCK
        combine(model, points, i, block_vectors(model, i), <doubles*> (scores + i))
    out.problem, out.priced_scores = model.problem[0], take_doubles(w, 2 * model.problem.priced.count)
    out.problem.features, out.problem.priced.stride, out.problem.priced.rows = 1, 2, out.priced_scores
    for r in range(model.problem.priced.count):
        row = priced_row(model.problem, r)
        out.priced_scores[2 * r], out.priced_scores[2 * r + 1] = 0, row[model.problem.features]
        for j in range(1, model.count):
            out.priced_scores[2 * r] += row[model.columns[j].feature] * points[j]
    copy_node(w, model, 1, &out.node)
    out.node.problem, out.node.count, out.node.chosen, out.node.columns[0].feature = &out.problem, 2, 2, 1
    cdef Column* column = <Column*> memset(out.node.columns + 1, 0, sizeof(Column))
    column.kind, column.data, column.size, column.typical = REALS, scores, size, min(size, typical)
    column.low, column.high, column.value, column.variable = 1, 1, model.scale, -1
    fit_stiffness(w, &out.node, &out.problem.priced)
    if 4 * size < model.rows and all_whole(model) and model.offsets == NULL:
        count_by_score(w, &out.node, scores, <int> size)
    return spend(w, 100 + model.rows * (1 + 0.05 * model.count))


cdef void recentre(Scored* scored, double centre) noexcept nogil:
    """Take `centre` off the scores, into the intercept. Fine differences near it then survive rounding."""
    cdef Column* column = &scored.node.columns[1]
    cdef double* scores = <double*> column.data
    cdef Py_ssize_t i
    for i in range(scored.node.rows):
        scores[i] -= centre
    for i in range(scored.problem.priced.count):
        scored.priced_scores[2 * i] -= centre
    column.bottom, column.size = column.bottom + centre, column.size + fabs(centre)
    scored.node.columns[0].value += scored.node.scale * centre
