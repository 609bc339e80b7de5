# The engine's parts, from the lowest up. Each of portable.pyx, avx2.pyx and avx512.pyx compiles all of them.

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ceil, exp, fabs, floor, isinf, log, log1p, rint, sqrt
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove, memset
from posix.stdlib cimport posix_memalign
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

import numpy

from lcpa_ext.records import Stopped, Task

include "vectors.pxi"
include "state.pxi"
include "sparse.pxi"
include "columns.pxi"
include "merge.pxi"
include "loss.pxi"
include "hessian.pxi"
include "cholesky.pxi"
include "cuts.pxi"
include "quadratic.pxi"
include "pinning.pxi"
include "newton.pxi"
include "rules.pxi"
include "models.pxi"
include "values.pxi"
include "plan.pxi"
include "cells.pxi"
include "layout.pxi"
include "pairs.pxi"
include "bases.pxi"
include "steps.pxi"
include "screening.pxi"
include "supports.pxi"
include "tree.pxi"
include "probing.pxi"
include "rounding.pxi"
include "descent.pxi"
include "beam.pxi"
include "table.pxi"
include "searcher.pxi"
