# Newton's method on a node's real coefficients, one step at a time.

cdef double FLOAT_LOSS_ERROR = 1e-6  # relative, of a loss that is found in single precision

cdef struct Newton:
    Expansion e  # in scratch memory
    double* start  # the values before the proposed step, then the scale
    double value  # there; infinite if the expansion is around some other point
    double predicted  # the expansion's value after the step
    bint inherited  # the expansion's rows belong to another node
    bint in_floats  # for the next expansions, until little is left to gain


cdef int evaluate_start(Workspace* w, Node* node, Expansion* e) except -1 nogil:
    """Newton's method crawls where every risk is near 0 or 1, so a bad start in a cone moves to its apex."""
    cdef Node apex
    cdef double value
    cdef int j
    evaluate(w, node, e)
    if node.problem.free_scale and not e.value < 1:
        value = e.value
        copy_node(w, node, node.count, &apex)
        for j in range(node.count):
            apex.columns[j].value = 0
        evaluate(w, &apex, e)
        if value <= e.value:  # priced rows can make every point that bad
            evaluate(w, node, e)
        else:
            node.scale = 0
            memcpy(node.columns, apex.columns, node.count * sizeof(Column))
    return 1


cdef int search_line(
    Workspace* w, Node* node, Expansion* e, const double* start, double value, double decrease
) except -1 nogil:
    """Evaluate the step from `start` (the values, then the scale), shortened until the loss falls.

    Return 0, with the node back at its start, if it never does.
    """
    cdef double length = 1, reach = 0, allowed = 60, shrink
    cdef int j
    for j in range(node.count):
        reach += fabs(node.columns[j].value - start[j]) * node.columns[j].size
        allowed += 4 * fabs(start[j]) * node.columns[j].size
    shrink = min(1.0, 20 * allowed / (reach + 1e-300))
    for _ in range(30):
        if shrink < 1:
            length *= shrink
            for j in range(node.count):
                node.columns[j].value = start[j] + shrink * (node.columns[j].value - start[j])
            node.scale = start[node.count] + shrink * (node.scale - start[node.count])
        if isinf(value):
            return evaluate_start(w, node, e)
        evaluate(w, node, e)
        if e.value <= value - 0.01 * length * decrease + 8 * DBL_EPSILON * fabs(value):
            return 1
        shrink = clamp(length * decrease / (e.value - value + 2 * length * decrease), 0.1, 0.5)
    for j in range(node.count):
        node.columns[j].value = start[j]
    node.scale = start[node.count]
    evaluate(w, node, e)
    return 0


cdef bint update_multipliers(const PricedRows* priced, Expansion* e, double tolerance) noexcept nogil:
    """A step of the method of multipliers, unless the priced rows' violations cost under `tolerance`."""
    cdef double cost = 0
    cdef int r
    for r in range(priced.count):
        cost += fabs(e.price[r] - e.multiplier[r]) * (1 + fabs(e.price[r])) / priced.stiffness[r]
    if cost <= tolerance * e.stiffening:
        return False
    memcpy(e.multiplier, e.price, priced.count * sizeof(double))
    e.stiffening = min(4 * e.stiffening, 1e6)
    return True


cdef int start_newton(
    Workspace* w, Node* node, const Expansion* given, bint in_floats, Newton* newton
) except -1 nogil:
    """Start from the columns' values. The first step comes from `given`, unless that is NULL."""
    newton.start = take_doubles(w, node.count + 1)
    newton.inherited, newton.in_floats = given != NULL, in_floats and suits_floats(node)
    move_into_region(node)
    if newton.inherited:
        return inherit(w, node, given, &newton.e)
    allocate_expansion(w, node, node.count, &newton.e)
    allocate_rows(w, node, &newton.e)
    newton.e.in_floats = newton.in_floats
    evaluate_start(w, node, &newton.e)
    return differentiate(w, node, &newton.e, node.count, NULL)


cdef double propose_step(Workspace* w, Node* node, Newton* newton) except? -1 nogil:
    """Move the columns' values to the expansion's minimum. Return the decrease that it predicts."""
    cdef int j
    newton.value = newton.e.value
    for j in range(node.count):
        newton.start[j] = node.columns[j].value
        if newton.start[j] != newton.e.point[j]:
            newton.value = INFINITY
    newton.start[node.count] = node.scale
    newton.predicted = minimise_expansion(w, node, &newton.e)
    return newton.value - newton.predicted


cdef int take_step(Workspace* w, Node* node, Newton* newton, bint new_function) except -1 nogil:
    """Expand around the proposed point, or a nearer one. Return 0 if the loss will not fall.

    After new multipliers or new smoothing the old value says nothing, so the whole step is taken.
    """
    cdef double value = INFINITY if new_function else newton.value
    if newton.inherited:
        allocate_rows(w, node, &newton.e)
    if newton.value - newton.predicted < 10 * FLOAT_LOSS_ERROR * fabs(newton.predicted):
        newton.in_floats = False
    if newton.e.in_floats or newton.in_floats:
        value += FLOAT_LOSS_ERROR * fabs(value)
    newton.inherited, newton.e.in_floats = False, newton.in_floats
    if not search_line(w, node, &newton.e, newton.start, value, newton.value - newton.predicted):
        return 0
    differentiate(w, node, &newton.e, node.count, NULL)
    return 1


cdef int converge(Workspace* w, Node* node, double precision, Newton* newton) except -1 nogil:
    """Minimise the smooth loss over the node's region, until under `precision` is left to gain."""
    cdef bint converged
    start_newton(w, node, NULL, precision >= 1e-9 and not node.problem.free_scale, newton)
    for _ in range(100):
        converged = not propose_step(w, node, newton) > precision
        if converged and not update_multipliers(&node.problem.priced, &newton.e, precision):
            break
        if not take_step(w, node, newton, converged):
            break
    return 0


cdef inline double fit(Workspace* w, Node* node, double precision) except? -1 nogil:
    """Converge, and return about the least loss."""
    cdef Mark mark = w.memory.top
    cdef Newton newton
    converge(w, node, precision, &newton)
    w.memory.top = mark
    return newton.predicted
