# The engine's parts. Each of portable.pyx, avx2.pyx and avx512.pyx compiles all of them as one unit, so that
# small functions inline. A part uses only what is included above it, which tests/test_structure.py checks.

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ceil, exp, fabs, floor, isinf, log, log1p, rint, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

import numpy

from lcpa_ext.records import Step, StepKind, Stopped, Task

# Vectors, memory, the meter, and the records of a problem and of a node.
include "base/vectors.pxi"
include "base/memory.pxi"
include "base/meter.pxi"
include "base/workspace.pxi"
include "base/problem.pxi"
include "base/nodes.pxi"
include "base/orders.pxi"
include "base/choices.pxi"
include "base/tasks.pxi"

# The rows, in each form that they take, and their loss.
include "data/sparse.pxi"
include "data/bundles.pxi"
include "data/columns.pxi"
include "data/sums.pxi"
include "data/bundling.pxi"
include "data/bundle_products.pxi"
include "data/products.pxi"
include "data/offsets.pxi"
include "data/merge.pxi"
include "data/loss.pxi"
include "data/scores.pxi"
include "data/cells.pxi"
include "data/word_weights.pxi"
include "data/bit_table.pxi"
include "data/table.pxi"

# Newton's method. It proposes points and risks, and proves nothing.
include "relax/envelopes.pxi"
include "relax/expansion.pxi"
include "relax/hessian.pxi"
include "relax/cholesky.pxi"
include "relax/quadratic.pxi"
include "relax/newton.pxi"
include "relax/chosen.pxi"
include "relax/budget.pxi"
include "relax/duals.pxi"
include "relax/conjugate.pxi"

# Every bound, and every decision to drop a node, a support or a value.
include "bounds/margins.pxi"
include "bounds/decisions.pxi"
include "bounds/polynomials.pxi"
include "bounds/planes.pxi"
include "bounds/feature_planes.pxi"
include "bounds/penalised_planes.pxi"
include "bounds/reduced_costs.pxi"
include "bounds/cell_entropy.pxi"
include "bounds/cell_fit.pxi"
include "bounds/dual_step.pxi"
include "bounds/point_costs.pxi"
include "bounds/rows.pxi"
include "bounds/real_rows.pxi"
include "bounds/variables.pxi"
include "bounds/propagation.pxi"
include "bounds/step_lengths.pxi"
include "bounds/subset_expansion.pxi"
include "bounds/subset_bound.pxi"
include "bounds/subset_scan.pxi"
include "bounds/forms.pxi"
include "bounds/leverages.pxi"
include "bounds/minorant.pxi"
include "bounds/lattice_points.pxi"
include "bounds/block_costs.pxi"
include "bounds/block_bound.pxi"
include "bounds/models.pxi"

# Advice on what to try next. It reads nodes and never changes one, and any advice gives the same answers.
include "tuning/constants.pxi"
include "tuning/score_test.pxi"
include "tuning/costs.pxi"
include "tuning/ordering.pxi"
include "tuning/variable_order.pxi"
include "tuning/tail_lengths.pxi"
include "tuning/penalties.pxi"
include "tuning/shrinking.pxi"
include "tuning/shrunk_fit.pxi"
include "tuning/quadratic_fit.pxi"
include "tuning/alternatives.pxi"
include "tuning/branching.pxi"
include "tuning/minorants.pxi"
include "tuning/blocks.pxi"

# The tree. It splits nodes into parts that cover them, and asks bounds/ which to drop.
include "search/state.pxi"
include "search/last_fits.pxi"
include "search/relaxation.pxi"
include "search/calibration.pxi"
include "search/level_plane.pxi"
include "search/probing.pxi"
include "search/tails.pxi"
include "search/last_place.pxi"
include "search/shrunk_fit.pxi"
include "search/subsets.pxi"
include "search/choices.pxi"
include "search/minorants.pxi"
include "search/listed_points.pxi"
include "search/block_scan.pxi"
include "search/blocks.pxi"
include "search/budget_relaxation.pxi"
include "search/real_coefficients.pxi"
include "search/values.pxi"
include "search/screening.pxi"
include "search/enumeration.pxi"
include "search/size_budget.pxi"
include "search/supports.pxi"
include "search/variables.pxi"
include "search/signs.pxi"
include "search/sizes.pxi"
include "search/tree.pxi"

# These only find models.
include "heuristics/constants.pxi"
include "heuristics/candidates.pxi"
include "heuristics/cell_sums.pxi"
include "heuristics/rounding.pxi"
include "heuristics/proposals.pxi"
include "heuristics/pairs.pxi"
include "heuristics/supports.pxi"
include "heuristics/offers.pxi"
include "heuristics/dense.pxi"
include "heuristics/beam.pxi"
include "heuristics/strategy.pxi"

# What Python calls.
include "api/scan.pxi"
include "api/searcher.pxi"
include "api/costs.pxi"
include "api/products.pxi"
include "api/planes.pxi"
include "api/heuristics.pxi"
include "api/for_tests.pxi"
