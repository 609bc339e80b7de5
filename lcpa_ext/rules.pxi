# Propagation: what the size limits and the constraints imply for a node's ranges.
#
# A value is removed only if some row fails with it even when every other feature takes its most helpful
# value, so no feasible model is lost. On a node with one model left the test is exact.

cdef struct Span:
    double least, most


cdef inline Span when_used(const Term* term, const Column* column) noexcept nogil:
    """The range of a term over the column's points other than 0."""
    cdef double a = term.coef * (1 if column.low == 0 and column.high > 0 else column.low)
    cdef double b = term.coef * (-1 if column.high == 0 and column.low < 0 else column.high)
    return Span(min(a, b) + term.used, max(a, b) + term.used)


cdef bint narrow(Column* column, double coef, double least, double most) noexcept nogil:
    """Keep the points with least <= coef * points <= most. Return whether any went."""
    cdef double low = (least if coef > 0 else most) / coef, high = (most if coef > 0 else least) / coef
    low, high = ceil(low - 1e-13 * fabs(low)), floor(high + 1e-13 * fabs(high))
    if not (low > column.low or high < column.high):
        return False
    column.low, column.high = max(low, column.low), min(high, column.high)
    return True


cdef int apply_groups(Worker* w, Node* node, const Rule* rule) except -1 nogil:
    """A row of groups has only an upper limit. Return 0 if it fails, 2 if it removed a feature, else 1."""
    cdef Mark mark = w.top
    cdef int* opened = <int*> zeros(w, node.count * sizeof(int))  # groups that a free column would bring in
    cdef int group, k, j, in_use = 0, outcome = 1
    cdef const int* start = w.rules.group_start
    for group in range(rule.first_group, rule.last_group):
        for k in range(start[group], start[group + 1]):
            if 0 <= w.rules.place[w.rules.members[k]] < node.chosen:
                in_use += 1
                break
        else:
            for k in range(start[group], start[group + 1]):
                j = w.rules.place[w.rules.members[k]]
                if j >= 0:
                    opened[j] += 1
    for j in range(node.chosen, node.count):
        if in_use + opened[j] > rule.high:
            node.columns[j].low = node.columns[j].high = 0
            outcome = 2
    w.top = mark
    return outcome if in_use <= rule.high else 0


cdef int apply_terms(Worker* w, Node* node, const Rule* rule, int space, int* needed) noexcept nogil:
    """Return 0 if the row fails, 2 if it narrowed a range or set `needed` to a free column, else 1."""
    cdef Span fixed = Span(0, 0), extra = Span(0, 0), single = Span(0, 0), own, rest
    cdef const Term* term
    cdef Column* column
    cdef int k, j, outcome = 1
    for k in range(rule.first_term, rule.last_term):
        term = &w.rules.terms[k]
        j = w.rules.place[term.feature]
        if j < 0:
            continue
        own = when_used(term, &node.columns[j])
        if j == 0:
            own = Span(term.coef * node.columns[0].low, term.coef * node.columns[0].high)
        if j < node.chosen:
            fixed = Span(fixed.least + own.least, fixed.most + own.most)
        else:
            extra = Span(extra.least + min(own.least, 0.0), extra.most + max(own.most, 0.0))
            single = Span(min(single.least, own.least), max(single.most, own.most))
    if fixed.least + max(extra.least, space * single.least) > rule.high:
        return 0
    if fixed.most + min(extra.most, space * single.most) < rule.low:
        return 0
    for k in range(rule.first_term, rule.last_term):
        term = &w.rules.terms[k]
        j = w.rules.place[term.feature]
        if j < 0:
            continue
        column = &node.columns[j]
        own = when_used(term, column)
        if j == 0:
            own = Span(term.coef * column.low, term.coef * column.high)
        if j < node.chosen:
            rest.least = fixed.least - own.least + max(extra.least, space * single.least)
            rest.most = fixed.most - own.most + min(extra.most, space * single.most)
        else:
            rest.least = fixed.least + extra.least - min(own.least, 0.0)
            rest.most = fixed.most + extra.most - max(own.most, 0.0)
            if rest.least > rule.high or rest.most < rule.low:
                needed[0], outcome = j, 2
            elif rest.least + own.least > rule.high or rest.most + own.most < rule.low:
                column.low = column.high = 0
                outcome = 2
        if j < node.chosen and term.coef != 0 and column.low < column.high:
            own = Span(rule.low - rest.most - term.used, rule.high - rest.least - term.used)
            if narrow(column, term.coef, own.least, own.most):
                outcome = 2
    return outcome


cdef int tidy(Worker* w, Node* node) noexcept nogil:
    """Bring the columns in line with their ranges and the size limits. Return 0 if no model is left."""
    cdef Column* column
    cdef int j, kept = node.chosen, space
    for j in range(node.chosen, node.count):
        column = &node.columns[j]
        if column.low > column.high:
            return 0
        if column.low != 0 or column.high != 0:
            if kept < j:
                node.columns[kept] = column[0]
            if column.low > 0 or column.high < 0:
                choose(node, kept)
            kept += 1
    node.count = kept
    if node.count - 1 == node.min_size:
        node.chosen = node.count
    for j in range(node.chosen):
        column = &node.columns[j]
        if j and column.low == 0:
            column.low = 1
        if j and column.high == 0:
            column.high = -1
        if column.low > column.high:
            return 0
    space = room(w, node)
    if space == 0:
        node.count = node.chosen
    return space >= 0 and node.chosen - 1 + space >= node.min_size


cdef int propagate(Worker* w, Node* node) except -1 nogil:
    """Narrow the node as far as the rules go. Return 0 if it holds no feasible model."""
    cdef const Rule* rule
    cdef int r, j, needed, applied, outcome = 2
    while outcome == 2:
        if not tidy(w, node):
            return 0
        if w.rules.count == 0:
            return 1
        for j in range(node.count):
            w.rules.place[node.columns[j].feature] = j
        needed, outcome = -1, 1
        for r in range(w.rules.count):
            rule = &w.rules.rows[r]
            if rule.first_group < rule.last_group:
                applied = apply_groups(w, node, rule)
            else:
                applied = apply_terms(w, node, rule, room(w, node), &needed)
            if applied != 1:
                outcome = applied
            if outcome == 0:
                break
        for j in range(node.count):
            w.rules.place[node.columns[j].feature] = -1
        if needed >= 0:
            choose(node, needed)
        spend(w, 20 + 2 * node.count + 2 * w.rules.rows[w.rules.count - 1].last_term)
    return outcome
