"""The constants that share out the native search's effort. No bound depends on any of them.

Work is what the kernels count, in units of 1 to 3 ns. Unless a comment says otherwise, a value was chosen by
timing `benchmarks/prove.py` on the public tables: it is a value that did well there, not a derived one.
"""

# ---- The length of a job ----

# Short jobs pass on new models and spare tasks sooner; long ones repeat less set-up.
SHORTEST_JOB = 5e6
LONGEST_JOB = 2e8
# On a large table the shortest job is this times rows times sqrt(columns), well above a task's set-up.
SHORTEST_JOB_PER_ROW = 30.0
# A job that takes OVERRUN times its length met a node whose planning alone is longer. Jobs so short would
# plan it again for each child, so the shortest job becomes AFTER_OVERRUN times that job's work.
OVERRUN = 1.3
AFTER_OVERRUN = 3.0
# Jobs grow by this share of the work so far. A small one lets the other kinds of job start early.
JOB_SHARE = 1 / 4
# With one thread, nothing waits for spare tasks, so the main search's jobs are longer by this many times the
# shortest. A node that is handed back has to be planned again, which doubled the time of short searches.
LONE_JOB = 8
# A stop loses the task in hand. So with a checkpoint, a job gets at most this much work for each second that
# is left. Lower is safer on a slow machine, and gives more short jobs before the time limit.
WORK_PER_SECOND_LEFT = 1.5e8
# What a job on an executor costs beside its search; timed on Dask, whose one scheduler bears half of it.
SENDING_WORK = 5e6
# So an executor's jobs are this many times the shortest for each job that may be out, plus this share of the
# work so far. Longer ones leave workers idle at the end.
EXECUTOR_JOB_PER_SLOT = 2.5
EXECUTOR_JOB_SHARE = 0.02
# The most that the default number of threads times the merged rows may be: 1 GB of scratch, at 70 bytes each.
THREADS_TIMES_ROWS = 14_000_000
# Jobs kept with an executor for each of its threads: one runs, and one waits to hide the round trip.
JOBS_PER_EXECUTOR_THREAD = 2

# ---- Splitting tasks so that every thread has some ----

# While fewer than TASKS_PER_SLOT are waiting for each job that may be out, a task that outlasts its job is
# split into up to SPARE_PARTS more. More make a job less likely to end early, but each has its own set-up.
TASKS_PER_SLOT = 16
SPARE_PARTS = 32
# Of all waiting tasks together, at 40 bytes each, past which none is split further: a limit on memory.
MOST_WAITING_COLUMNS = 1 << 21

# ---- Bounds on the whole problem, which are worth their cost only in a long search ----

# Probing starts after this many relaxations' work, the heuristics' included, and may take this share of that.
PROBING_AFTER = 1.0
PROBING_SHARE = 0.03
# A resumed search whose tasks have a bound was probed before, and gains little by more.
PROBING_AFTER_WHEN_RESUMED = 300.0
# The size budget's relaxation starts after this much work and takes as much again, if the search is
# projected to take more than LONG_SEARCH.
SIZE_BUDGET_WORK = 3e8
LONG_SEARCH = 1e12
# If a feature can cost more than REAL_PENALTY, it starts after this much work, however long the search is.
PENALISED_PLANE_AFTER = 1e8
REAL_PENALTY = 1e-3

# ---- The search by values, which wins where rounding to whole points is enough to close the gap ----

# The loss that rounding costs, over loss * scale^2: a risk's curvature is about 0.3 of its loss, and half a
# point of error costs an eighth of that.
ROUNDING_COST = 0.3 / 8
# Its chance of ending first is taken as (CHANCE_FACTOR * rounding cost / gap) ** CHANCE_POWER, or as 0 if
# that is under LEAST_CHANCE. A larger chance speeds the problems that it wins, and slows all others.
CHANCE_FACTOR = 0.55
CHANCE_POWER = 4
LEAST_CHANCE = 0.02
# The chance when the best model is under the size limit, which then prunes few supports.
CHANCE_UNDER_SIZE_LIMIT = 0.5
# It takes about this many relaxations, so it gets little if the search by supports is shorter than that.
RELAXATIONS_BY_VALUES = 200
LEAST_WORK_PER_SUPPORT = 10.0

# ---- Capped searches, which raise the bound early at the price of repeated work ----

# A search that ends within this much work needs no bound on the way.
CAPPED_AFTER = 3e8
# Their share of the work, and after PROJECT_AFTER of the projected work. Sooner gives a better bound at a
# short time limit, and slows the proofs whose length is overestimated.
CAPPED_SHARE = 0.025
PROJECT_AFTER = 3e9
# Past HOPELESS_SEARCH of projected work the proof will not end and only the bound matters. They may then take
# this many times as much as the search by supports.
MOST_CAPPED_SHARE = 3.0
HOPELESS_SEARCH = 1e14
# A search whose best card has more lines than this is as hopeless. Nor is that card polished by swaps, each
# of which would fit all its lines many times.
DENSE_LINES = 24
# One that outgrows the one before by this much is given up for a lower cap.
MOST_CAPPED_GROWTH = 10.0
# Less work than this says nothing about growth.
LEAST_CAPPED_WORK = 1e7
# A cap rises by at most this share of the gap.
MOST_CAP_RISE = 1 / 4

# ---- Beam searches, which take time from the proof, but shorten it if they find a better model ----

BEAM_GROWTH = 3
WIDEST_BEAM = 486
# The next beam waits for this many times the work of the last, or for less if that found a better model.
BEAM_WAIT = 60.0
BEAM_WAIT_AFTER_GAIN = 15.0


def relaxation_work(rows: int, columns: int) -> float:
    """The work of one relaxation on all features: by Hessians, or if that is less by conjugate gradients."""
    return (rows + 100) * min(0.1 * (columns + 8) ** 2, 40.0 * columns)
