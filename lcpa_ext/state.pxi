# The records that all kernels share, with one worker's scratch memory and its count of work.

cdef enum Kind:
    CONSTANT  # `base` on every row
    BITS  # `top` where the bit is set, else `base`
    BYTES  # base + step * byte
    SHORTS  # base + step * 16-bit code: decimals, in a quarter of the memory
    REALS
    SPARSE  # `stored` doubles at the rising rows `places`, else 0

cdef struct Column:
    Kind kind
    int feature  # its index in X; the intercept comes after the last
    int levels  # how many codes a CONSTANT, BITS or BYTES column has; else 0
    int slot  # its place in the Expansion that was handed down
    int stored, shift
    bint whole  # holds whole numbers only
    const void* data
    const int* places
    const int* index  # how many places come before each multiple of 2**shift
    double base, top, step
    double size  # the largest magnitude
    double low, high  # the range of its points
    double value  # its relaxed coefficient, in log-odds
    double boost  # how much more it gains than a second-order estimate says

# A set of models and the rows they are fitted to. The columns are the intercept, then the chosen features,
# whose points are not zero, then the free ones. Every other feature has no points.
cdef struct Node:
    Py_ssize_t rows
    const double* pos  # each row's weight of events; pos and neg sum to 1, and are padded with zeros
    const double* neg
    Column* columns
    int count, chosen  # both include the intercept
    int min_size
    bint by_value  # branch on the values of points, not on supports
    double scale  # the fixed scale, or the relaxed value of the free one
    double bound  # on the loss of every model in the set

# low <= sum(coef * points + used * (points != 0)) + groups in use <= high, over the terms in a range.
cdef struct Rule:
    int first_term, last_term, first_group, last_group
    double low, high

cdef struct Term:
    int feature
    double coef, used

cdef struct Rules:
    int count
    const Rule* rows
    const Term* terms
    const int* group_start
    const int* members
    int* place  # scratch, by feature: its column in the node at hand, else -1

# Linear rows on the coefficients in log-odds, which relaxations price in: low <= row . value <= high.
cdef struct Sides:
    int count, stride
    double* rows  # by feature, then the intercept, then one entry for a column of whole scores
    const double* low
    const double* high
    const double* stiffness

# What the workers of one solve share.
cdef struct Limits:
    double cutoff  # models at or above this objective are of no interest
    double tie_floor  # from here to the cutoff, a model wins only by the rule for ties
    double deadline

cdef enum:
    ROOMS = 16

cdef struct Tries:
    double work  # over the usual for their size
    double held  # the share that succeeded

# What the search has measured so far. These steer it, and no bound depends on them.
cdef struct Costs:
    double leaf_work, leaves
    Tries tries[2]  # at a first tail, and at a longer one
    double entropy_kept[ROOMS]  # by the number of chosen columns: the share of pairs that entropy left open
    double saving[ROOMS]  # by room: the share of a node's work that planning saved
    double optimism[ROOMS]  # by room: a tail's real gain over its estimated one; at 0, the latest

cdef struct Chunk:
    Chunk* next
    size_t size

cdef struct Mark:
    Chunk* chunk
    size_t used

cdef struct Worker:
    Chunk first
    Mark top
    void* host  # the Python object that takes models and may stop the search
    Limits* limits
    Node* root
    int features, max_size
    bint free_scale, pooled
    bint floats_fit  # few columns are sparse, and none is so far from 0 that floats would lose its spread
    double penalty
    double fuzz  # the relative error that adding up merged rows may leave in a weight
    double unit[2]  # the weight that all non-events, and all events, are a multiple of; else 0
    double softplus[16]  # log(1 + exp(-scale * k))
    double mean_slope[16]  # of the polyline through those points, on the two sides of k
    double kink[16]  # half the change of slope at k
    Rules rules
    Sides sides
    double cap  # a trial cutoff, below the real one
    double unproved  # the least bound of a part that rounding kept from being closed
    double work, budget, next_clock, next_poll  # work is in rough nanoseconds, and never from a clock
    double allowance  # a relaxation that is only a short cut is given up at this much work
    long long nodes
    int depth
    void* leftovers  # the list that takes nodes left open when the budget is spent; NULL discards them
    double* recalled  # by feature: its value in the latest relaxation of a tail
    Costs* costs  # of nodes whose supports are fitted one by one, then of those enumerated on bits


cdef int out_of_memory() except -1 with gil:
    raise MemoryError()


cdef void* take(Worker* w, size_t size) except NULL nogil:
    """Scratch memory, aligned for vectors. It lasts until `w.top` is set back to an earlier mark."""
    cdef size_t offset = w.top.used
    cdef Chunk* chunk = w.top.chunk
    cdef size_t padded = (size + 63) & ~(<size_t> 63)
    if LCPA_GUARDED or offset + padded >= chunk.size:
        if LCPA_GUARDED or chunk.next == NULL or chunk.next.size <= padded:
            free_chunks_after(chunk)
            size = size if LCPA_GUARDED else max(padded + 64, <size_t> 1 << 20)
            if posix_memalign(<void**> &chunk.next, 64, 64 + size):
                chunk.next = NULL
                out_of_memory()
            chunk.next[0] = Chunk(NULL, size)
        chunk = w.top.chunk = chunk.next
        offset = 0
    w.top.used = offset + padded
    return <char*> chunk + 64 + offset


cdef inline void* zeros(Worker* w, size_t size) except NULL nogil:
    return memset(take(w, size), 0, size)


cdef inline double* take_doubles(Worker* w, size_t count) except NULL nogil:
    return <double*> take(w, count * sizeof(double))


cdef inline int* take_ints(Worker* w, size_t count) except NULL nogil:
    return <int*> take(w, count * sizeof(int))


cdef void free_chunks_after(Chunk* chunk) noexcept nogil:
    cdef Chunk* following
    while chunk.next != NULL:
        following = chunk.next.next
        free(chunk.next)
        chunk.next = following


cdef double seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


def clock():
    """The time, in seconds, on the clock that deadlines refer to."""
    return seconds()


cdef int poll(Worker* w) except -1 with gil:
    """Running Python code here also lets a pending signal handler run."""
    if (<object> w.host).stopped() or seconds() >= w.limits.deadline:
        raise Stopped()
    return 0


cdef int check_clock(Worker* w) except -1 nogil:
    cdef double now = seconds()
    w.next_clock = w.work + 1e5
    if now >= w.next_poll or now >= w.limits.deadline:
        w.next_poll = now + 0.02
        poll(w)
    return 0


cdef inline int spend(Worker* w, double work) except -1 nogil:
    w.work += work
    if w.work >= w.next_clock:
        check_clock(w)
    return 0


cdef inline double cutoff(Worker* w) noexcept nogil:
    return min(w.limits.cutoff, w.cap)


cdef inline double least_penalty(Worker* w, const Node* node) noexcept nogil:
    """Chosen features are not zero, so every model in the node pays for them, and for `min_size`."""
    return w.penalty * max(node.chosen - 1, node.min_size)


cdef inline int room(Worker* w, const Node* node) noexcept nogil:
    """How many free features a model under the cutoff can add. Each costs a penalty on top of the bound."""
    cdef double size = w.max_size
    if w.penalty > 0:
        size = min(size, floor((cutoff(w) - node.bound) / w.penalty + 1e-6))
    return <int> min(max(size + 1 - node.chosen, -1.0), <double> (node.count - node.chosen))


cdef inline Py_ssize_t vectors_in(Py_ssize_t rows) noexcept nogil:
    return (rows + WIDTH - 1) // WIDTH


cdef inline Py_ssize_t rounded_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline int padded(int count) noexcept nogil:
    return (count + WIDTH - 1) & -WIDTH


cdef inline double* take_rows(Worker* w, size_t rows, int count) except NULL nogil:
    return <double*> zeros(w, rows * padded(count) * sizeof(double))


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef int copy_node(Worker* w, const Node* node, int count, Node* copy) except -1 nogil:
    """A node with its own copy of the first `count` columns, and a spare place for one more."""
    copy[0] = node[0]
    copy.count = count
    copy.columns = <Column*> take(w, (count + 1) * sizeof(Column))
    memcpy(copy.columns, node.columns, count * sizeof(Column))
    return 0


cdef inline void choose(Node* node, int j) noexcept nogil:
    """Make free column j the last of the chosen. The others keep their order."""
    cdef Column column = node.columns[j]
    memmove(node.columns + node.chosen + 1, node.columns + node.chosen, (j - node.chosen) * sizeof(Column))
    node.columns[node.chosen] = column
    node.chosen += 1


cdef inline void drop(Node* node, int j) noexcept nogil:
    """Remove free column j."""
    node.count -= 1
    memmove(node.columns + j, node.columns + j + 1, (node.count - j) * sizeof(Column))
