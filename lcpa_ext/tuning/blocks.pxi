# Advice on the bound by blocks: when to use it, the blocks and their order, and how long to scan.

cdef enum:
    # Columns. Each one more doubles a block's table, which pays only to keep a family whole.
    USUAL_BLOCK = 10


cdef int count_families(const Node* node) noexcept nogil:
    """A feature with none counts as one."""
    cdef int count = 0, j, k
    for j in range(1, node.count):
        k = j - 1
        while k and node.columns[k].family != node.columns[j].family:
            k -= 1
        count += k == 0 or node.columns[j].family < 0
    return count


cdef bint worth_blocks(const Estimates* known, const Node* node, bint on_bits, int room) noexcept nogil:
    """It pays where every block is likely to have lines, and the supports are too many to try."""
    if node.count > MOST_BLOCK_COLUMNS or node.by_value:
        return False
    if count_families(node) * LINES_A_FAMILY > node.problem.max_size:
        return False
    return plain_work(known, node, on_bits, node.count - node.chosen, room) > planning_work(node, node.count)


cdef double priority_of_family(
    Workspace* w, const Node* node, const Expansion* e, const int* columns, int count
) except? -1 nogil:
    """How much its fitted terms vary, times how much of that its best single line misses. Deciding such a
    family turns the most of the bound from a guess by blocks into an exact value."""
    cdef Mark mark = w.memory.top
    cdef int size = min(count, <int> MOST_BLOCK), i, j
    cdef double* table = take_doubles(w, subsets_of_block(size))
    cdef double centre[MOST_BLOCK]
    cdef double mean = 0, square = 0, missed
    cdef Form covariances
    for i in columns[:count]:
        mean += e.hessian[i] * node.columns[i].value
        for j in columns[:count]:
            square += e.hessian[i * e.stride + j] * node.columns[i].value * node.columns[j].value
    start_form(w, size, &covariances)
    for i in range(size):
        centre[i] = node.columns[columns[i]].value
        for j in range(i + 1):
            form_row(&covariances, i)[j] = (
                e.hessian[columns[i] * e.stride + columns[j]] * (1 + 1e-9 * (i == j))
                - e.hessian[columns[i]] * e.hessian[columns[j]] / e.hessian[0]
            )
    tabulate_block(&covariances, centre, <doubles*> table)
    missed = table[0]
    for i in range(size):
        missed = min(missed, table[1 << i])
    w.memory.top = mark
    return max(square - mean * mean / e.hessian[0], 1e-14) * max(missed, 1e-14)


cdef int order_blocks(Workspace* w, const Node* node, const Expansion* e, Order* order) except -1 nogil:
    """The free columns by family, and the families by priority."""
    cdef double* keys = take_doubles(w, node.count)
    cdef uint8_t* listed = <uint8_t*> zeros(w, node.count)
    cdef double priority
    cdef int first, j, k
    start_order(w, node.count, order)
    for j in range(node.chosen, node.count):
        if listed[j]:
            continue
        first = order.count
        for k in range(j, node.count if node.columns[j].family >= 0 else j + 1):
            if node.columns[k].family == node.columns[j].family:
                listed[k] = True
                add_to_order(order, k)
        priority = priority_of_family(w, node, e, order.places + first, order.count - first)
        for k in range(first, order.count):
            keys[k] = priority
    sort_by_keys(order, keys)
    return spend(w, 50 * node.count + 0.3 * node.count * node.count)


cdef int block_size(const Node* node, int first) noexcept nogil:
    """A family is a block, or is cut into equal ones. Features with none are taken several at a time."""
    cdef int size = 1, blocks
    while first + size < node.count and node.columns[first + size].family == node.columns[first].family:
        size += 1
    if size <= MOST_BLOCK and node.columns[first].family >= 0:
        return size
    blocks = (size + USUAL_BLOCK - 1) // USUAL_BLOCK
    return (size + blocks - 1) // blocks


cdef inline double share_to_widen(int turn, bint is_last) noexcept nogil:
    """Small shares come first, so that one block does not take what the others could use better."""
    return 1 if is_last and turn == WIDENINGS - 1 else FIRST_SHARE + SHARE_STEP * turn


cdef inline double work_for_scan(const Minorant* minorant, double work) noexcept nogil:
    """The most to spend below a child before it gets a minorant of its own, if this one took `work`. The
    tighter this one is, the less that would gain."""
    return SCAN_SHARE * work / max(1 - tightness(minorant), 0.02)


cdef inline double work_for_support(const Node* node) noexcept nogil:
    """Of merging the rows for one support of the node, and making its own minorant."""
    return 25000 + 8 * node.rows


cdef inline bint worth_listing_early(const BlockPath* path) noexcept nogil:
    """Whether to look for whole points on a path before all its blocks are decided."""
    return path.count > FEWEST_LISTED_COLUMNS


cdef int order_for_lattice(
    Workspace* w, const Node* node, const Form* form, const BlockPath* path, const double* x, Order* order
) except -1 nogil:
    """Order the places of a path. The largest coefficient comes first, since its range limits the scale, and
    then those that are large and that the rows determine well."""
    cdef double* keys = take_doubles(w, path.count)
    cdef int largest = 1, j, k
    start_order(w, path.count, order)
    for k in range(1, path.count):
        j = path.columns[k]
        keys[k - 1] = form_row(form, j)[j] * fabs(x[j])
        add_to_order(order, k)
        if fabs(x[j]) > fabs(x[path.columns[largest]]):
            largest = k
    keys[largest - 1] = INFINITY
    sort_by_keys(order, keys)
    return 0
