# The constraints on a node's continuous coefficients, as rows that its relaxation can price.
#
# The node has no free features and no choices, so a row's terms on uses are known. A magnitude is at least
# the coefficient times either sign, so a row with that in its place still holds for every feasible model.
# Times the scale, what is left is linear in the log-odds and the scale. The scale enters as one more column,
# of zeros, with one point.

cdef enum:
    MOST_PRICED_ROWS = 127  # see price_error


cdef int state_row(
    const Node* node, const ConstraintRow* row, double* out, double* known, double* uses
) noexcept nogil:
    """Fill `out` by column, `known` with the sum of the terms on uses, and `uses` with that of their
    magnitudes. Return whether the row has an open real range."""
    cdef const Term* term
    cdef const Column* column
    cdef double sign
    cdef int is_open = False, j, k
    known[0] = uses[0] = 0
    for k in range(row.first_term, row.last_term):
        term = &node.problem.constraints.terms[k]
        if term.feature == node.problem.features:
            return False  # a risk range, which is priced already
        for j in range(1, node.count):
            column = &node.columns[j]
            if column.feature == term.feature:
                sign = 1 if column.low >= 0 else -1 if column.high <= 0 else 0
                out[j - 1], known[0] = term.coef + sign * term.magnitude, known[0] + term.used
                uses[0] += fabs(term.used)
                is_open |= column.low < column.high
    return is_open


cdef int with_priced_rows(Workspace* w, const Node* node, Problem* problem, Node* out) except -1 nogil:
    """The node's models, with the features numbered by column, the scale's column last, and each side of each
    such constraint as a priced row with an upper limit of 0."""
    cdef const PricedRows* given = &node.problem.priced
    cdef const ConstraintRow* row
    cdef int scale = node.count - 1, stride = node.count + 1, count = given.count, side, r, j
    cdef int most = count + min(2 * node.problem.constraints.count, max(MOST_PRICED_ROWS - count, 0))
    cdef double* rows = <double*> zeros(w, (most + 1) * (stride + 2) * sizeof(double))
    cdef double* weights = rows + most * stride
    cdef double* low = weights + stride
    cdef double* high = low + most
    cdef double known, uses, limit
    for r in range(given.count):
        for j in range(node.count):
            rows[r * stride + (j or stride) - 1] = priced_row(node.problem, r)[node.columns[j].feature]
        low[r], high[r] = given.low[r], given.high[r]
    for r in range(node.problem.constraints.count):
        row = &node.problem.constraints.rows[r]
        memset(weights, 0, stride * sizeof(double))
        if not state_row(node, row, weights, &known, &uses):
            continue
        for side in range(1, -2, -2):
            limit = row.high if side > 0 else row.low
            if isinf(limit) or count == most:
                continue
            for j in range(scale):
                rows[count * stride + j] = side * weights[j]
            rows[count * stride + scale] = side * (known - limit) - activity_error(node.count, uses)
            low[count], count = -INFINITY, count + 1
    copy_node(w, node, node.count, out)
    problem[0], out.problem = node.problem[0], problem
    problem.features, problem.priced = node.count, PricedRows(count, stride, rows, low, high, NULL)
    memset(out.columns + node.count, 0, sizeof(Column))
    out.columns[node.count].low = out.columns[node.count].high = out.columns[node.count].levels = 1
    out.columns[node.count].value, out.columns[node.count].bundle = node.scale, -1
    out.count = out.chosen = node.count + 1
    out.max_size += 1
    for j in range(out.count):
        out.columns[j].feature = (j or stride) - 1
    fit_stiffness(w, out, &problem.priced)
    return count - given.count
