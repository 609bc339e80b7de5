# All of a problem but its data and ranges. No search changes it.

# low <= sum(coef * points + used * (points != 0) + magnitude * |points|) + groups in use <= high, over a
# range of terms and groups. No `magnitude` is negative.
cdef struct ConstraintRow:
    int first_term, last_term, first_group, last_group
    double low, high

cdef struct Term:
    int feature
    double coef, used, magnitude

cdef struct Constraints:
    int count
    const ConstraintRow* rows
    const Term* terms
    const int* group_start  # the features of group g are members[group_start[g]:group_start[g + 1]]
    const int* members

# Constraints that are linear in the coefficients as log-odds, low <= row . value <= high. Relaxations give
# each a price.
cdef struct PricedRows:
    int count, stride
    const double* rows  # by feature, then the intercept
    const double* low
    const double* high
    const double* stiffness  # of the first penalty on breaking the row

# The loss at whole scores k from 0 to 15 under a fixed scale, and the polyline through those points.
cdef struct Polyline:
    double softplus[16]  # log(1 + exp(-scale * k))
    double mean_slope[16]  # on the two sides of k
    double kink[16]  # half the change of slope at k

cdef struct Problem:
    int features, max_size
    int variable_row, max_variables  # the constraint row whose disjoint groups are the variables, or -1
    bint free_scale
    bint floats_fit  # few columns are sparse, and none is so far from 0 that floats would lose its spread
    double max_points  # the most that the points' magnitudes may add up to; also a constraint row
    double penalty, most_penalty  # the least and the greatest of `penalties`
    const double* penalties  # by feature: the least that using it costs
    const double** extra_costs  # [feature][points], beyond that; either pointer is NULL for none
    double null_loss  # of one risk for all rows
    double row_weight  # the mean weight of a row, before any were merged
    double weight_error  # the relative error that adding up merged rows may leave in a weight
    double unit[2]  # the weight that all non-events, and all events, are a multiple of; else 0
    const Polyline* polyline
    Constraints constraints
    PricedRows priced


cdef void tabulate_polyline(Polyline* line, double scale) noexcept nogil:
    cdef int k
    cdef double before, after
    for k in range(16):
        line.softplus[k] = log1p(exp(-scale * k))
    for k in range(16):
        before = line.softplus[k] - (line.softplus[k - 1] if k else line.softplus[1] + scale)
        after = line.softplus[k + 1] - line.softplus[k] if k < 15 else 0
        line.mean_slope[k], line.kink[k] = (before + after) / 2, (after - before) / 2


cdef inline bint has_term_rows(const Problem* problem) noexcept nogil:
    """Whether some constraint is on points or uses, as against groups."""
    return problem.constraints.count and problem.constraints.rows[problem.constraints.count - 1].last_term


cdef inline const double* priced_row(const Problem* problem, int r) noexcept nogil:
    return problem.priced.rows + r * problem.priced.stride
