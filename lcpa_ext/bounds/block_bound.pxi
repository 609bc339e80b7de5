# The bound by blocks: what a minorant must rise by because each variable has only a few lines.
#
# The free columns are cut into blocks, one for each variable where that is small enough. Let M be the
# minorant's matrix, b its least point, and D block diagonal with M - D positive semidefinite. Then the
# minorant is at least its least value, plus (x - b)' D (x - b) / 2, which is a sum over the blocks. So each
# block can find its best subset of each size alone, and a knapsack shares out the lines that the card has
# room for.
#
# The blocks are decided in order. At a given depth the earlier blocks have their subsets, whose columns are
# minimised over exactly. D is made as if those blocks had all their columns, which leaves the least curvature
# to the later ones, so one D serves every choice of subsets at that depth.

cdef struct Block:
    int first, size  # its columns in the node
    double* fees  # by subset: its penalties; infinite if no model of the node uses just that

cdef struct Depth:
    Form form  # the minorant, minimised over this block and the later ones
    Form rest  # M - D on those blocks, minimised over all earlier columns
    Form* curvatures  # D, by block
    int* widenings  # by block: how often it has been added to
    bint widened  # the search has done with that

cdef struct BlockBound:
    const Node* node
    const Minorant* minorant
    Form factors  # the minorant, minimised over all blocks
    Block* blocks
    Depth* depths  # one more than there are blocks
    int count

# The columns that are taken so far: 0 for the form's constant, the chosen ones, and the earlier blocks'.
cdef struct BlockPath:
    int* columns
    int count, depth, room
    double paid  # their penalties


cdef int list_fees(Workspace* w, const Node* node, Block* block) except -1 nogil:
    """A block that is the whole of a required variable cannot be left empty."""
    cdef const Column* columns = node.columns + block.first
    cdef bint needed = columns[0].required
    cdef int subset, j
    block.fees = take_doubles(w, subsets_of_block(block.size))
    block.fees[0] = 0
    for j in range(block.size):
        for subset in range(1 << j):
            block.fees[subset + (1 << j)] = block.fees[subset] + node.problem.penalty + columns[j].surcharge
    for subset in range(1 << block.size, WIDTH):
        block.fees[subset] = INFINITY
    for j in range(1, node.count):
        if node.columns[j].variable == columns[0].variable and not 0 <= j - block.first < block.size:
            needed = False
    if needed:
        block.fees[0] = INFINITY
    return spend(w, 20 + node.count + 0.3 * (1 << block.size))


cdef int start_block_bound(
    Workspace* w, const Node* node, const Minorant* minorant, const int* sizes, int count, BlockBound* bound
) except -1 nogil:
    """The blocks have these sizes, of at most MOST_BLOCK, and cover the free columns. Return whether the
    pivots held."""
    cdef int end = node.count, k
    bound.node, bound.minorant, bound.count = node, minorant, count
    bound.blocks = <Block*> take(w, count * sizeof(Block))
    bound.depths = <Depth*> zeros(w, (count + 1) * sizeof(Depth))
    bound.depths[count].form = minorant.form
    copy_form(w, &minorant.form, &bound.factors)
    for k in range(count - 1, -1, -1):
        end -= sizes[k]
        bound.blocks[k].first, bound.blocks[k].size = end, sizes[k]
        list_fees(w, node, &bound.blocks[k])
        if not minimise_form(w, &bound.factors, end):
            return 0
        copy_form(w, &bound.factors, &bound.depths[k].form)
    return start_curvatures(w, bound)


cdef int start_curvatures(Workspace* w, BlockBound* bound) except -1 nogil:
    """Start each depth with D at 0. Place i of its `rest` is the node's i-th column from the end."""
    cdef int columns = bound.node.count, depth, k
    cdef int* places = take_ints(w, columns)
    cdef Depth* at
    cdef Form reversed
    for k in range(columns - 1):
        places[k] = columns - 1 - k
    restrict_form(w, &bound.minorant.form, places, columns - 1, &reversed)
    for depth in range(bound.count):
        at = &bound.depths[depth]
        if not minimise_form(w, &reversed, columns - bound.blocks[depth].first):
            return 0
        copy_form(w, &reversed, &at.rest)
        at.curvatures = <Form*> take(w, bound.count * sizeof(Form))
        at.widenings = <int*> zeros(w, bound.count * sizeof(int))
        for k in range(depth, bound.count):
            start_form(w, bound.blocks[k].size, &at.curvatures[k])
    return 1


cdef int widen_block(Workspace* w, BlockBound* bound, int depth, int k, double share) except -1 nogil:
    """Move a share of the curvature that M - D has on block k alone, its Schur complement, into D. All of it
    could go, and M - D would still be positive semidefinite."""
    cdef Mark mark = w.memory.top
    cdef Depth* at = &bound.depths[depth]
    cdef int size = bound.blocks[k].size, own = bound.node.count - 1 - bound.blocks[k].first, i, j
    cdef int* places = take_ints(w, at.rest.size)
    cdef Form alone, checked
    cdef double moved
    for i in range(size):
        places[i] = own - i
    for i in range(at.rest.size - size):
        places[size + i] = i if i <= own - size else i + size
    restrict_form(w, &at.rest, places, at.rest.size, &alone)
    at.widenings[k] += 1
    if 0 < share <= 1 and at.widenings[k] <= MOST_WIDENINGS and minimise_form(w, &alone, size):
        copy_form(w, &alone, &checked)
        if minimise_form(w, &checked, 0):
            for i in range(size):
                for j in range(i + 1):
                    moved = share * form_row(&alone, i)[j]
                    form_row(&at.curvatures[k], i)[j] += moved
                    form_row(&at.rest, own - j)[own - i] -= moved
    w.memory.top = mark
    return spend(w, 0)


cdef int start_block_path(Workspace* w, const Node* node, int room, BlockPath* path) except -1 nogil:
    cdef int j
    path.columns, path.count, path.depth, path.room = take_ints(w, node.count), node.chosen, 0, room
    path.paid = 0
    for j in range(node.chosen):
        path.columns[j] = j
        path.paid += node.problem.penalty + node.columns[j].surcharge if j else 0
    return 0


cdef inline BlockPath extend_path(const BlockBound* bound, const BlockPath* path, int subset) noexcept nogil:
    """It shares the memory of `path`."""
    cdef const Block* block = &bound.blocks[path.depth]
    cdef BlockPath longer = path[0]
    longer.depth, longer.room = path.depth + 1, path.room - count_bits(subset)
    longer.paid += block.fees[subset]
    while subset:
        longer.columns[longer.count] = block.first + lowest_bit(subset)
        longer.count, subset = longer.count + 1, subset & (subset - 1)
    return longer


cdef int path_as_node(
    Workspace* w, const BlockBound* bound, const BlockPath* path, Node* out
) except -1 nogil:
    """The node's models that use just the path's columns of the blocks so far."""
    cdef const Node* node = bound.node
    cdef int first = bound.blocks[path.depth].first if path.depth < bound.count else node.count, j
    out[0] = node[0]
    out.chosen, out.count = path.count, path.count + node.count - first
    out.columns = <Column*> take(w, (out.count + 1) * sizeof(Column))
    for j in range(path.count):
        out.columns[j] = node.columns[path.columns[j]]
    memcpy(out.columns + path.count, node.columns + first, (node.count - first) * sizeof(Column))
    return spend(w, 20 + 4 * out.count)


cdef double minimise_on_path(
    Workspace* w, const BlockBound* bound, const BlockPath* path, double limit, double* x
) except? -1 nogil:
    """The least objective with the path's columns and all of the later blocks'; -infinity if it is unknown.

    If it is under `limit`, x becomes the least point, by column. It must be 0 before.
    """
    cdef const Node* node = bound.node
    cdef double* taken = take_rows(w, 1, path.count)
    cdef double least, terms = 0
    cdef Form form
    cdef int j
    restrict_form(w, &bound.depths[path.depth].form, path.columns, path.count, &form)
    if not minimise_form(w, &form, 1):
        return -INFINITY
    least = form.entries[0] / 2 - bound.minorant.margin + path.paid
    if least >= limit:
        return least
    taken[0] = -1
    find_minimiser(&form, 1, path.count, taken)
    for j in range(path.count):
        x[path.columns[j]] = taken[j]
    if path.depth < bound.count:
        find_minimiser(&bound.factors, bound.blocks[path.depth].first, node.count, x)
    for j in range(1, node.count):
        terms += fabs(x[j]) * max(node.columns[j].size, 1.0)
    spend(w, 50 + 8 * node.count)
    return least if terms <= bound.minorant.most_terms else -INFINITY


cdef void cost_subsets(
    Workspace* w, const BlockBound* bound, int depth, int k, const double* x, doubles* costs, double* by_size
) noexcept nogil:
    """What each subset of block k adds to the objective at least, and the least of that for each size."""
    cdef const Block* block = &bound.blocks[k]
    cdef doubles least[MOST_BLOCK + 1]
    cdef int vectors = subsets_of_block(block.size) // WIDTH, size, lane, i
    tabulate_block(&bound.depths[depth].curvatures[k], x + block.first, costs)
    for size in range(MOST_BLOCK + 1):
        least[size], by_size[size] = splat(INFINITY), INFINITY
    for i in range(vectors):
        costs[i] = if_less(splat(0.0), costs[i], costs[i] * 0.5, splat(0.0))
        costs[i] += (<const doubles*> block.fees)[i]
        least[count_bits(i)] = smaller(least[count_bits(i)], costs[i])
    for i in range(lowest_bit(vectors) + 1):
        for lane in range(WIDTH):
            size = i + count_bits(lane)
            by_size[size] = min(by_size[size], (<double*> &least[i])[lane])
    w.meter.work += 60 + 8 * vectors


cdef inline void add_to_knapsack(double* least, int room, const double* by_size, int size) noexcept nogil:
    """least[n] is the least cost of some blocks with at most n lines. Add a block to them."""
    cdef double best
    cdef int lines, own
    for lines in range(room, -1, -1):
        best = INFINITY
        for own in range(min(size, lines) + 1):
            best = min(best, by_size[own] + least[lines - own])
        least[lines] = best


cdef int bound_subsets(
    Workspace* w, const BlockBound* bound, const BlockPath* path, double limit, double* x, double* bounds
) except -1 nogil:
    """For each subset of the path's next block, bound the objective of the models under the minorant's limit
    that go on with it. Return 0, and leave `bounds` unset, if all are at `limit` or above.

    `x` is as in `minimise_on_path`.
    """
    cdef Mark mark = w.memory.top
    cdef double by_size[MOST_BLOCK + 1]
    cdef double* later = take_rows(w, 1, path.room + 1)
    cdef doubles* costs = <doubles*> take_doubles(w, 1 << MOST_BLOCK)
    cdef double least = minimise_on_path(w, bound, path, limit, x)
    cdef const Block* block = &bound.blocks[path.depth]
    cdef int k = bound.count - 1, subset, left
    while k > path.depth and not least + later[path.room] >= limit:
        cost_subsets(w, bound, path.depth, k, x, costs, by_size)
        add_to_knapsack(later, path.room, by_size, bound.blocks[k].size)
        k -= 1
    cdef bint is_open = not least + later[path.room] >= limit
    if is_open:
        cost_subsets(w, bound, path.depth, path.depth, x, costs, by_size)
        is_open = False
        for k in range(min(block.size, path.room) + 1):
            is_open |= not least + by_size[k] + later[path.room - k] >= limit
    if is_open:
        for subset in range(1 << block.size):
            left = path.room - count_bits(subset)
            bounds[subset] = least + (<double*> costs)[subset] + later[left] if left >= 0 else INFINITY
    w.memory.top = mark
    spend(w, 50 + is_open * (1 << block.size))
    return is_open


cdef void share_block_bound(const BlockBound* bound, double least, Node* child) noexcept nogil:
    """`least` bounds the objectives of the child's models whose loss is under the minorant's limit. So each
    loss is at least that limit, or `least` less the most that a model can pay."""
    cdef double paid = child.problem.penalty * min(child.count - 1, child.max_size)
    cdef int j
    for j in range(1, child.count):
        paid += child.columns[j].surcharge
    if least - paid > child.bound:
        child.bound = max(child.bound, min(least - paid, bound.minorant.limit))
