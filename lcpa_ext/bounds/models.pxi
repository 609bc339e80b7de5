# Single models: nodes whose features have one value each. Scoring them, and handing them to the host.


cdef bint may_cancel(const Node* node, double intercept) noexcept nogil:
    """Whether the model's terms are too large to be summed plainly."""
    cdef double reach = fabs(intercept)
    cdef int j
    for j in range(1, node.count):
        reach += fabs(node.columns[j].low) * node.columns[j].size
    return reach * node.scale > plain_sum_reach()


cdef double loss_at(Workspace* w, const Node* node, double intercept, double* slope) except? -1 nogil:
    """The loss of the node's points with this intercept. `slope` gets its slope in the intercept."""
    cdef Mark mark = w.memory.top
    cdef double* points = take_doubles(w, node.count)
    cdef int j
    for j in range(node.count):
        points[j] = node.columns[j].low if j else intercept
    cdef double loss = loss_of_points(w, node, points, may_cancel(node, intercept), slope)
    w.memory.top = mark
    return loss


cdef double model_loss(
    Workspace* w, const Node* root, features, points, double intercept, double scale
) except? -1:
    """The loss on all rows. The same model gives the same bits, however the search came to it."""
    cdef Mark mark = w.memory.top
    cdef Node node = root[0]
    cdef double slope
    cdef int j
    node.count, node.scale = len(features) + 1, scale
    node.columns = <Column*> take(w, node.count * sizeof(Column))
    node.columns[0] = root.columns[0]
    for j in range(1, node.count):
        node.columns[j] = root.columns[<int> features[j - 1] + 1]
        node.columns[j].low = points[j - 1]
    with nogil:
        loss = loss_at(w, &node, intercept, &slope)
    w.memory.top = mark
    return loss


cdef tuple points_of(const Node* node):
    """In the order of the node's support."""
    cdef const Column* column
    cdef dict points = {}
    for j in range(1, node.count):
        column = &node.columns[j]
        points[column.feature] = column.low if column.continuous else int(column.low)
    return tuple([points[feature] for feature in sorted(points)])


cdef int host_allows(const Goal* goal, const Node* node) except -1 with gil:
    return (<object> goal.host).allows(support_of(node), points_of(node))


cdef int offer_at(
    Workspace* w, const Goal* goal, const Node* root, const Node* node, double intercept, double loss
) except -1 with gil:
    """`loss` is the model's on the node's own rows, or infinite if that is not known. A host that wants every
    model gets it as it is, since a pass over all rows for each would take most of the time."""
    cdef tuple support = support_of(node), points = points_of(node)
    if not goal.every_model or isinf(loss) or may_cancel(node, intercept):
        loss = model_loss(w, root, support, points, intercept, node.scale)
    (<object> goal.host).consider(support, points, intercept, node.scale, loss)
    return 0


cdef int offer(
    Workspace* w, const Goal* goal, const Node* root, const Node* node, double loss=INFINITY
) except -1 nogil:
    """Offer the node's points, with the intercept that has been fitted to them."""
    cdef double intercept = node.columns[0].value / node.scale
    return offer_at(w, goal, root, node, intercept if node.problem.free_scale else rint(intercept), loss)


cdef inline bint may_be_kept(const Goal* goal, const Node* node, double loss) noexcept nogil:
    """Whether a model of the node, whose loss came out as `loss`, could be under the host's cutoff."""
    return loss_from_below(node.problem, loss) + least_penalty(node) < goal.cutoffs.cutoff


cdef struct Intercept:
    double points, loss


cdef int bracket_intercept(Workspace* w, const Node* node, Intercept* ends) except -1 nogil:
    """Two neighbouring whole intercepts, of which one is the best in the node's range.

    The loss is convex in the intercept, so nothing above a point where it rises is better than that point,
    nor anything below one where it falls. Steps from the relaxed value double, and then halve.
    """
    cdef const Column* column = &node.columns[0]
    cdef double trial = floor(column.value / node.scale), step = 1, slope, loss
    cdef int k
    ends[0], ends[1] = Intercept(column.low, INFINITY), Intercept(column.high, INFINITY)
    while ends[1].points - ends[0].points > 1:
        if not ends[0].points <= trial <= ends[1].points:
            trial = ends[0].points + floor((ends[1].points - ends[0].points) / 2)
        trial = clamp(trial, ends[0].points + 1, ends[1].points - 1)
        loss = loss_at(w, node, trial, &slope)
        ends[slope >= 0] = Intercept(trial, loss)
        trial, step = trial - step if slope >= 0 else trial + step, 2 * step
        spend(w, 0)
    for k in range(1 + (column.low < column.high)):
        if isinf(ends[k].loss):
            ends[k].loss = loss_at(w, node, ends[k].points, &slope)
    return 0


cdef int move_to_tie_winner(Workspace* w, const Node* node, Intercept* best) except -1 nogil:
    """Of the intercepts that tie with the best, the one nearest to 0 wins. By convexity they form a range."""
    cdef double penalty = least_penalty(node), level = tie_level(best.loss + penalty), slope, loss
    cdef double sign = -1 if best.points > 0 else 1, step = 1
    cdef double left = fabs(best.points - clamp(0, node.columns[0].low, node.columns[0].high))
    while left > 0:
        loss = loss_at(w, node, best.points + sign * step, &slope)
        if tie_level(loss + penalty) <= level:
            best[0], left = Intercept(best.points + sign * step, loss), left - step
        else:
            left = step - 1
        step = ceil(left / 2)
    return 0


cdef int close_points(Workspace* w, const Goal* goal, const Node* root, const Node* node) except -1 nogil:
    """Under a fixed scale: offer the node's points with their best intercept, unless the loss is too high.

    Propagation rounds outwards, so the host may find that an end of the range breaks a risk range. The
    neighbour is then the best, so it is offered too.
    """
    cdef Intercept ends[2]
    bracket_intercept(w, node, ends)
    cdef int better = ends[1].loss < ends[0].loss
    cdef Intercept best = ends[better], other = ends[1 - better]
    if not may_be_kept(goal, node, best.loss):
        return 0
    offer_at(w, goal, root, node, best.points, best.loss)
    if node.problem.priced.count and other.loss < INFINITY and may_be_kept(goal, node, other.loss):
        offer_at(w, goal, root, node, other.points, other.loss)
    if goal.cutoffs.tie_floor < INFINITY:
        move_to_tie_winner(w, node, &best)
        if best.points != ends[better].points:
            offer_at(w, goal, root, node, best.points, best.loss)
    return 0


cdef int close_ray(
    Workspace* w, Goal* goal, const Node* root, const Node* node, double loss
) except -1 nogil:
    """Under a free scale: offer the points at their fitted scale and intercept, where they have this loss.

    That takes the cutoff below the loss by the host's least gain. If the node's bound is still under it, some
    other scale might be better, and the search claims no more than that bound.
    """
    cdef Goal here
    if loss + least_penalty(node) < goal.cutoffs.cutoff:
        offer(w, goal, root, node, loss)
    if is_closed(goal, node) or (goal.every_model and loss - node.bound < fitted_ray_gap()):
        return 0
    narrow_to_support(goal, node, &here)
    if not is_closed(&here, node) and host_allows(goal, node):
        goal.unproved = min(goal.unproved, node.bound + least_penalty(node))
    return 0
