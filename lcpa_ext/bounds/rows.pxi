# What one constraint row implies for a node's ranges.
#
# A value is removed only if the row fails with it, by more than rounding, even when every other feature takes
# its most helpful value. So no feasible model is lost. The host has the last word on the models that are
# left.

cdef enum Narrowing:
    FAILED
    UNCHANGED
    NARROWED


cdef struct Span:
    double least, most


cdef inline Span when_used(const Term* term, const Column* column) noexcept nogil:
    """The range of a term over the column's points other than 0."""
    cdef double unit = least_points(column)
    cdef double a = term.coef * (unit if column.low == 0 and column.high > 0 else column.low)
    cdef double b = term.coef * (-unit if column.high == 0 and column.low < 0 else column.high)
    cdef double smallest = max(column.low, -column.high, unit), largest = max(-column.low, column.high, unit)
    return Span(
        min(a, b) + term.magnitude * smallest + term.used, max(a, b) + term.magnitude * largest + term.used
    )


cdef bint narrow(Column* column, double coef, double least, double most) noexcept nogil:
    """Keep the points with least <= coef * points <= most. Return whether any went; of a real range, enough
    to be worth another round."""
    cdef double width = column.high - column.low
    cdef double low = (least if coef > 0 else most) / coef, high = (most if coef > 0 else least) / coef
    low, high = low - activity_error(0, fabs(low)), high + activity_error(0, fabs(high))
    if not column.continuous:
        low, high = ceil(low), floor(high)
    if not (low > column.low or high < column.high):
        return False
    column.low, column.high = max(low, column.low), min(high, column.high)
    return not column.continuous or column.high - column.low < 0.99 * width


cdef bint narrow_by_term(Column* column, const Term* term, double least, double most) noexcept nogil:
    """Keep the points at which a used feature's term can lie between `least` and `most`."""
    if term.magnitude == 0:
        return term.coef != 0 and narrow(column, term.coef, least - term.used, most - term.used)
    return term.coef == 0 and narrow(column, term.magnitude, term.used - most, most - term.used)


cdef int apply_groups(
    Workspace* w, const int* column_of, Node* node, const ConstraintRow* row
) except -1 nogil:
    """A row of groups has only an upper limit. Return a Narrowing."""
    cdef Mark mark = w.memory.top
    cdef int* opened = <int*> zeros(w, node.count * sizeof(int))  # groups that a free column would bring in
    cdef const int* start = node.problem.constraints.group_start
    cdef const int* members = node.problem.constraints.members
    cdef int group, k, j, in_use = 0, outcome = UNCHANGED
    for group in range(row.first_group, row.last_group):
        for k in range(start[group], start[group + 1]):
            if 0 <= column_of[members[k]] < node.chosen:
                in_use += 1
                break
        else:
            for k in range(start[group], start[group + 1]):
                j = column_of[members[k]]
                if j >= 0:
                    opened[j] += 1
    for j in range(node.chosen, node.count):
        if in_use + opened[j] > row.high:
            node.columns[j].low = node.columns[j].high = 0
            outcome = NARROWED
    w.memory.top = mark
    return outcome if in_use <= row.high else FAILED


cdef inline Span term_span(const Term* term, const Node* node, int j) noexcept nogil:
    if j == 0:  # the intercept's term has a positive coefficient, and its value may be 0
        return Span(term.coef * node.columns[0].low, term.coef * node.columns[0].high)
    return when_used(term, &node.columns[j])


cdef Narrowing apply_terms(
    const int* column_of, Node* node, const ConstraintRow* row, int room, int* needed
) noexcept nogil:
    """This may also set `needed` to a free column without which the row fails."""
    cdef Span fixed = Span(0, 0), extra = Span(0, 0), single = Span(0, 0), own, rest
    cdef const Term* term
    cdef Column* column
    cdef Narrowing outcome = UNCHANGED
    cdef double magnitude = 0, low, high
    cdef int k, j
    for k in range(row.first_term, row.last_term):
        term = &node.problem.constraints.terms[k]
        j = column_of[term.feature]
        if j < 0:
            continue
        own = term_span(term, node, j)
        magnitude += max(-own.least, own.most) + 2 * fabs(term.used)
        if j < node.chosen:
            fixed = Span(fixed.least + own.least, fixed.most + own.most)
        else:
            extra = Span(extra.least + min(own.least, 0.0), extra.most + max(own.most, 0.0))
            single = Span(min(single.least, own.least), max(single.most, own.most))
    low = row.low - activity_error(row.last_term - row.first_term, magnitude + fabs(row.low))
    high = row.high + activity_error(row.last_term - row.first_term, magnitude + fabs(row.high))
    single = Span(max(extra.least, room * single.least), min(extra.most, room * single.most))
    if fixed.least + single.least > high or fixed.most + single.most < low:
        return FAILED
    for k in range(row.first_term, row.last_term):
        term = &node.problem.constraints.terms[k]
        j = column_of[term.feature]
        if j < 0:
            continue
        column, own = &node.columns[j], term_span(term, node, j)
        if j >= node.chosen:
            rest.least = fixed.least + extra.least - min(own.least, 0.0)
            rest.most = fixed.most + extra.most - max(own.most, 0.0)
            if rest.least > high or rest.most < low:
                needed[0], outcome = j, NARROWED
            elif rest.least + own.least > high or rest.most + own.most < low:
                column.low = column.high = 0
                outcome = NARROWED
            elif term.coef == 0 and narrow_by_term(column, term, low - rest.most, high - rest.least):
                outcome = NARROWED
        elif column.low < column.high:
            rest = Span(fixed.least - own.least + single.least, fixed.most - own.most + single.most)
            if narrow_by_term(column, term, low - rest.most, high - rest.least):
                outcome = NARROWED
    return outcome


cdef Span feasible_scales(const Scored* scored) noexcept nogil:
    """The free scales at which some intercept meets every risk range. It is crossed if there are none.

    An intercept exists exactly when the ranges, each moved by its example's score, meet two by two.
    """
    cdef const PricedRows* priced = &scored.problem.priced
    cdef Span scales = Span(1e-12 / (scored.node.columns[1].size + 1), INFINITY)
    cdef double apart, needed
    cdef int r, other
    for r in range(priced.count):
        for other in range(priced.count):
            apart = scored.priced_scores[2 * r] - scored.priced_scores[2 * other]
            needed = priced.low[r] - priced.high[other] - risk_range_error()
            if apart > 0:
                scales.least = max(scales.least, needed / apart)
            elif apart < 0:
                scales.most = min(scales.most, needed / apart)
            elif needed > 0:
                scales.most = -INFINITY
    return scales


cdef inline bint close_if_no_scale(Scored* scored) noexcept nogil:
    """Points for which no scale meets the risk ranges give no model, so any bound holds."""
    cdef Span scales = feasible_scales(scored)
    if scales.least > scales.most:
        scored.node.bound = INFINITY
    return scales.least > scales.most
