# The constants that steer the search. None can change an answer, only the time that it takes.
#
# Unless its comment gives another reason, each is a value that did well when the public tables and studies
# were timed with the scripts in benchmarks/. None is derived, and few were searched finely.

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
    # Passes of fixing clipped rows. Most planes need none, and one that needs more is too low to be of use.
    MOST_CLIPPING_PASSES = 12
    # First features of pairs that repay moving the cells' rows into full words.
    LEAST_REPACKED_LANES = 24
    # Pairs of features that are screened at once. More share a cell fit, but are slower to suspend.
    MOST_PAIRS = 65536
    # Columns that enter the fit within the size budget in one pass, at least. More need fewer passes over all
    # of them, but make each fit slower. The passes are a limit that is seldom reached.
    BUDGET_ENTRANTS = 10
    BUDGET_PASSES = 12
    # A node with no more columns than this is fitted whole.
    SMALL_WORKING_SET = 16
    # Newton steps towards a shrunken fit. It need not converge, since the subset bound holds anywhere.
    MOST_SHRINKING_STEPS = 4
    # Supports that one column may leave open and still join a tail. Each is then searched alone; a refused
    # column costs a child node instead.
    MOST_OPEN_SUBSETS = 8
    # Fits for one node's subset bound, and the columns that each may refuse. A further fit costs about as
    # much as a child, and columns come in order of difficulty, so those after a few refusals seldom join.
    SUBSET_ATTEMPTS = 3
    MOST_REFUSED = 3
    # In the subset bound. Its matrix then still fits the second-level cache.
    MOST_SUBSET_COLUMNS = 400
    # It needs six doubles a row, which with more rows would be several times the table itself.
    MOST_SUBSET_ROWS = 4000000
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
# The same for a tail, which has to pass at its first plane.
cdef double TAIL_LIFT = 0.5
# A plane that is expected to pass its target by this much has its height summed in floats.
cdef double ROUGH_SPARE = 1e-4
# The dual step goes before cell entropy once entropy leaves more than this share of pairs open.
cdef double STEP_FIRST_SHARE = 0.7
# Rows per cell, below which enumerating on bits counts mostly empty words and loses to fitting.
cdef double LEAST_CELL_ROWS = 16

# ---- The search within the size budget ----

# It is used if doubling the room would take about this share off the relaxation's loss. The public tables on
# which it wins measure 0.9 to 2.4, and those on which it loses under 0.3.
cdef double TIGHT_BUDGET_PRICE = 0.5
# The same for a limit on the points' magnitudes, whose relaxation is much the tighter. From 0.07 to 0.15 does
# as well on seven public tables.
cdef double TIGHT_POINT_PRICE = 0.12
# It is also used under costs on points that curve like a ridge of this much, on a column that spans one
# log-odds a point. On six public tables it wins from here up, by up to ten times.
cdef double STRONG_RIDGE = 0.0028
# The first guess at the price of a place, as a share of the loss; and how far each relaxation moves the
# guess. A guess that follows every relaxation swings, and takes over ten times as long.
cdef double FIRST_PRICE = 0.025
cdef double PRICE_STEP = 0.2
# With fewer supports than this, measuring that takes longer than enumerating them.
cdef double LEAST_BUDGET_SUPPORTS = 3e4
# Its plane may stay below the fit's loss by this share of the distance to the limit. A closer plane drops
# more features and takes more passes.
cdef double BUDGET_ACCURACY = 0.3

# ---- The subset bound ----

# Rows with a risk this near to their one label are left out. That loses a little height, and frees the
# columns that separate them.
cdef double CERTAIN_RISK = 0.003
# The range of the penalty's strength: about how far removing a support's slopes moves a score, in log-odds.
# Stronger raises the bound, but takes more steps out of range.
cdef double LEAST_SHRINKAGE = 0.003
cdef double MOST_SHRINKAGE = 2
cdef double FIRST_SHRINKAGE = 0.5
# The penalty is this much of the Hessian itself, and this much of Huber's on each column, for each unit of
# strength. The first suits nested thresholds, and the second many weak columns.
cdef double UNIFORM_SHRINKAGE = 0.15
cdef double COLUMN_SHRINKAGE = 0.5
# The share of the height to spare that the dearest columns together are meant to take.
cdef double DEAREST_SHARE = 0.55
# A scan may take this many times the work of the fit; or that many, if no tail has been proved first. Past
# that, children with tails of their own have fewer supports to scan.
cdef double LONGEST_SCAN = 5
cdef double LONGEST_SCAN_ALONE = 1.5
# It replaces the tail from a relaxation while it closes more than this share of the supports.
cdef double SUBSET_ALONE_SAVING = 0.8

# ---- Choices ----

# The alternatives may together lower a child's estimated loss by this share of what its best support is over
# the limit, plus the weight of this many rows. A column of pure noise lowers it by half a row's weight.
cdef double CHOICE_SHARE = 0.2
cdef double CHOICE_ROWS = 0.5
# None are made where the cutoff is under this share of the loss with no features. Most rows then have no
# curvature, so every feature would seem to add nothing to another, and a proof can take 20 times as long.
# At a fifth of that loss, choices still make a proof four times as fast.
cdef double NEARLY_SEPARATED = 0.05
# A required variable becomes a choice if that takes at most this share of such an allowance.
cdef double REQUIRED_LOOSENESS = 0.7
# The share of its greatest possible lift that the lattice is expected to add there. Alternatives spread the
# scores evenly between whole values, where the mean lift is a third of the greatest.
cdef double CHOICE_LIFT = 0.3
# A choice is split once the best support is under the limit by this share of its gain. Sooner repeats the
# subtrees that would have closed, and later leaves many supports open.
cdef double LOOSE_CHOICE = 0.1
# What each further alternative adds to the work of enumerating on bits, as a share of that with none.
cdef double ALTERNATIVE_WORK = 2
# From this room on, a node makes a shrunken fit even if only its choices need one. It must also have more
# children than room, since those that all fit on the card seldom stand in for one another.
cdef int CHOICE_FIT_ROOM = 4

# ---- Fits without a Hessian ----

# Under a free scale the root's Hessian serves nothing but its bound, which past this is found sooner without.
cdef int WIDEST_FREE_ROOT = 400
# Newton steps, and conjugate gradients in an exact one. They are limits that are seldom reached.
cdef int GRADIENT_FITS = 30
cdef int GRADIENT_STEPS = 200

# ---- Variables ----

# A relaxation is tried once this much of its variables' estimated gain would leave it closed. One that fails
# costs a step, and one that is not tried costs a child.
cdef double VARIABLE_OPTIMISM = 0.95
# Last variables are bounded together up to this many columns, while this many times their gains would leave
# them closed. A group that fails is searched one variable at a time.
cdef int GROUP_COLUMNS = 30
cdef double GROUP_CAUTION = 1.3
# A node with up to this many variables left to choose plans with its parent's Hessian. Higher nodes are few,
# and their order matters more.
cdef int INHERITING_PLACES = 2

# ---- Minorants ----

# None is made where a typical row could move more log-odds than this, nor used if it keeps less than this
# share of the curvature. The subset bound then does better.
cdef double LONGEST_TYPICAL_REACH = 2
cdef double LEAST_TIGHTNESS = 0.3
# A parabola keeps about 1 / (1 + this * reach) of the curvature where the risk is small.
cdef double CURVATURE_DECAY = 0.4
# The first reaches are this many times the typical one, and later ones this many times what seems needed. A
# reach that is too short flattens every row, and one that is too long only its own.
cdef double FIRST_REACH = 1.5
cdef double REACH_TO_SPARE = 1.1
# A row that needs more is left out, since the margin grows with the square of the longest reach.
cdef double LONGEST_KEPT_REACH = 60
# Attempts stop after this many, or once the flattening is under this.
cdef int MINORANT_ATTEMPTS = 4
cdef double FLATTENING_ACCEPTED = 1.06
# Points of one support that are listed and lower no cutoff, and the work to find each. Past either, a
# relaxation of the ranges is quicker.
cdef int MOST_POINTS_IN_VAIN = 4
cdef double LISTING_WORK = 1e7

# ---- The bound by blocks ----

# Its setup is cubic in the columns.
cdef int MOST_BLOCK_COLUMNS = 160
# With fewer lines than this for each family, most blocks stay empty, and tails do better.
cdef double LINES_A_FAMILY = 1.39
# Each block takes a share of the curvature that is left, this often. The share starts at this and rises by
# that.
cdef int WIDENINGS = 3
cdef double FIRST_SHARE = 0.3
cdef double SHARE_STEP = 0.2
# Multiplies the work allowed for a scan.
cdef double SCAN_SHARE = 1
# Supports that one scan may leave open. Their work also counts against it, and usually stops it sooner.
cdef int MOST_OPEN_SUPPORTS = 64
# With fewer columns than this, some scale nearly always fits whole points to them.
cdef int FEWEST_LISTED_COLUMNS = 6

# Of a bin of offsets, in points under a fixed scale. Rows that merge within one lower the loss by a sixteenth
# of what rounding one column to whole points typically adds. Under a free scale, good cards differ by less
# than any such width would hide, so there only equal offsets merge.
cdef double OFFSET_BIN_WIDTH = 0.25
# A node is split by size if the penalties of the sizes that it allows differ by this share of the loss. The
# default penalty never comes near it.
cdef double SIZE_SPLIT_SHARE = 0.003
# A set of variables with room for more lines than this is postponed. No card is added up by hand with so
# many.
cdef int DENSE_LINES = 24
