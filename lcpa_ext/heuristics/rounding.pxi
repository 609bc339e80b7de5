# From real coefficients to whole points: the nearest point of the lattice, as the Hessian measures distance.
#
# The points are chosen one column at a time, nearest value first, each after the earlier errors have been
# made up for. That is Schnorr and Euchner's enumeration, cut short. Under a free scale one column is pinned
# to each of a few values in turn, which sets the scale. A real multiple of the fit takes its place in the
# Hessian, so that the scale can adjust.

cdef struct Rounded:
    double loss  # with what its points cost: see cost_of_value
    double scale
    double* points  # by column; the intercept's are in log-odds

cdef struct Rounding:
    const Node* node  # at its real fit
    Node model  # the same, at the latest choice of points
    const Goal* goal
    bint checked  # points may break a constraint, so each choice is propagated
    int steps, questions  # how many more values may be tried, and choices put to the host
    int real  # how many places, from the first, are not rounded: the intercept, then the multiple of the fit
    int* order  # the column at each place; places are rounded from the last to the first
    double* factors  # of the Hessian, by place
    double* slopes  # by column; not 0 where the fit is at a bound
    double* errors  # by place, in log-odds
    double* points  # by column
    double scale
    double least_loss  # the fit's
    double most_rise  # choices that are estimated to add more to that are not scored
    Rounded* best


cdef double fit_unless_over(Workspace* w, Node* node, double limit, Newton* newton) except? -1 nogil:
    """As `converge`, but give up if even a low guess at the least loss is over the limit.

    Return that guess, or infinity if the fit is complete.
    """
    cdef double decrease, guess
    cdef bint converged
    start_newton(w, node, NULL, False, newton)
    for _ in range(100):
        decrease = propose_step(w, node, newton)
        converged, guess = not decrease > FIT_PRECISION, newton.predicted - FIT_OPTIMISM * decrease
        if converged and not update_multipliers(&node.problem.priced, &newton.e, FIT_PRECISION):
            break
        if guess > limit:
            return guess
        if not take_step(w, node, newton, converged):
            break
    return INFINITY


cdef int order_places(Workspace* w, const Expansion* e, Rounding* r) except -1 nogil:
    """Columns with more curvature are rounded sooner, since they have fewer good values."""
    cdef const Node* node = r.node
    cdef int count = node.count, stride = padded(count), pinned = 1, i, j, k
    cdef double* least = take_doubles(w, 2 * count)
    cdef double* along = least + count  # the Hessian times the fit, without its intercept
    cdef const double* hessian = e.hessian
    for j in range(count):
        r.slopes[j], along[j], r.order[j] = e.gradient[j], 0, j
        for k in range(count):
            r.slopes[j] += hessian[j * e.stride + k] * (node.columns[k].value - e.point[k])
            along[j] += hessian[j * e.stride + k] * node.columns[k].value * (k > 0)
        least[j] = hessian[j * e.stride + j]
        if j and node.problem.free_scale:
            least[j] -= hessian[j] ** 2 / (hessian[0] + 1e-300)
            if node.columns[pinned].continuous:
                pinned = j
            elif least[j] * node.columns[j].value ** 2 > least[pinned] * node.columns[pinned].value ** 2:
                pinned = pinned if node.columns[j].continuous else j
    for j in range(1, count):
        if node.columns[j].continuous:
            least[j] = 0  # it makes up for the others' errors, and has none of its own
    if r.real == 2:
        r.order[1], r.order[pinned] = pinned, 1
    for i in range(r.real + 1, count):
        while i > r.real and least[r.order[i]] < least[r.order[i - 1]]:
            r.order[i], r.order[i - 1] = r.order[i - 1], r.order[i]
            i -= 1
    for i in range(count):
        for j in range(i, count):
            r.factors[i * stride + j] = hessian[r.order[i] * e.stride + r.order[j]]
    if r.real == 2:
        r.factors[1], r.factors[stride + 1] = along[0], 0
        for j in range(1, count):
            r.factors[stride + 1] += along[j] * node.columns[j].value
        for j in range(2, count):
            r.factors[stride + j] = along[r.order[j]]
    for i in range(count):
        least[i] = least_pivot(1e5 * r.factors[i * stride + i], node.columns[r.order[i]].typical)
    return factorise(w, r.factors, count, least)


cdef inline double ideal_error(const Rounding* r, int place) noexcept nogil:
    """The error at a place that best makes up for those after it."""
    cdef const double* row = r.factors + place * padded(r.node.count)
    cdef double total = 0
    cdef int k
    for k in range(place + 1, r.node.count):
        total -= row[k] * r.errors[k]
    return total / row[place]


cdef int is_allowed(Workspace* w, Rounding* r) except -1 nogil:
    """The host is asked too if the goal says that it has rules of its own."""
    cdef Mark mark = w.memory.top
    cdef Node model
    cdef int j, allowed
    copy_node(w, r.node, r.node.count, &model)
    for j in range(r.real > 0, model.count):
        model.columns[j].low = model.columns[j].high = r.points[j]
    allowed = propagate(w, r.goal, &model)
    if allowed and r.goal.every_model:
        allowed, r.questions = host_allows(r.goal, &model), r.questions - 1
        r.steps = r.steps if r.questions > 0 else 0
        spend(w, 2e5)
    w.memory.top = mark
    return allowed


cdef inline double cost_of_value(const Node* node, int j, double points) noexcept nogil:
    """Beyond what the chosen columns pay at least."""
    if j == 0 or points == 0:
        return 0
    cdef double fee = node.problem.penalty + node.columns[j].surcharge if j >= node.chosen else 0
    return fee + extra_cost(node, &node.columns[j], points)


cdef inline double cost_of_points(const Node* node, const double* points) noexcept nogil:
    cdef double cost = 0
    cdef int j
    for j in range(1, node.count):
        cost += cost_of_value(node, j, points[j])
    return cost


cdef int score_choice(Workspace* w, Rounding* r, double rise) except -1 nogil:
    cdef Node* model = &r.model
    cdef int place, j
    if (r.checked or r.goal.every_model) and not is_allowed(w, r):
        return 0
    for place in range(r.real - 1, -1, -1):
        r.errors[place] = ideal_error(r, place)
    model.scale = r.scale * max(1 + r.errors[1], 0.5) if r.real == 2 else r.scale
    for j in range(model.count):
        model.columns[j].value = r.points[j] * model.scale
    if r.real:
        model.columns[0].value = r.node.columns[0].value + r.errors[0]
    cdef double loss = mean_loss(w, model, NULL) + cost_of_points(model, r.points)
    r.most_rise = min(r.most_rise, ROUNDING_SLACK * min(loss - r.least_loss, rise))
    r.steps -= model.count
    if loss < r.best.loss:
        memcpy(r.best.points, r.points, model.count * sizeof(double))
        r.best.loss, r.best.scale, r.best.points[0] = loss, model.scale, model.columns[0].value
    return 0


cdef inline double rise_from_bound(const Rounding* r, int j, double points) noexcept nogil:
    """The first-order rise from moving a column off the bound that holds it."""
    return r.slopes[j] * r.scale * (points - r.node.columns[j].value / r.node.scale)


cdef int round_from(Workspace* w, Rounding* r, int place, double rise) except -1 nogil:
    """Try values at a place, outwards from the best, while the estimated rise in loss is small enough."""
    if place < r.real:
        return score_choice(w, r, rise)
    cdef int j = r.order[place]
    cdef const Column* column = &r.node.columns[j]
    cdef double bend = r.factors[place * (padded(r.node.count) + 1)] ** 2, ideal = ideal_error(r, place)
    cdef double wanted = (column.value + ideal - r.slopes[j] / bend) / r.scale, points, error, added
    cdef double down = floor(clamp(wanted, column.low - 1, column.high)), up = down + 1
    if column.continuous:
        down, up = clamp(wanted, column.low, column.high), INFINITY
    while r.steps > 0 and (down >= column.low or up <= column.high):
        if column.continuous:
            points, down = down, -INFINITY
        elif up > column.high or (down >= column.low and wanted - down <= up - wanted):
            points, down = down, down - 1
        else:
            points, up = up, up + 1
        error, r.steps = points * r.scale - column.value, r.steps - 1
        added = rise_from_bound(r, j, points) + bend * (error - ideal) ** 2 / 2
        if not rise + added < r.most_rise:
            break
        added += cost_of_value(r.node, j, points)
        if (points != 0 or not 0 < j < r.node.chosen) and rise + added < r.most_rise:
            r.points[j], r.errors[place] = points, error
            round_from(w, r, place - 1, rise + added)
    return 0


cdef int round_at_scales(Workspace* w, Rounding* r) except -1 nogil:
    """Pin a column to values around the one that it has when the fit just fills the ranges."""
    cdef int j = r.order[1], steps = r.steps, turn, left = MOST_PINNED_VALUES
    cdef const Column* pinned = &r.node.columns[j]
    cdef double finest = 1e-300, middle, points, rise
    cdef const Column* column
    for turn in range(1, r.node.count):
        column = &r.node.columns[turn]
        finest = max(finest, fabs(column.value) / max(column.high if column.value > 0 else -column.low, 1.0))
    middle = clamp(rint(pinned.value / finest), pinned.low, pinned.high)
    for turn in range(2 * MOST_PINNED_VALUES):
        points = middle + (turn + 1) // 2 * (1 if (turn & 1) == (middle < 0) else -1)
        if left and pinned.low <= points <= pinned.high and points * pinned.value > 0:
            r.points[j], r.scale, r.steps, left = points, pinned.value / points, steps, left - 1
            r.questions = MOST_QUESTIONS // 4
            rise = rise_from_bound(r, j, points) + cost_of_value(r.node, j, points)
            round_from(w, r, r.node.count - 1, rise)
            spend(w, (steps - r.steps) * (8 + 0.5 * r.node.count))
    return 0


cdef int round_fit(
    Workspace* w, const Goal* goal, const Node* node, const Newton* newton, double limit, bint checked,
    bint real_intercept, Rounded* best,
) except -1 nogil:
    """Look for points near a converged fit with a loss under `limit`, and keep them if they beat `best`."""
    cdef int count = node.count, steps = ROUNDING_STEPS * count
    cdef Rounding r
    r.node, r.goal, r.checked, r.best, r.scale = node, goal, checked, best, node.scale or 1
    r.steps, r.questions = steps, MOST_QUESTIONS
    r.real = min(count, 2) if node.problem.free_scale else real_intercept
    r.least_loss, r.most_rise = newton.predicted, ROUNDING_SLACK * (limit - newton.predicted)
    r.order, r.slopes = take_ints(w, count), take_rows(w, count + 3, count)
    r.errors, r.points = r.slopes + padded(count), r.slopes + 2 * padded(count)
    r.factors = r.slopes + 3 * padded(count)
    copy_node(w, node, count, &r.model)
    order_places(w, &newton.e, &r)
    if r.real == 2:
        return round_at_scales(w, &r)
    round_from(w, &r, count - 1, 0)
    return spend(w, (steps - r.steps) * (8 + 0.5 * count))


cdef int round_at_scale(
    Workspace* w, const Goal* goal, const Node* node, double scale, bint checked, Rounded* best
) except -1 nogil:
    """Fit and round a node as if its free scale were fixed. Then fit the scale, and compare with `best`."""
    cdef Problem fixed = node.problem[0]
    cdef Rounded found = Rounded(INFINITY, 0, take_doubles(w, node.count))
    cdef Node held
    cdef Newton newton
    cdef int j
    copy_node(w, node, node.count, &held)
    fixed.free_scale, held.problem, held.scale = False, &fixed, scale
    held.columns[0].low, held.columns[0].high = -1e15, 1e15
    for j in range(held.count):
        held.columns[j].value *= scale / node.scale
    fit_unless_over(w, &held, INFINITY, &newton)
    round_fit(w, goal, &held, &newton, INFINITY, checked, True, &found)
    if found.loss == INFINITY:
        return 0
    held.problem, held.columns[0].value = node.problem, found.points[0]
    for j in range(1, held.count):
        held.columns[j].low = held.columns[j].high = found.points[j]
    found.loss = calibrate(w, &held, best.loss) + cost_of_points(node, found.points)
    if found.loss < best.loss:
        memcpy(best.points, found.points, held.count * sizeof(double))
        best.loss, best.scale, best.points[0] = found.loss, held.scale, held.columns[0].value
    return 0
