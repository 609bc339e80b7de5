# The constants of the heuristics. They trade time for the quality of the first models, and change no proof.
#
# Where a comment says what another value does, that was measured with benchmarks/heuristics.py, on the public
# tables and on random subsets of their rows. The others, among them the work budget, the patience and the
# small limits, were set by reasoning and not swept.

cdef enum:
    # Supports in one run, which keeps the widest beam or pool within about 50 MB.
    MOST_FITS = 60000
    # Entries in the sums by cell, which take 12 bytes each. More fall out of the cache, and save little.
    MOST_CELL_SUMS = 4000000
    # On average, for sums by cell. With more levels than this, few rows share a cell.
    MOST_LANES_PER_COLUMN = 3
    # Fits in a row that get on no list, after which a support's other proposals are dropped. Two lose the
    # optimum where the labels nearly separate; a hundred find little more.
    MOST_MISSES = 4
    # Sizes in a row at which the fit does not improve, after which a beam stops growing. A constraint can
    # force a few poor features in before a good one.
    MOST_STALLS = 3
    # Pairs of features that are fitted for each support in a beam. Four find no more.
    PAIRS_FITTED = 2
    # How far apart the columns of a pair may be. This covers a variable that is cut at its deciles.
    PAIR_DISTANCE = 12
    # Values that one rounding may try for each column. Ten times as many find no better card.
    ROUNDING_STEPS = 40
    # Of the column that sets a free scale. This covers all those of the default range.
    MOST_PINNED_VALUES = 7
    # Choices of points that the host is asked about in one rounding. Each may cost a pass over the rows.
    MOST_QUESTIONS = 12
    # Of the beam that fills up a support after some of it was removed. Wider ones leave time for fewer tries.
    REFILL_WIDTH = 2

# Multiplies the score test's gain, before it is compared with a list's limit. A feature that makes rows more
# certain can gain twice as much as the test says.
cdef double OPTIMISM = 2
# A pair must promise this many times what its features do apart. Single steps find the other pairs.
cdef double LEAST_SYNERGY = 1.2
# A fit is given up if it would miss the limit even after gaining this share of its next step once more.
cdef double FIT_OPTIMISM = 0.5
# Of a fit's loss. The value that its last step predicts is about a hundred times closer.
cdef double FIT_PRECISION = 1e-5
# Fits this close are taken to give the same risks from other columns. They would only crowd a list.
cdef double SAME_FIT = 1e-7
# The share of the best model's loss from rounding that other supports are expected to suffer at least.
# With 0, more supports are fitted and no more optima are found.
cdef double ROUNDING_SHARE = 0.5
# Points are scored exactly if their estimated rise in loss is within this factor of the best. With 1, the
# error of the estimate hides optima on small tables.
cdef double ROUNDING_SLACK = 1.25
# With under this share of no model's loss left, the labels nearly separate. Features then help in
# combinations that their single gains do not show, and a narrow beam misses the best card by up to half.
cdef double SEPARATING_SHARE = 0.5
# Log-odds per point. Past the first, a free scale is running away on labels that nearly separate, and the
# Hessian says little about rounding. The fit is then also rounded at the second.
cdef double RUNAWAY_SCALE = 3
cdef double MODERATE_SCALE = 2.5
# A column whose gain factor is above this has a long tail, and gets a fit before it is judged.
cdef double LONG_TAIL_FACTOR = 1.5
# Of the branch and bound on a final support, per cell of its table. It repairs what rounding cut short.
cdef double FINAL_SEARCH_WORK = 300
# Between two offers to the host, besides the offer's own pass over the rows. This keeps offers to a small
# share of the time, and the incumbent fresh for a time limit.
cdef double WORK_BETWEEN_OFFERS = 3e5
# Between two offers of a pool's members, as a multiple of the work that the last one took.
cdef double WORK_BETWEEN_POOL_OFFERS = 8
# A thorough run goes on until its work, for each unit of width and each feature that a card may have, is the
# first of these plus the second for each entry of the table. That is about twice a plain run on small tables.
cdef double THOROUGH_WORK = 5.6e4
cdef double THOROUGH_WORK_PER_ENTRY = 0.8
# Multiplies that under a limit on variables, where good sets of variables are far apart.
cdef double VARIABLES_EFFORT = 4.5
# Restarts without a better model, for each unit of width and feature, after which a thorough run ends early.
cdef double PATIENCE = 0.5
