# The supports and models that the heuristics pass around, and how they become nodes.


@cython.no_gc
cdef class Candidate:
    """A support with real coefficients, or a model with whole points."""

    cdef double objective, intercept, scale  # the intercept is in log-odds
    cdef dict values  # by feature


cdef Candidate as_candidate(const Node* node, double objective, bint whole):
    cdef Candidate made = Candidate.__new__(Candidate)
    made.objective, made.intercept, made.scale = objective, node.columns[0].value, node.scale
    made.values = {
        node.columns[j].feature: node.columns[j].low if whole else node.columns[j].value
        for j in range(1, node.chosen)
    }
    return made


def objective_of(Candidate candidate):
    return candidate.objective


cdef inline bint is_constrained(const Node* node) noexcept nogil:
    """Whether leaving a feature out can make a model infeasible."""
    return node.problem.constraints.count or node.min_size


cdef int node_for(
    Workspace* w, const Node* domain, Candidate candidate, double unit, bint with_free, Node* node
) except -1:
    """`domain` with the candidate's features chosen, at `unit` times its values."""
    cdef uint8_t* marks = <uint8_t*> zeros(w, domain.problem.features + 1)
    cdef int j, feature, picked
    for feature in candidate.values:
        marks[feature] = 1
    node[0] = domain[0]
    node.count = domain.count if with_free else domain.chosen + len(candidate.values)
    node.columns, node.count = <Column*> take(w, (node.count + 1) * sizeof(Column)), 0
    for picked in range(1, -with_free, -1):
        for j in range(domain.count):
            if (j < domain.chosen or marks[domain.columns[j].feature] == 1) == picked:
                node.columns[node.count] = domain.columns[j]
                node.columns[node.count].value, node.count = 0, node.count + 1
        if picked:
            node.chosen = node.count
    for j in range(1, node.chosen):
        node.columns[j].value = unit * <double> candidate.values.get(node.columns[j].feature, 0)
    node.scale, node.columns[0].value = candidate.scale, candidate.intercept
    return spend(w, 600 + 3 * domain.count)


cdef Candidate try_points(Search* s, const Node* domain, Candidate model, double target):
    """The model with its best intercept and scale, offered if good. None if infeasible or over target."""
    cdef Workspace* w = s.w
    cdef Mark mark = w.memory.top
    cdef Node node
    cdef Candidate result = None
    cdef double objective = INFINITY, penalty
    cdef int j
    node_for(w, domain, model, 1, False, &node)
    for j in range(1, node.count):
        node.columns[j].low = max(node.columns[j].low, node.columns[j].value)
        node.columns[j].high = min(node.columns[j].high, node.columns[j].value)
    with nogil:
        if propagate(w, s.proof, &node):
            penalty = least_penalty(&node)
            objective = calibrate(w, &node, target - penalty) + penalty
        if objective < s.proof.limits.cutoff:
            offer(w, s.proof, s.root, &node)
    if objective < target:
        result = as_candidate(&node, objective, True)
    w.memory.top = mark
    return result
