# The relaxation within the size budget (see relax/budget.pxi), and the deepest plane that it gives.
#
# It is solved on a working set of columns, whose rows merge well. Its plane is then made over all columns,
# and names those that the set lacks.

cdef struct BudgetRelaxation:
    double target  # the loss that closes the node
    double accuracy  # the share of the distance to the target that may be left ungained
    bint lattice  # whether every model that the plane is for has whole scores
    bint sharpens  # whether to go on from the smooth loss to the polyline
    double expected_price  # a guess at `price`, for the envelopes
    int passes  # the most fits
    double last_work  # no fit starts once the meter is past this
    # What it finds:
    Plane plane  # by feature, with the intercept last
    double objective  # a bound on the node's objectives, where penalties can make that the higher one
    double price  # of a place on the card, or of a point under a limit on those
    double loss  # at the relaxed values
    int split  # with no free columns: the feature whose range is best to split; else -1
    # Its own state:
    double tolerance  # `accuracy`, as a loss
    double smoothing  # of the polyline loss; 0 for the smooth one
    double lift  # the most that the lattice can add to the smooth loss


cdef inline BudgetRelaxation budget_relaxation(double target, double accuracy, bint lattice) noexcept nogil:
    cdef BudgetRelaxation r
    memset(&r, 0, sizeof(r))
    r.target, r.accuracy, r.lattice = target, accuracy, lattice
    r.expected_price = FIRST_PRICE * min(target, 1.0)
    r.passes, r.last_work, r.split, r.objective = BUDGET_PASSES, INFINITY, -1, -INFINITY
    return r


cdef int fit_within_budget(Workspace* w, Node* node, BudgetRelaxation* r, Newton* newton) except -1 nogil:
    """Newton's method. The last step is proposed and not taken, so that the plane can be made from it."""
    cdef Expansion* e = &newton.e
    cdef double hope
    cdef bint converged
    cdef int j
    newton.start, newton.inherited = take_doubles(w, node.count + 1), False
    allocate_expansion(w, node, node.count, e)
    allocate_rows(w, node, e)
    cdef Envelopes* envelopes = <Envelopes*> take(w, sizeof(Envelopes))
    make_envelopes(w, node, r.expected_price, envelopes)
    move_into_budget(node, envelopes)
    e.smoothing, e.envelopes = r.smoothing, envelopes
    e.in_floats = newton.in_floats = suits_floats(node) and node.count >= 16
    evaluate(w, node, e)
    differentiate(w, node, e, node.count, NULL)
    for _ in range(40):
        for j in range(node.count):
            newton.start[j] = node.columns[j].value
        newton.start[node.count], newton.value = node.scale, e.value
        hope = newton.predicted = minimise_within_budget(w, node, e, &r.price)
        if not r.smoothing:
            r.loss, r.lift = hope, greatest_lift(node, e) if r.lattice else 0
            hope += LATTICE_LIFT * r.lift
        r.tolerance = max(r.accuracy * min(fabs(r.target - hope), 0.1 * hope), 1e-10)
        converged = not newton.value - newton.predicted > r.tolerance
        if converged and not update_multipliers(&node.problem.priced, e, r.tolerance):
            break
        if not take_step(w, node, newton, converged):
            break
    return 0


cdef int plane_over(
    Workspace* w, const Node* over, const Node* fitted, const Expansion* e, bint lattice, Plane* by_feature
) except -1 nogil:
    """The plane of the step that was proposed on `fitted`, whose columns are some of `over`'s. A row's risk
    depends on its score alone, so the rows of `over` get the risks of the merged ones."""
    cdef double* point = <double*> zeros(w, 2 * (over.problem.features + 1) * sizeof(double))
    cdef double* proposed = point + over.problem.features + 1
    cdef Node whole
    cdef Expansion again
    cdef Dual dual
    cdef int j
    for j in range(fitted.count):
        point[fitted.columns[j].feature] = e.point[j]
        proposed[fitted.columns[j].feature] = fitted.columns[j].value
    copy_node(w, over, over.count, &whole)
    whole.scale = fitted.scale
    for j in range(whole.count):
        whole.columns[j].value = point[whole.columns[j].feature]
    allocate_expansion(w, &whole, 0, &again)
    allocate_rows(w, &whole, &again)
    again.smoothing, again.stiffening = e.smoothing, e.stiffening
    memcpy(again.multiplier, e.multiplier, over.problem.priced.count * sizeof(double))
    evaluate(w, &whole, &again)
    for j in range(whole.count):
        whole.columns[j].value = proposed[whole.columns[j].feature]
    allocate_dual(w, &whole, &dual)
    predict_dual(w, &whole, &again, &dual)
    return make_plane_by_feature(w, &whole, &dual, lattice, by_feature)


cdef int gather_working_set(Node* node) noexcept nogil:
    """Move the free columns that have a value to the front. Return where they end."""
    cdef int working = node.chosen, j
    for j in range(node.chosen, node.count):
        if node.columns[j].value != 0 or node.count <= SMALL_WORKING_SET:
            swap_columns(node, working, j)
            working += 1
    return working


cdef int enlarge_working_set(
    Workspace* w, Node* node, int working, const Plane* by_feature, double price
) except -1 nogil:
    """Bring the columns that lower the plane most to the end of the set. Return its new size."""
    cdef double* gain = take_doubles(w, node.count)
    cdef const Column* column
    cdef double slope
    cdef int most = min(working + max(<int> BUDGET_ENTRANTS, working // 2), node.count), j, best
    for j in range(working, node.count):
        column = &node.columns[j]
        slope = node.scale * by_feature.slope[column.feature]
        if limits_points(node):
            gain[j] = -least_used_term(node, column, slope, price) - relaxed_fee(node, j)
        else:
            gain[j] = -least_used_term(node, column, slope, 0) - relaxed_fee(node, j) - price
    while working < most:
        best = working
        for j in range(working, node.count):
            if gain[j] > gain[best]:
                best = j
        if not gain[best] > 0:
            break
        swap_columns(node, working, best)
        gain[best], working = gain[working], working + 1
    return working


cdef double relax_within_budget(
    Workspace* w, const Node* over, Node* node, BudgetRelaxation* r
) except? -1 nogil:
    """Make `r.plane` the deepest plane found, and return the least that it allows in the node: of the loss,
    and of what a model pays beyond the node's least penalty.

    The plane is on the rows and columns of `over`, which is the node or holds it. The node's free columns are
    rearranged, and all get the relaxation's values.
    """
    cdef Node fitted
    cdef Newton newton
    cdef Plane plane, latest, on_columns
    cdef double bound, objective, at_values, deepest = -INFINITY
    cdef bint sharpens = r.sharpens and r.lattice and node.offsets == NULL
    cdef int working, j
    move_into_region(node)
    start_level_plane(w, node.problem, &r.plane)
    start_level_plane(w, node.problem, &plane)
    working = gather_working_set(node)
    cdef Mark mark = w.memory.top
    for _ in range(r.passes):
        w.memory.top = mark
        copy_node(w, node, working, &fitted)
        if working < over.count:
            merge_if_coded(w, &fitted)
        fit_within_budget(w, &fitted, r, &newton)
        plane_over(w, over, &fitted, &newton.e, r.lattice, &plane)
        if node.count == node.chosen and not is_single(node) and not r.smoothing:
            r.split = fitted.columns[column_to_split(w, &fitted, &newton.e)].feature
        at_values = plane.height + charges(newton.e.envelopes, &fitted).cost
        for j in range(node.count):
            node.columns[j].value = fitted.columns[j].value if j < working else 0
            at_values += plane.slope[node.columns[j].feature] * node.columns[j].value
        bound = bound_by_feature_plane(w, node, &plane)
        if has_real_costs(node):
            plane_on_columns(w, node, &plane, &on_columns)
            objective = least_objective(w, node, &on_columns, r.price)
            r.objective, bound = max(r.objective, objective), max(bound, objective - least_penalty(node))
        latest = plane
        if bound > deepest:  # the two planes change arrays
            deepest, r.plane, plane = bound, plane, r.plane
        if deepest >= r.target or w.meter.work > r.last_work:
            break
        if at_values - bound > r.tolerance:
            j = gather_working_set(node)
            working = enlarge_working_set(w, node, j, &latest, r.price)
            if working == j:
                r.accuracy /= 4
        elif sharpens and sharpen_further(&newton.e, r.target, newton.predicted, r.lift):
            r.smoothing = newton.e.smoothing
        else:
            break
    w.memory.top = mark
    return deepest
