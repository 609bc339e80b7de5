# Every allowance that a bound makes for rounding, with its derivation.
#
# U = 2**-53 and UF = 2**-24 are the relative errors of one operation on doubles and on floats. A sum of n
# terms is wrong by at most n U times the sum of their magnitudes. A fused multiply-add rounds once where the
# plain form rounds twice, so it stays within the same margins.

cdef extern from *:
    """
    #define DOUBLE_ROUNDOFF 0x1p-53
    #define FLOAT_ROUNDOFF 0x1p-24
    """
    const double U "DOUBLE_ROUNDOFF"
    const double UF "FLOAT_ROUNDOFF"


cdef inline double merged_weight_error(Py_ssize_t given_rows, Py_ssize_t rows, bint weighted) noexcept nogil:
    """The relative error of a merged row's weight, and so of a loss.

    Sums of ones are exact, so only the later merging of `rows` rows rounds. Real weights and risks round in
    their sums and in their total too. 128 U covers a weight times a risk or one less it, the division by the
    total, and exp and log within a loss.
    """
    return U * (128 + (2 * given_rows if weighted else rows))


cdef inline double plain_sum_reach() noexcept nogil:
    """Terms of up to this many log-odds in all may be summed plainly. Larger ones could cancel, so their
    whole parts are summed apart, which is exact below 2**53."""
    return 1000


cdef inline double loss_from_below(const Problem* problem, double loss) noexcept nogil:
    """The least that a model's loss can be, if it came out as `loss` on rows merged in some other way.

    Scores are summed in another order there. Each addition moves a score by at most U times
    `plain_sum_reach`, and the loss by no more, so 1e-12 covers nine such additions at their worst. That is a
    hundredth of the step within which objectives tie, and a ten-thousandth of the tolerance of "optimal".
    """
    return loss * (1 - problem.weight_error) - 1e-12


cdef inline double tie_level(double objective) noexcept nogil:
    """Objectives with the same level tie. The step is TIE of lcpa/core/tolerances.py."""
    return floor(objective * 2.0 ** 33)


cdef inline double height_error(const Node* node, double height) noexcept nogil:
    """Of a plane's height. A row's term is within 32 U of itself, or of its weight where it is nearly 0.
    A block adds BLOCK_VECTORS terms in each lane, and then the lanes and blocks are added."""
    return U * (32 + (40 + BLOCK_VECTORS + blocks_in(node)) * height) + node.problem.weight_error * height


cdef inline double rough_height_error(double height) noexcept nogil:
    """What a height gains by having its rows' terms in floats. A row's share takes four operations, and its
    height is concave and starts at 0, so it gains no more than the share does. A line takes four more, its
    constants included, and the weight, the product and the sum of two rows one each. What underflows is
    within `height_error`."""
    return 12 * UF * height


cdef inline floats rough_shifted_share(floats margin, floats spacing) noexcept nogil:
    """The share by which a row's height on a shifted lattice may be too high in floats, if its best score has
    the magnitude `margin`.

    The scores that are tried, and their multiples of the spacing, are within the margin plus three spacings
    of 0. Seven roundings, two of them in the exponential, each move a score by UF of that. A loss is at least
    the magnitude of its slope, so that moves it by no larger a share. The exponential's series and the
    logarithm's add under 2e-6, and the other operations under 16 UF.
    """
    return float_splat(4e-6) + float_splat(5e-7) * (margin + float_splat(3) * spacing)


cdef inline double shifted_lattice_error(const Node* node) noexcept nogil:
    """A score on a shifted lattice is the sum of terms of up to the largest offset plus 70 log-odds and a
    point, and the scores that are tried may be wrong by 8 U of those. A loss moves by no more than its
    score."""
    return 16 * U * (node.offsets.size + 70 + node.scale)


cdef inline double dot_error(const Node* node) noexcept nogil:
    """Of a column times the residuals, relative to the column's size times the residuals' magnitudes.

    Within a block a sparse column adds up to BLOCK terms in one sum. Bytes and decimals add 128 terms for
    their offset, and 64 of twice their size for their codes. A bundle instead rounds each of BLOCK residuals
    to a whole number, which moves it by 2.002 U of all their magnitudes, and then adds up to 48 levels. 88 U
    covers those and the decoding. The blocks are added too, and so are a model's slopes times its points.
    """
    cdef double within_block = 88 + BLOCK * (2 if bundles_worth_using(node) else 1)
    return U * (within_block + blocks_in(node) + min(node.count, node.chosen + places_left(node)))


cdef inline double forgiven_slope(const Node* node) noexcept nogil:
    """Under a free scale a slope counts as 0 within this share of its column's magnitude. It is a tolerance:
    above the rounding that a converged fit leaves in practice, and below the worst case of `dot_error`."""
    return U * (96 + blocks_in(node))


cdef inline double widest_plain_column() noexcept nogil:
    """In steps of the node's finest column. A model may resolve one step at a scale of some ten log-odds a
    step, where the slope that is forgiven on a column this wide is worth 1e-9."""
    return 1e4


cdef inline double price_error(double term) noexcept nogil:
    """Of adding a price times an entry of its row. Up to 127 such terms may meet in one sum."""
    return 128 * U * fabs(term)


cdef inline double activity_error(int terms, double magnitude) noexcept nogil:
    """Of a constraint row's activity: two operations a term, and a few to take one term out again."""
    return U * (2 * terms + 8) * magnitude


cdef inline double objective_from_below(const Node* node, double least, double magnitude) noexcept nogil:
    """Of a plane plus penalties that came out as `least`, from slopes times points of this `magnitude`. No
    penalty is negative, so those add up to at most the sum of the two. Each term takes six operations and one
    addition. The weights' error lowers the loss by a share of itself, and so the objective by no more."""
    if isinf(least):
        return least
    cdef double rounding = U * (node.count + 8) * (2 * magnitude + fabs(least))
    return least - rounding - node.problem.weight_error * fabs(least)


cdef inline double affordable_features(double slack, double penalty) noexcept nogil:
    """How many penalties fit in `slack`. That is a difference of objectives, so its error is near U and not
    relative to it. A part in a million on top covers the division, for any count up to the limit on
    features."""
    return floor((slack + 4 * U) / penalty + 1e-6)


cdef inline double risk_range_error() noexcept nogil:
    """How far two risk ranges may be apart and still count as met: a tenth of the tolerance on such a row."""
    return 1e-10


cdef inline double fitted_ray_gap() noexcept nogil:
    """A scale and intercept count as the best for their points within this much loss: a quarter of GAIN."""
    return 5e-10


cdef inline double inside_of_range(const Column* column) noexcept nogil:
    """Propagation rounds a real range outwards. A coefficient that is offered keeps this far from its ends,
    so that it meets the constraints. That proves nothing, and costs a tenth of a row's own tolerance."""
    return 1e-10 / max(column.size, 1.0) + 64 * U * max(-column.low, column.high)


cdef inline double entropy_sum_factor(int cells) noexcept nogil:
    """Takes a sum of cell entropies in floats to a lower bound. A cell has up to 64 parts, which with the
    conversions and the threshold make under 160 operations, and each cell adds up to two more to the running
    sum."""
    return 1 - UF * (160 + 2 * cells)


cdef inline double height_sum_factor(int cells) noexcept nogil:
    """The same for a dual step's heights: 64 parts, and under 36 operations on each part's weight and
    height."""
    return 1 - UF * (100 + cells)


cdef inline float risk_error() noexcept nogil:
    """Of a risk after a dual step, relative to the rarer label's share times one plus the longest step. The
    risk takes eight operations on floats, whose terms are at most that product."""
    return 8.4 * UF


cdef inline double zero_slope() noexcept nogil:
    """The slope that a dual step may leave on a feature, for each level of it. Its sums have the weights as
    terms, which add up to 1, so this is 90 U."""
    return 1e-14


cdef inline double dual_step_error(bint free_scale, double reach) noexcept nogil:
    """What the slopes that a dual step leaves can take off its height, for scores of up to `reach` log-odds.

    A pivot is at least `least_relative_pivot` of its column's curvature, so solving for a step leaves slopes
    of about 1e-10 at worst, on coefficients of a few log-odds. Each `zero_slope` acts over `reach`, and there
    are fewer than a hundred columns. A free scale has no reach; see docs/certificate.md for what that leaves
    out.
    """
    return 1e-9 + (0 if free_scale else 100 * zero_slope() * reach)


cdef inline double least_relative_pivot() noexcept nogil:
    """A feature with less of its curvature left by the others gets no dual step, since errors would grow."""
    return 1e-6


cdef inline float longest_dual_step() noexcept nogil:
    """A longer step is not used. It would multiply the errors above, and would leave the range of risks."""
    return 100


cdef enum:
    MOST_SUBSET = 8  # free columns in one support of the subset bound


cdef inline double largest_step_terms() noexcept nogil:
    """The sum of a step's terms' magnitudes, over this, is added to its u. So a step that is used has terms
    of at most 100 log-odds in all, however they cancel. That also covers the rounding of u itself."""
    return 100


cdef inline double dependent_slope(const Column* column) noexcept nogil:
    """A column of the subset bound whose slope and products are all within this gets no step. What is left on
    it is then at most this, times one plus the step's coefficients."""
    return 90 * U * min(column.size, 1.0)


cdef inline double subset_bound_error(const Node* node, const double* point, double loss) noexcept nogil:
    """Elimination with positive pivots solves a system whose entries are off by no more than their own sums
    are, relative to their terms. Those are a quarter of the step's terms at most, so a column is left with a
    slope of 25 dot errors times its size, plus as much from columns without a step. Rounding the weights to
    whole numbers moves each by under U. The slopes act on the point and the offsets, and under a fixed scale
    on any model; see docs/certificate.md for what a free scale leaves out."""
    cdef double slope = 50 * (dot_error(node) + U * node.count) + U * node.rows, terms = largest_offset(node)
    cdef int j
    for j in range(node.count):
        terms += fabs(point[j]) * node.columns[j].size
    terms += 0 if node.problem.free_scale else score_range(node)
    return 1e-9 + height_error(node, loss) + slope * terms


# ---- Quadratic minorants ----

cdef inline double shortest_reach() noexcept nogil:
    """A shorter reach is lengthened to this, since `parabola_factor` does not cover it."""
    return 0.01


cdef inline double longest_reach() noexcept nogil:
    """A row with this reach or more is left out. Its exponential is still computed in full."""
    return 250


cdef inline double parabola_factor() noexcept nogil:
    """A parabola's rise is the difference of two terms that are each within 16 U / R of themselves, and is at
    least R / 5 of them. At the shortest reach that makes a relative error of 2e-10. The U that is then taken
    off covers the rounding of the curvatures to whole numbers for a histogram."""
    return 1 - 1e-9


cdef inline double ridge() noexcept nogil:
    """Added to each diagonal entry, times the total curvature and the square of the column's size. It is
    above the rounding in a dependent column's pivot, and `minorant_error` takes it off again."""
    return 256 * U


cdef inline double gap_factor() noexcept nogil:
    """The rows' reaches are checked for a gap this much wider, which must cover the margin."""
    return 1.05


cdef inline double most_terms(
    const Node* node, const double* centre, double reach, double largest_score
) noexcept nogil:
    """A limit on the sum of the magnitudes of a model's terms, in log-odds, while each row is within `reach`.

    Whole scores that differ do so by a whole scale, so the scale is at most the range of the log-odds. If
    they do not differ, the same log-odds come from a scale of 0. The rest covers the steps to and from the
    centre.
    """
    cdef double points = 0, around_centre = 0, size
    cdef int j
    for j in range(node.count):
        size = max(node.columns[j].size, 1.0)
        around_centre += fabs(centre[j]) * size
        if j:
            points = max(points, max(-node.columns[j].low, node.columns[j].high) * size)
    points *= min(node.count - 1, node.problem.max_size)
    return 2 * (reach + largest_score) * points + 3 * around_centre + reach


cdef enum:
    MOST_WIDENINGS = 8  # of a block's curvature, each of which rounds it


cdef inline double minorant_error(
    const Node* node, double curvature, double terms, double loss
) noexcept nogil:
    """Of a minorant's value at any coefficients with these `terms`, and of the least values found from it.

    With the intercept the terms come to T, at most twice that. An entry of the matrix is at most the total
    curvature C times its columns' sizes, so a relative error e in each moves the value by e C T^2 / 2. The
    sums give `dot_error`, and the ridge counts in full. Elimination and substitution give 3 U for each
    column, on the least value and on the least point; the blocks' curvatures and their tables give as much
    again on the distance from it, which is up to 2 T. The gradient's sums, and the scores at the centre, act
    on T itself.
    """
    cdef double relative = (dot_error(node) + ridge()) / 2 + 12 * U * (node.count + MOST_WIDENINGS)
    cdef double linear = (dot_error(node) + 4 * U * node.count) * 2 * terms
    return 1e-12 + height_error(node, loss) + linear + relative * curvature * 4 * terms * terms
