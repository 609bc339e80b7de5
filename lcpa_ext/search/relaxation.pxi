# Relaxing a node: Newton steps on real coefficients, with a plane whenever one looks high enough to close it.

cdef enum Effort:
    QUICK  # stop as soon as the expansion falls below the target
    SMOOTH  # stop once the smooth loss shows that the bound cannot reach the target
    SHARP  # then go on to the polyline loss, if its higher plane might
    EXACT  # converge whatever the target, and bound the result

cdef struct Relaxation:
    Newton newton
    double estimate  # of the smooth relaxation's least value; no bound


cdef double try_plane(
    Workspace* w, Node* node, const Newton* newton, double spare, double target, Plane* plane,
    Node* wider=NULL,
) except? -1 nogil:
    """Bound the node by the plane that the proposed step predicts. Return that plane's bound, or 0.

    It gives up once fixing clipped rows has cost the plane more than `spare`. A `wider` node, with the
    same rows and more columns, is bounded in its place; if there is no plane, its height is -infinity.
    """
    cdef const Expansion* e = &newton.e
    cdef double reach = score_range(node), bound = 0, lost = 0
    cdef Expansion fixed
    cdef const Node* fitted = node
    cdef Node trial = node[0]
    cdef Dual dual
    cdef int turn, refined = 0
    allocate_dual(w, node, &dual)
    node = node if wider == NULL else wider
    allocate_plane(w, node, plane)
    plane.height = -INFINITY
    for turn in range(MOST_CLIPPING_PASSES, -1, -1):
        predict_dual(w, &trial, e, &dual)
        if turn == 0 or dual.clips == 0 or dual.excess * reach < min(spare - lost, 1e-3) / 2:
            bound = bound_by_plane(w, node, &dual, plane, target > 0 and spare - lost > ROUGH_SPARE)
            if not node.problem.free_scale or bound > 0 or plane.height < target or refined == 2:
                break
            refined += 1
        elif 4 * dual.clips > node.rows > 65536 or dual.excess > spare - lost:
            break
        if e != &fixed:
            copy_node(w, fitted, fitted.count, &trial)
            inherit(w, &trial, e, &fixed)
            allocate_rows(w, node, &fixed)
            memcpy(fixed.residual, e.residual, vectors_in(node.rows) * sizeof(doubles))
            memcpy(fixed.curvature, e.curvature, vectors_in(node.rows) * sizeof(doubles))
            e = &fixed
        if dual.clips:
            fix_clipped_rows(w, &trial, &fixed, &dual)
            lost = newton.predicted - minimise_expansion(w, &trial, &fixed)
        else:
            refine_gradient(&trial, &fixed, plane.slope)
            minimise_expansion(w, &trial, &fixed)
        if not lost <= spare:
            break
    return bound


cdef inline bint sharpen_further(Expansion* e, double target, double predicted, double lift) noexcept nogil:
    """Round the polyline's kinks less, if the bound might then reach the target."""
    if not e.smoothing:
        if predicted + 2.5 * lift < target:
            return False
        e.smoothing = 0.2
    elif e.polyline_value < target or e.smoothing < 0.01:
        return False
    else:
        e.smoothing /= 4
    return True


cdef int relax(
    Workspace* w, Node* node, const Expansion* given, double target, double precision, Effort effort,
    Relaxation* out, double most_work=INFINITY,
) except -1 nogil:
    """Try to raise the node's bound to `target`, starting from the columns' values.

    It stops when the bound gets there, when it clearly cannot, or with under `precision` left to gain.
    The first step comes from `given`, unless that is NULL. The columns keep the last step's values.
    """
    cdef Newton* newton = &out.newton
    cdef Expansion* e = &newton.e
    cdef bint lattice = on_lattice(node) and node.offsets == NULL, converged, trusted
    cdef double last_work = w.meter.work + most_work, predicted, decrease, lift, hope, tolerance
    cdef Mark mark
    cdef Plane plane
    start_newton(w, node, given, effort != EXACT and not node.problem.free_scale, newton)
    for _ in range(100):
        decrease = propose_step(w, node, newton)
        predicted = newton.predicted
        lift = greatest_lift(node, e)
        if e.smoothing:
            hope = min(predicted, e.polyline_value)
        else:
            out.estimate, hope = predicted, predicted + LATTICE_LIFT * lift
        mark = w.memory.top
        if effort == EXACT and not decrease > 1e-9:
            try_plane(w, node, newton, INFINITY, 0, &plane)
        elif hope >= target:
            try_plane(w, node, newton, hope - target, target, &plane)
        w.memory.top = mark
        if node.bound >= target or w.meter.work > last_work:
            break
        trusted = newton.inherited or e.value < target or decrease < 0.1 * e.value  # far starts overshoot
        if effort == QUICK and hope < target and trusted and node.problem.priced.count == 0:
            out.estimate -= 0.3 * min(decrease, predicted)
            break
        tolerance = precision
        if predicted < target and effort != EXACT and target < INFINITY:
            tolerance = max(precision, min(0.2 * (target - predicted), 0.003))
        if e.smoothing:
            tolerance = 0.3 * lift * e.smoothing
        converged = not decrease > tolerance
        if converged and not update_multipliers(&node.problem.priced, e, tolerance):
            if not (effort == SHARP and lattice and sharpen_further(e, target, predicted, lift)):
                break
        if not take_step(w, node, newton, converged):
            break
    return 0
