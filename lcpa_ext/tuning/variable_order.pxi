# The order in which to branch on variables.

cdef int put_decided_first(Workspace* w, const Proof* proof, Node* node) except -1 nogil:
    """Move the columns of the undecided variables to the end, each variable's together. Return where they
    start.

    The variables must have been marked.
    """
    cdef Mark mark = w.memory.top
    cdef Node before
    cdef int decided = node.chosen, at, j, k
    copy_node(w, node, node.count, &before)
    for j in range(node.chosen, node.count):
        if not is_undecided(proof, &before.columns[j]):
            node.columns[decided], decided = before.columns[j], decided + 1
            before.columns[j].variable = -1
    at = decided
    for j in range(node.chosen, node.count):
        if before.columns[j].variable >= 0:
            node.columns[at], at = before.columns[j], at + 1
            for k in range(j + 1, node.count):
                if before.columns[k].variable == before.columns[j].variable:
                    node.columns[at], at = before.columns[k], at + 1
                    before.columns[k].variable = -1
    w.memory.top = mark
    spend(w, node.count * (10 + 0.1 * node.count))
    return decided


cdef inline int first_of_variable(const Node* node, int variable) noexcept nogil:
    cdef int first = 1
    while node.columns[first].variable != variable:
        first += 1
    return first


cdef inline int end_of_variable(const Node* node, int first) noexcept nogil:
    cdef int end = first + 1
    while end < node.count and node.columns[end].variable == node.columns[first].variable:
        end += 1
    return end


cdef double variable_gain(
    Workspace* w, const Expansion* e, const ScoreTest* test, int first, int end
) except? -1 nogil:
    """The score test for a range of columns together."""
    cdef Mark mark = w.memory.top
    cdef int size = end - first, width = padded(size), i, j, step
    cdef double* matrix = take_rows(w, size + 1, size)
    cdef double* slopes = matrix + size * width
    cdef const double* done
    cdef double gain = 0
    for i in range(size):
        memcpy(matrix + i * width, e.hessian + (first + i) * e.stride + first, size * sizeof(double))
        slopes[i] = test.gradient[first + i]
    for step in range(test.steps):
        done = test.done + step * test.stride + first
        for i in range(size):
            for j in range(i, size):
                matrix[i * width + j] -= done[i] * done[j]
    factorise(w, matrix, size, test.least + first)
    substitute_forward(matrix, size, 0, slopes)
    for i in range(size):
        gain += slopes[i] * slopes[i] / 2
    w.memory.top = mark
    spend(w, 0.3 * test.steps * size * size)
    return gain


cdef int order_variables(Workspace* w, Node* node, int decided) except -1 nogil:
    """Order the undecided variables from the back: each time, the one that adds least to those behind it.

    Strong variables come first, so that dropping a few of them closes the node. The values stay as they are.
    """
    cdef Mark mark = w.memory.top
    cdef Node trial, before
    cdef Expansion e
    cdef ScoreTest test
    cdef uint8_t* placed = <uint8_t*> zeros(w, node.count)
    cdef int back = node.count, first, end, best, j
    cdef double gain, least
    copy_node(w, node, node.count, &before)
    copy_node(w, node, node.count, &trial)
    trial.chosen = decided
    fit_chosen(w, &trial)
    expand(w, &trial, trial.count, NULL, True, &e)
    start_score_test(w, &trial, &e, NULL, trial.count, &test)
    while back > decided:
        first, best, least = decided, -1, INFINITY
        while first < node.count:
            end = end_of_variable(&before, first)
            if not placed[first]:
                gain = variable_gain(w, &e, &test, first, end)
                if best < 0 or gain < least:
                    best, least = first, gain
            first = end
        end, placed[best] = end_of_variable(&before, best), True
        back -= end - best
        memcpy(node.columns + back, before.columns + best, (end - best) * sizeof(Column))
        for j in range(best, end):
            eliminate(w, &e, j, &test)
    w.memory.top = mark
    return 0
