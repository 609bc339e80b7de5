# What a search has to beat, and the decisions that drop the models that cannot.
#
# Two comparisons drop everything that a bound drops: `is_closed` for a node, and `lanes_open` in
# cell_entropy.pxi for a vector of supports. Both compare a bound on the loss with `loss_limit`.

# The host's. Another thread may lower these at any moment, so two reads may differ.
cdef struct Cutoffs:
    double cutoff  # models at or above this objective are of no interest
    double tie_floor  # from here to the cutoff, a model wins only by the rule for ties

cdef struct Goal:
    const Cutoffs* cutoffs
    double cap  # a cutoff for this search alone; finishing it then proves the cap and no more
    double unproved  # the least bound of a part that rounding kept from being closed
    bint by_support  # the host has a cutoff of its own for each support
    bint every_model  # no model may be dropped only because another is as good
    void* host  # a lcpa_ext.records.Host
    void* log  # a list that takes the steps for a proof file, or NULL
    Py_ssize_t logged  # how many it has been given
    int* column_of  # for propagation, by feature: its column in the node at hand; -1 between calls
    int* variable_state  # for propagation, by variable from -1 on: see mark_variables


cdef inline double objective_limit(const Goal* goal) noexcept nogil:
    """The objective that a model must stay under to matter to this search."""
    return min(goal.cutoffs.cutoff, goal.cap)


cdef inline double least_penalty(const Node* node, int added=0) noexcept nogil:
    """What every model of the node pays, if it has at least `added` free features. Chosen ones are not
    zero, but for alternatives."""
    cdef double penalty = node.problem.penalty * max(places_taken(node) + added, node.min_size)
    cdef int j
    for j in range(1, node.chosen):
        penalty += 0 if node.columns[j].choice else node.columns[j].surcharge
    return penalty


cdef inline double loss_limit(const Goal* goal, const Node* node, int added=0) noexcept nogil:
    """The loss that a model of the node must stay under, if it has at least `added` free features."""
    return objective_limit(goal) - least_penalty(node, added)


cdef int append_step(Goal* goal, const char* kind, const Node* node, int number) except -1 with gil:
    (<list> goal.log).append(Step(StepKind[kind.decode()], as_task(node), number))
    goal.logged += 1
    return 0


cdef inline int log_step(Goal* goal, const char* kind, const Node* node, int number) except -1 nogil:
    """Tell a proof writer what became of a node that has free features. `kind` names a StepKind."""
    return append_step(goal, kind, node, number) if goal.log != NULL and node.chosen < node.count else 0


cdef inline bint is_closed(const Goal* goal, const Node* node) noexcept nogil:
    """Whether the node can be dropped: its bound and its penalties reach the cutoff."""
    return node.bound >= loss_limit(goal, node)


cdef inline int room_left(const Goal* goal, const Node* node) noexcept nogil:
    """How many free features a model under the cutoff can add. Each costs a penalty on top of the bound."""
    cdef double size = node.max_size
    if node.problem.penalty > 0:
        size = min(size, affordable_features(objective_limit(goal) - node.bound, node.problem.penalty))
    return <int> min(max(size - places_taken(node), -1.0), <double> (node.count - node.chosen))


cdef inline void share_bound(const Node* other, Node* node) noexcept nogil:
    """`other` holds all of the node's models, on rows that give none of them a greater loss."""
    node.bound = max(node.bound, other.bound)


cdef inline void share_known_bound(double bound, Node* node) noexcept nogil:
    """`bound` is that of a node which holds all of this one's models."""
    node.bound = max(node.bound, bound)


cdef int remove_end(Goal* goal, const Node* end, int j, Node* node) except -1 nogil:
    """Probing. `end` is the node with column j held to one end of its range. If that is closed, no model
    under the cutoff has such points, and they go. Return whether they did."""
    cdef Column* column = &node.columns[j]
    if not is_closed(goal, end):
        return 0
    if end.columns[j].high == column.high:
        column.high = end.columns[j].low - 1
    else:
        column.low = end.columns[j].high + 1
    return 1


cdef double ask_ceiling(const Goal* goal, const Node* node) except? -1 with gil:
    return (<object> goal.host).ceiling(support_of(node))


cdef inline int narrow_to_support(const Goal* goal, const Node* node, Goal* out) except -1 nogil:
    """The goal as it applies to a node with no free features. A pool keeps only the best model on each
    support, so that model's objective is a cutoff there."""
    out[0] = goal[0]
    if goal.by_support:
        out.cap = min(goal.cap, ask_ceiling(goal, node))
    return 0


cdef int host_outranks(const Goal* goal, const Node* node, double bound) except -1 with gil:
    cdef double points = 0
    cdef int j
    for j in range(1, node.count):
        points += max(node.columns[j].low, -node.columns[j].high, 1.0)
    offset = max(node.columns[0].low, -node.columns[0].high, 0.0)
    return (<object> goal.host).outranks(bound, support_of(node), points, offset)


cdef inline int loses_ties(const Goal* goal, const Node* node) except -1 nogil:
    """Whether every model of a node with no free features at best ties, and then loses by the rule for
    ties."""
    cdef double bound = node.bound + least_penalty(node)
    return node.chosen == node.count and bound >= goal.cutoffs.tie_floor and host_outranks(goal, node, bound)
