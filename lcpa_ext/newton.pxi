# Relaxing a node: Newton steps on real coefficients, with a cut whenever one looks high enough to prune.

cdef enum Effort:
    QUICK  # stop as soon as the expansion falls below the target
    SMOOTH  # stop once the smooth loss shows that the bound cannot reach the target
    SHARP  # then go on to the polyline loss, if its higher cut might
    EXACT  # converge whatever the target, and bound the result

cdef struct Relaxation:
    double bound  # on the loss of every model in the node
    double estimate  # of the smooth relaxation's least value; no bound
    Expansion e  # the last one, in scratch memory


cdef int evaluate_start(Worker* w, Node* node, Expansion* e) except -1 nogil:
    """Newton's method crawls where every risk is near 0 or 1, so a bad start in a cone moves to its apex."""
    cdef Node apex
    cdef double value
    cdef int j
    evaluate(w, node, e)
    if w.free_scale and not e.value < 1:
        value = e.value
        copy_node(w, node, node.count, &apex)
        for j in range(node.count):
            apex.columns[j].value = 0
        evaluate(w, &apex, e)
        if value <= e.value:  # side rows can make every point that bad
            evaluate(w, node, e)
        else:
            node.scale = 0
            memcpy(node.columns, apex.columns, node.count * sizeof(Column))
    return 1


cdef int search_line(
    Worker* w, Node* node, Expansion* e, const double* start, double value, double decrease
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


cdef bint tighten_sides(Worker* w, Expansion* e, double tolerance) noexcept nogil:
    """A step of the method of multipliers, unless the side rows' violations cost under `tolerance`."""
    cdef double cost = 0
    cdef int r
    for r in range(w.sides.count):
        cost += fabs(e.price[r] - e.shift[r]) * (1 + fabs(e.price[r])) / (w.sides.stiffness[r] * e.tension)
    if cost <= tolerance:
        return False
    memcpy(e.shift, e.price, w.sides.count * sizeof(double))
    e.tension = min(4 * e.tension, 1e6)
    return True


cdef int relax(
    Worker* w, Node* node, const Expansion* given, double target, double precision, Effort effort,
    Relaxation* out,
) except -1 nogil:
    """Try to bound the node's loss at `target` or above, starting from the columns' values.

    It stops when the bound gets there, when it clearly cannot, or with under `precision` left to gain.
    With `target` at infinity it is a plain fit.
    The first step comes from `given`, unless that is NULL. The columns keep the last step's values.
    """
    cdef Expansion* e = &out.e
    cdef double* start = take_doubles(w, node.count + 1)
    cdef bint lattice = on_lattice(w, node), borrowed = given != NULL, settled, trusted
    cdef double value, predicted, decrease, lift, hope, tolerance
    cdef bint coarse = effort == QUICK and not w.free_scale and suits_floats(w, node)
    cdef Mark mark
    cdef Cut cut
    cdef int j
    move_into_region(w, node)
    if borrowed:
        inherit(w, node, given, e)
    else:
        allocate_expansion(w, node, node.count, e)
        allocate_rows(w, node, e)
        evaluate_start(w, node, e)
        e.coarse = coarse
        differentiate(w, node, e, node.count, NULL)
    out.bound = 0
    for _ in range(100):
        value = e.value
        for j in range(node.count):
            start[j] = node.columns[j].value
            if start[j] != e.point[j]:
                value = INFINITY
        start[node.count] = node.scale
        predicted = minimise_expansion(w, node, e)
        decrease = value - predicted
        lift = e.spread * node.scale * node.scale / 8 if lattice else 0  # the most that the lattice adds
        if e.rounding:
            hope = min(predicted, e.ceiling)
        else:
            out.estimate, hope = predicted, predicted + 0.6 * lift
        mark = w.top
        if effort == EXACT and not decrease > 1e-9:
            out.bound = max(out.bound, certify(w, node, e, predicted, INFINITY, 0, &cut))
        elif hope >= target:
            out.bound = max(out.bound, certify(w, node, e, predicted, hope - target, target, &cut))
        w.top = mark
        if out.bound >= target or w.work > w.allowance:
            break
        trusted = borrowed or e.value < target or decrease < 0.1 * e.value  # a far start may overshoot
        if effort == QUICK and hope < target and trusted and w.sides.count == 0:
            out.estimate -= 0.3 * min(decrease, predicted)
            break
        tolerance = precision
        if predicted < target and effort != EXACT and target < INFINITY:
            tolerance = max(precision, min(0.2 * (target - predicted), 0.003))
        if e.rounding:
            tolerance = 0.3 * lift * e.rounding
        settled = not decrease > tolerance
        if settled and not tighten_sides(w, e, tolerance):
            if not (effort == SHARP and lattice and sharpen_further(e, target, predicted, lift)):
                break
        if borrowed:
            allocate_rows(w, node, e)
            borrowed, e.coarse = False, coarse
        if not search_line(w, node, e, start, INFINITY if settled else value, decrease):
            break
        differentiate(w, node, e, node.count, NULL)
    return 0


cdef inline bint sharpen_further(Expansion* e, double target, double predicted, double lift) noexcept nogil:
    """Round the polyline's kinks less, if the bound might then reach the target."""
    if not e.rounding:
        if predicted + 2.5 * lift < target:
            return False
        e.rounding = 0.2
    elif e.ceiling < target or e.rounding < 0.01:
        return False
    else:
        e.rounding /= 4
    return True


cdef inline double fit(Worker* w, Node* node, double precision) except? -1 nogil:
    """Minimise the smooth loss over the node's region, and return about its least value."""
    cdef Mark mark = w.top
    cdef Relaxation relaxed
    relax(w, node, NULL, INFINITY, precision, SMOOTH, &relaxed)
    w.top = mark
    return relaxed.estimate
