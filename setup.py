"""Builds the engine once for each vector width. Nearly all else is in pyproject.toml."""

import os
import platform
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# No -ffast-math: bounds rely on IEEE results. These flags only say that errno and traps are never read.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"]
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]  # constant arguments then specialise loops
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, *(f"-mavx512{name}" for name in ("f", "dq", "bw", "vl", "vpopcntdq"))]
TARGETS = {"portable": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    TARGETS |= {"avx2": AVX2, "avx512": AVX512}

CHECKED = bool(os.environ.get("LCPA_CHECKED"))  # bounds checks and AddressSanitizer, for contributors
SANITIZE = ["-O1", "-g", "-fsanitize=address", "-DLCPA_GUARDED=1"] if CHECKED else []

extensions = [
    Extension(
        f"lcpa_ext.{name}",
        [f"lcpa_ext/{name}.pyx"],
        include_dirs=["lcpa_ext"],
        depends=[path for kind in ("h", "pxi") for path in glob(f"lcpa_ext/**/*.{kind}", recursive=True)],
        extra_compile_args=FLAGS + flags + SANITIZE,
        extra_link_args=SANITIZE,
    )
    for name, flags in TARGETS.items()
]
directives = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
}
setup(
    # lcpa/solvers is a link to solvers/, for editors and type checkers. A checkout may lack links.
    packages=sorted({*find_packages(include=["lcpa", "lcpa.*", "lcpa_ext"]), "lcpa.solvers"}),
    ext_modules=cythonize(
        extensions, build_dir="build/checked" if CHECKED else "build", compiler_directives=directives
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
