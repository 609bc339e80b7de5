"""The compiled engine, in the widest build that this processor runs.

Set LCPA_KERNEL to portable, avx2 or avx512 to choose a narrower one.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from lcpa_ext import portable

_VECTOR_BYTES = {"avx512": 64, "avx2": 32, "portable": 16}
AVAILABLE = tuple(name for name, size in _VECTOR_BYTES.items() if size <= portable.widest_vector())
KERNEL = os.environ.get("LCPA_KERNEL") or AVAILABLE[0]
if KERNEL not in AVAILABLE:
    raise ValueError(f"LCPA_KERNEL is {KERNEL!r}, but this processor runs only {', '.join(AVAILABLE)}")

if TYPE_CHECKING:
    kernels = portable
else:
    kernels = import_module(f"lcpa_ext.{KERNEL}")
