# Single models: nodes whose features have one value each. Scoring them, and handing them to the host.


cdef double model_loss(
    Workspace* w, const Node* root, features, points, double intercept, double scale
) except? -1:
    """The loss on all rows. The same model gives the same bits, however the search came to it."""
    cdef Mark mark = w.memory.top
    cdef Node node = root[0]
    cdef int j
    node.count = len(features) + 1
    node.columns = <Column*> take(w, node.count * sizeof(Column))
    node.columns[0] = root.columns[0]
    node.columns[0].value = scale * intercept
    for j in range(1, node.count):
        node.columns[j] = root.columns[<int> features[j - 1] + 1]
        node.columns[j].value = scale * <double> points[j - 1]
    with nogil:
        loss = mean_loss(w, &node, NULL)
    w.memory.top = mark
    return loss


cdef int offer(Workspace* w, const Proof* proof, const Node* root, const Node* node) except -1 with gil:
    cdef dict points_of = {node.columns[j].feature: int(node.columns[j].low) for j in range(1, node.count)}
    cdef tuple support = support_of(node)
    cdef tuple points = tuple([points_of[feature] for feature in support])
    cdef double intercept = node.columns[0].value / node.scale
    if not node.problem.free_scale:
        intercept = rint(intercept)
    loss = model_loss(w, root, support, points, intercept, node.scale)
    (<object> proof.host).consider(support, points, intercept, node.scale, loss)
    return 0


cdef int close_model(Workspace* w, const Proof* proof, const Node* root, Node* node) except -1 nogil:
    """Under a fixed scale, with the intercept fixed too: offer the model unless its loss is too high."""
    cdef int j
    for j in range(node.count):
        node.columns[j].value = node.scale * node.columns[j].low
    if loss_from_below(node.problem, mean_loss(w, node, NULL)) + least_penalty(node) < proof.limits.cutoff:
        offer(w, proof, root, node)
    return 0


cdef int host_allows(const Proof* proof, const Node* node) except -1 with gil:
    cdef dict points_of = {node.columns[j].feature: int(node.columns[j].low) for j in range(1, node.count)}
    support = support_of(node)
    return (<object> proof.host).allows(support, tuple([points_of[feature] for feature in support]))


cdef int close_ray(
    Workspace* w, Proof* proof, const Node* root, const Node* node, double loss
) except -1 nogil:
    """Under a free scale: offer the points at their fitted scale and intercept, where they have this loss.

    That takes the cutoff below the loss by the host's least gain. If the node's bound is still under it, some
    other scale might be better, and the proof claims no more than that bound.
    """
    cdef Proof here
    if loss + least_penalty(node) < proof.limits.cutoff:
        offer(w, proof, root, node)
    if is_closed(proof, node) or (proof.every_model and loss - node.bound < fitted_ray_gap()):
        return 0
    narrow_to_support(proof, node, &here)
    if not is_closed(&here, node) and host_allows(proof, node):
        proof.unproved = min(proof.unproved, node.bound + least_penalty(node))
    return 0
