# The constants that steer the search. None can change an answer, only the time that it takes.
#
# Each was chosen by timing benchmarks/prove.py with it halved and doubled, unless its comment gives another
# reason. Within that range the total time moves by a few percent.

cdef enum:
    # In a full Hessian. More columns would order wider tables, at a cubic cost; this many take about a
    # second.
    MOST_COLUMNS = 1500
    # In one part of a tail that is proved in parts. Longer parts need fewer relaxations, but fail more often.
    TAIL_PART = 10
    # Relaxations for one tail. More find a slightly longer one, which seldom repays them.
    TAIL_ATTEMPTS = 4
    # Open supports that are sooner fitted one by one than given a cell fit and a dual step.
    FEW_SUPPORTS = 4
    # Rounds of fixing clipped rows. Most planes need none, and one that needs more is too low to be of use.
    MOST_CLIPPING_ROUNDS = 12
    # Deeper nodes are handed back as tasks. This keeps the C stack within a thread's default on every system.
    MOST_DEPTH = 300
    # Pairs of features that are screened at once. More share a cell fit, but are slower to suspend.
    MOST_PAIRS = 65536
    # Costs are learnt separately for each room below this, which is above the size of any deployed card.
    ROOMS = 16

# The steps of a smaller subtree are left out of the log. A checker closes it sooner than it could read them.
cdef double LEAST_LOGGED_WORK = 3e5
# A tail's estimated gain must be under the slack by this factor. A tail in parts loses little by stopping
# short, and pays for every failure, so it is more cautious.
cdef double TAIL_CAUTION = 1.05
cdef double TAIL_PART_CAUTION = 2.5
# The share of its greatest possible lift that the lattice usually adds to a plane. A higher share makes
# planes that fail, and a lower one takes Newton steps that were not needed.
cdef double LATTICE_LIFT = 0.6
# The dual step goes before cell entropy once entropy leaves more than this share of pairs open.
cdef double STEP_FIRST_SHARE = 0.7
# Rows per cell, below which enumerating on bits counts mostly empty words and loses to fitting.
cdef double LEAST_CELL_ROWS = 16
