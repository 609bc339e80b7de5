# The order of a node's undecided variables, and guesses at which of them can be closed together.
#
# They start at column `decided`, and each one's columns are side by side. `e` is around a fit of earlier
# columns. A guess is an estimate of a least loss, and is kept by the slot of a variable's first column.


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


cdef double start_variable_test(
    Workspace* w, const Node* node, const Expansion* e, int decided, ScoreTest* test
) except? -1 nogil:
    """Let the decided columns adjust, and return about their least loss."""
    cdef Node as_chosen = node[0]
    as_chosen.chosen = decided
    return e.value - start_score_test(w, &as_chosen, e, NULL, node.count, test)


cdef double order_variables(
    Workspace* w, const Node* node, const Expansion* e, int decided, Order* order, double* gains
) except? -1 nogil:
    """Order them from the back: each time, the variable that adds least to those behind it. Dropping a few of
    the strong ones in front then closes the node.

    A variable's gain is with all those behind it. Return the loss with none of them.
    """
    cdef ScoreTest test
    cdef uint8_t* placed = <uint8_t*> zeros(w, node.count)
    cdef int back = node.count - decided, first, end, best, j
    cdef double loss = start_variable_test(w, node, e, decided, &test), gain, least, together = 0
    start_order(w, back, order)
    order.count = back
    while back > 0:
        first, best, least = decided, -1, INFINITY
        while first < node.count:
            end = end_of_variable(node, first)
            if not placed[first]:
                gain = variable_gain(w, e, &test, first, end)
                if best < 0 or gain < least:
                    best, least = first, gain
            first = end
        end, placed[best], together = end_of_variable(node, best), True, together + least
        back -= end - best
        for j in range(best, end):
            order.places[back + j - best], gains[j] = j, together
            eliminate(w, e, j, &test)
    return loss


cdef double order_last_variables(
    Workspace* w, const Node* node, const Expansion* e, int decided, Order* order, double* gains
) except? -1 nogil:
    """The same where only one more may be used, so that each one's gain is its own."""
    cdef ScoreTest test
    cdef double* keys = take_doubles(w, node.count)
    cdef double loss = start_variable_test(w, node, e, decided, &test), gain
    cdef int first = decided, end, j
    start_order(w, node.count - decided, order)
    while first < node.count:
        end = end_of_variable(node, first)
        gain = variable_gain(w, e, &test, first, end)
        for j in range(first, end):
            keys[order.count] = gains[j] = gain
            add_to_order(order, j)
        first = end
    sort_by_keys(order, keys)
    return loss


cdef inline bint may_close(double gain, double slack) noexcept nogil:
    """Whether variables with this estimated gain are worth a relaxation, if the loss is `slack` over the
    limit without them."""
    return gain * VARIABLE_OPTIMISM < slack


cdef int start_of_group(
    const Node* node, const double* gains, int decided, int end, double slack
) noexcept nogil:
    """Where a group of last variables should start that ends at column `end`. Their gains about add up."""
    cdef int first = end, before
    cdef double gain = 0
    while first > decided:
        before = first - 1
        while before > decided and node.columns[before - 1].variable == node.columns[before].variable:
            before -= 1
        gain += gains[node.columns[before].slot]
        if first < end and not (end - before <= GROUP_COLUMNS and gain * GROUP_CAUTION < slack):
            break
        first = before
    return first


cdef inline bint is_dense(const Node* node, int room) noexcept nogil:
    """Whether a set of variables may have so many lines that its search would not end, while rounding its
    relaxation costs little."""
    return node.problem.free_scale and room > DENSE_LINES and node.count <= MOST_COLUMNS
