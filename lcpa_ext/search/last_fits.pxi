# Starting a fit where the last one with the same newest feature ended. That changes no bound.
#
# From 0, Newton's method takes five steps or more on a column with a long tail. A feature's coefficient, and
# what it does to the intercept, are much the same on most supports.


cdef double recall_newest(const Search* s, Node* node) noexcept nogil:
    """If the last chosen column has many values and was never fitted, start it and the intercept from its
    last fit. Return the intercept's value before that; infinite for any other node."""
    cdef Column* newest = &node.columns[node.chosen - 1]
    cdef double intercept = node.columns[0].value
    if node.by_value or node.extra or newest.value != 0 or has_few_levels(newest):
        return INFINITY
    newest.value = s.last_fits[newest.feature].value
    node.columns[0].value += s.last_fits[newest.feature].shift
    return intercept


cdef inline void remember_newest(Search* s, const Node* node, double intercept) noexcept nogil:
    """`intercept` is what `recall_newest` returned."""
    cdef const Column* newest = &node.columns[node.chosen - 1]
    cdef double shift = node.columns[0].value - intercept
    if fabs(shift) < INFINITY and fabs(newest.value) < INFINITY:
        s.last_fits[newest.feature] = LastFit(newest.value, shift)
