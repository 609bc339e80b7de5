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

cdef double TUNE[40]
import os
for _k, _v in enumerate([0.8, 0.2, 0.3, 2.5, 0.2, 0.3, 0, 0.04, 0.5, 1.05, 1, 0, 10, 2, 0.3, 1.5, 2, 1, 0.4, 12, 1, 3, 4, 1, 10, 2.5, 1, 1, 1, 1, 1.1, 0.4, 0.3, 2, 1.5, 1, 8]):
    TUNE[_k] = _v
for _item in os.environ.get("TUNE", "").split():
    TUNE[int(_item.split("=")[0])] = float(_item.split("=")[1])

cdef double CNT[40]  # DEBUG
from libc.stdio cimport printf  # DEBUG
def counters():  # DEBUG
    out = {k: CNT[k] for k in range(40) if CNT[k]}  # DEBUG
    memset(CNT, 0, sizeof(CNT))  # DEBUG
    return out  # DEBUG
include "vectors.pxi"
include "state.pxi"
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
include "pairs.pxi"
include "steps.pxi"
include "supports.pxi"
include "tree.pxi"
include "probing.pxi"
include "rounding.pxi"
include "beam.pxi"
include "table.pxi"
include "searcher.pxi"
