"""Builds the engine once for each vector width. Nearly all else is in pyproject.toml.

For contributors: LCPA_BUILD="portable avx2" builds only those, and LCPA_CHECKED=1 adds bounds checks and
AddressSanitizer.
"""

import os
import platform
import shutil
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

# No -ffast-math: bounds rely on IEEE results. These flags only say that errno and traps are never read.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing", "-fwrapv"]
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]  # constant arguments then specialise loops
LINK_FLAGS = []
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, *(f"-mavx512{name}" for name in ("f", "dq", "bw", "vl", "vpopcntdq"))]

system = sysconfig.get_platform()
if system.endswith("universal2"):  # no one set of flags suits both of its processors, so build for this one
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")
    system = os.environ["ARCHFLAGS"]
TARGETS = {"portable": []}
if system.endswith(("x86_64", "amd64")):
    TARGETS |= {"avx2": AVX2, "avx512": AVX512}
if os.environ.get("LCPA_BUILD"):
    TARGETS = {name: TARGETS[name] for name in os.environ["LCPA_BUILD"].split()}

if os.name == "nt":
    # On Windows, GCC keeps wide vectors on a stack that it has not aligned for them (its bug 54412). So the
    # assembler is told to write every vector move as an unaligned one.
    FLAGS += ["-DMS_WIN64=", "-Wa,-muse-unaligned-vector-move"]
    LINK_FLAGS += ["-static"]  # so that the extension needs none of MinGW's DLLs

CHECKED = bool(os.environ.get("LCPA_CHECKED"))
if CHECKED:
    FLAGS += ["-O1", "-g", "-fsanitize=address", "-DLCPA_GUARDED=1"]
    LINK_FLAGS += ["-fsanitize=address"]

NEEDS_MINGW = """lcpa cannot be compiled with MSVC, which lacks the vector extensions of GCC and Clang.
Install a wheel, or install MinGW-w64 (GCC 10 or later, with binutils 2.38 or later) and build again:
    winget install BrechtSanders.WinLibs.POSIX.UCRT
Then open a new terminal, and check that `gcc --version` works in it."""


class BuildEngine(build_ext):
    def run(self) -> None:
        if os.name == "nt":
            if "CC" not in os.environ and not shutil.which("gcc"):
                raise PlatformError(NEEDS_MINGW)
            self.compiler = "mingw32"
        super().run()


extensions = [
    Extension(
        f"lcpa_ext.{name}",
        [f"lcpa_ext/{name}.pyx"],
        include_dirs=["lcpa_ext"],
        depends=[path for kind in ("h", "pxi") for path in glob(f"lcpa_ext/**/*.{kind}", recursive=True)],
        extra_compile_args=FLAGS + flags,
        extra_link_args=LINK_FLAGS,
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
    cmdclass={"build_ext": BuildEngine},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
