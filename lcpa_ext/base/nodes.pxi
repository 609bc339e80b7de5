# A node of the search: a set of models, and the rows that they are fitted to.

cdef enum Kind:
    CONSTANT  # `bottom` on every row
    BITS  # `top` where the bit is set, else `bottom`
    BYTES  # bottom + step * byte
    SHORTS  # bottom + step * 16-bit code: decimals, in a quarter of the memory
    REALS
    SPARSE  # `stored` doubles at the rising rows `places`, else 0

# Neighbouring columns as one code a row: see data/bundles.pxi.
cdef struct Bundle:
    const uint8_t* codes  # padded with zeros, like a column
    int levels

cdef struct Column:
    Kind kind
    int feature  # its index in X; the intercept comes after the last
    int levels  # how many codes a CONSTANT, BITS or BYTES column has; else 0
    int slot  # its place in the Expansion that was handed down
    int stored, shift
    int bundle
    int choice  # 0, or the number that it shares with the other alternatives of a choice: see choices.pxi
    int variable  # under the limit on variables; -1 if it counts towards none
    int family  # shared by features that stand in for one another, such as a variable's thresholds; or -1
    uint8_t required  # some feature of its variable is used
    uint8_t continuous  # its points are any real number in their range
    uint8_t whole  # holds whole numbers only
    const void* data
    const int* places
    const int* index  # how many places come before each multiple of 2**shift
    const double* by_level  # its value at each level of its bundle; NULL if it is in none
    double bottom, top, step
    double least, most  # of its values
    double size  # the largest magnitude
    double typical  # the same, unless far smaller values also occur: then a thousand times the smallest
    double surcharge  # the least penalty in its range, less the least of any feature
    double low, high  # the range of its points
    double value  # its relaxed coefficient, in log-odds
    double gain_factor  # its real gain in loss, over a second-order estimate of it

# See data/offsets.pxi.
cdef struct Offsets:
    const double* values  # by row, padded to whole vectors
    const uint8_t* bin_of
    int bins  # 0 if rows are not to be merged
    double size  # the largest magnitude
    double constant  # to add to the rows' loss, for the offsets that merging has replaced by their means

# The columns are the intercept, then the chosen features, whose points are not zero, then the free ones.
# Every other feature has no points.
cdef struct Node:
    const Problem* problem
    Py_ssize_t rows
    const double* pos  # each row's weight of events; pos and neg sum to 1, and are padded with zeros
    const double* neg
    const Bundle* bundles
    const Offsets* offsets  # or NULL
    Column* columns
    int count, chosen  # both include the intercept
    int extra  # how many of the chosen columns are alternatives, less one for each choice
    int min_size, max_size
    int required  # how many variables are; one that has lost all its columns leaves no model
    bint by_value  # branch on the values of points, not on supports
    double scale  # the fixed scale, or the relaxed value of the free one
    double bound  # on the loss of every model in the set; only bounds/ raises it


cdef inline double least_points(const Column* column) noexcept nogil:
    """The least magnitude other than 0. A real coefficient under this one changes no score that a double
    holds."""
    return 1e-60 if column.continuous else 1


cdef inline bint has_extra_costs(const Node* node, const Column* column) noexcept nogil:
    """Whether its feature's values differ in cost."""
    return node.problem.extra_costs != NULL and node.problem.extra_costs[column.feature] != NULL


cdef inline double extra_cost(const Node* node, const Column* column, double points) noexcept nogil:
    """What these points, which are in the column's range and not 0, cost beyond its surcharge."""
    cdef const Problem* problem = node.problem
    if not has_extra_costs(node, column):
        return 0
    cdef double cost = problem.penalties[column.feature] - problem.penalty
    return max(cost + problem.extra_costs[column.feature][<int> points] - column.surcharge, 0.0)


cdef inline int places_taken(const Node* node) noexcept nogil:
    """The least number of chosen features that a model of the node uses."""
    return node.chosen - 1 - node.extra


cdef inline int places_left(const Node* node) noexcept nogil:
    return node.max_size - places_taken(node)


cdef int copy_node(Workspace* w, const Node* node, int count, Node* copy) except -1 nogil:
    """A node with its own copy of the first `count` columns, and a spare place for one more."""
    copy[0] = node[0]
    copy.count = count
    copy.columns = <Column*> take(w, (count + 1) * sizeof(Column))
    memcpy(copy.columns, node.columns, count * sizeof(Column))
    return 0


cdef inline void move_column(Node* node, int j, int place) noexcept nogil:
    """Move column j to `place`. The others keep their order."""
    cdef Column column = node.columns[j]
    if place < j:
        memmove(node.columns + place + 1, node.columns + place, (j - place) * sizeof(Column))
    else:
        memmove(node.columns + j, node.columns + j + 1, (place - j) * sizeof(Column))
    node.columns[place] = column


cdef inline void choose(Node* node, int j) noexcept nogil:
    """Make free column j the last of the chosen."""
    move_column(node, j, node.chosen)
    node.chosen += 1


cdef inline void swap_columns(Node* node, int j, int k) noexcept nogil:
    node.columns[j], node.columns[k] = node.columns[k], node.columns[j]


cdef inline void drop(Node* node, int j) noexcept nogil:
    """Remove free column j."""
    node.count -= 1
    memmove(node.columns + j, node.columns + j + 1, (node.count - j) * sizeof(Column))


cdef inline bint has_whole_terms(const Column* column) noexcept nogil:
    return column.whole and not column.continuous


cdef bint all_whole(const Node* node) noexcept nogil:
    cdef int j
    for j in range(node.count):
        if not has_whole_terms(&node.columns[j]):
            return False
    return True


cdef int most_levels(const Node* node) noexcept nogil:
    """The most levels that a column of the node has; 0 if some column has none."""
    cdef int j, most = 0
    for j in range(node.count):
        if node.columns[j].levels == 0:
            return 0
        most = max(most, node.columns[j].levels)
    return most


cdef inline bint can_split(const Node* node, int j) noexcept nogil:
    """Whether column j has whole values to choose between. A free scale's intercept has none, and a
    continuous feature has only 0 to be told apart from the rest."""
    cdef const Column* column = &node.columns[j]
    if column.continuous and j < node.chosen:
        return False
    return column.low < column.high and (j or not node.problem.free_scale)


cdef inline bint has_one_choice_of_points(const Node* node) noexcept nogil:
    """Of whole points."""
    cdef int j
    for j in range(1, node.count):
        if can_split(node, j):
            return False
    return True


cdef inline bint is_single(const Node* node) noexcept nogil:
    """Whether no range of whole values is left to split."""
    return not can_split(node, 0) and has_one_choice_of_points(node)


cdef inline bint has_real_range(const Node* node) noexcept nogil:
    cdef int j
    for j in range(1, node.count):
        if node.columns[j].continuous and node.columns[j].low < node.columns[j].high:
            return True
    return False


cdef inline int first_of_variable(const Node* node, int variable) noexcept nogil:
    """The node must have a column of that variable."""
    cdef int first = 1
    while node.columns[first].variable != variable:
        first += 1
    return first


cdef inline int end_of_variable(const Node* node, int first) noexcept nogil:
    """Where the run of one variable's columns from `first` on ends."""
    cdef int end = first + 1
    while end < node.count and node.columns[end].variable == node.columns[first].variable:
        end += 1
    return end


cdef inline bint on_lattice(const Node* node) noexcept nogil:
    """Whether every score of every model is its row's offset, if any, plus a whole multiple of one scale."""
    return not node.problem.free_scale and all_whole(node)


cdef double score_range(const Node* node) noexcept nogil:
    """No model of the node has a score larger than this, in log-odds."""
    cdef double reach = 0
    cdef int j
    for j in range(node.count):
        reach += max(-node.columns[j].low, node.columns[j].high) * node.columns[j].size
    return INFINITY if node.problem.free_scale else reach * node.scale


cdef tuple support_of(const Node* node):
    return tuple(sorted([node.columns[j].feature for j in range(1, node.count)]))
