# One thread's count of its work, and its looks at the clock.
#
# Work is in rough nanoseconds. Each kernel adds a formula that was fitted to its running time. Searches
# choose by work and never by the clock, so they repeat exactly. The clock only stops them.

cdef extern from "base/platform.h" nogil:
    double monotonic_seconds()

# What is counted, in the order of COUNTED in records.py.
cdef enum Counted:
    NODES
    VARIABLE_SPLITS
    SIZE_SPLITS
    SIZE_BUDGET_NODES
    DROPPED_BY_SLOPE
    TAILS_PROVED
    ENDS_PROBED
    ROWS_MERGED
    FLOAT_HESSIANS
    SHORT_HESSIANS
    HESSIANS_BY_HISTOGRAM
    CLIPPED_ROWS_FIXED
    LATTICE_PLANES
    ROUGH_PLANES
    EXACT_ENUMERATIONS
    ROUNDED_ENUMERATIONS
    MANY_LEVEL_ENUMERATIONS
    WORDS_REPACKED
    LIGHT_PARTS
    CLOSED_BY_ENTROPY
    CLOSED_BY_DUAL_STEP
    CLOSED_BY_SUBSET_BOUND
    CHOICES_MADE
    CHOICES_SPLIT
    REQUIRED_AS_CHOICES
    MINORANTS
    CLOSED_BY_BLOCKS
    PATHS_SCANNED
    SUPPORTS_SCANNED
    POINTS_LISTED
    COUNTED_KINDS

cdef struct Meter:
    double work
    double next_clock  # the work at which to look at the clock again
    double next_poll  # the time at which to ask the timer again
    const double* deadline  # other threads may change it
    void* timer  # a lcpa_ext.records.Timer
    long long counts[<int> COUNTED_KINDS]


def clock():
    """The time, in seconds, on the clock that deadlines refer to."""
    return monotonic_seconds()


cdef int poll(const Meter* meter) except -1 with gil:
    """Running Python code here also lets a pending signal handler run."""
    if (<object> meter.timer).stopped() or monotonic_seconds() >= meter.deadline[0]:
        raise Stopped()
    return 0


cdef int check_clock(Meter* meter) except -1 nogil:
    cdef double now = monotonic_seconds()
    meter.next_clock = meter.work + 1e5
    if now >= meter.next_poll or now >= meter.deadline[0]:
        meter.next_poll = now + 0.02
        poll(meter)
    return 0
