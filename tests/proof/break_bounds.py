"""Break each compiled bound on purpose, and see the checker refuse the false results.

    python tests/proof/break_bounds.py

This compiles a copy of the engine, which takes a minute or two, so it is not among the tests. In the copy,
each function below has a wrapper that spoils its result while LCPA_FAULT holds that fault's number.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The function to wrap, and the statement that spoils it. `value` is what the function returned.
FAULTS = {
    "Plane": ("least_of_plane", "value *= 1.03"),
    "Lattice plane": ("row_height", "value = value * (1.05 if lattice else 1.0)"),
    "Size limit in a plane": ("sum_of_lowest", "value += 0.05 * (most < count)"),
    "Priced constraints": ("add_prices", "plane.height += 0.02 * node.problem.priced.count"),
    "Cell entropy": ("entropy_of", "value = value * float_splat(1.1)"),
    "Dual step": ("sum_heights", "value = value * float_splat(1.05)"),
    "Subset bound": ("subset_bound_error", "value = -0.05"),
    "Penalty": ("least_penalty", "value *= 2"),
    "Size that the penalty allows": ("affordable_features", "value = min(value, 2.0)"),
    "Probing": ("remove_end", "node.columns[j].low = node.columns[j].high = 0"),
    "Propagation of rows": ("activity_error", "value = -0.6"),
    "Propagation of variables": ("mark_variables", "value.in_use += value.in_use > 0"),
}
SWITCH = """from libc.stdlib cimport atoi, getenv


cdef bint is_broken(int number) noexcept nogil:
    return getenv("LCPA_FAULT") != NULL and atoi(getenv("LCPA_FAULT")) == number


"""


def wrap(source, name, fault, number):
    """Rename the function, and follow it with a wrapper under its own name."""
    pattern = rf"^cdef (?:inline )?(\w+) {name}\((.*?)\)([^():]*nogil):\n.*?(?=^\S|\Z)"
    if not (found := re.search(pattern, source, re.MULTILINE | re.DOTALL)):
        return None
    kind, parameters, clause = found.groups()
    arguments = ", ".join(re.findall(r"(\w+)(?:=\w+)?\s*(?:,|$)", parameters.strip()))
    lines = [
        f"cdef {kind} {name}({parameters}){clause}:",
        f"    {'' if kind == 'void' else f'cdef {kind} value = '}sound_{name}({arguments})",
        f"    if is_broken({number}):",
        f"        {fault}",
        "" if kind == "void" else "    return value",
    ]
    sound = found.group().replace(f" {name}(", f" sound_{name}(", 1)
    return source.replace(found.group(), sound + "\n" + "\n".join(lines) + "\n\n\n")


def build(folder):
    root = Path(__file__).resolve().parents[2]
    for name in ("lcpa", "lcpa_ext", "solvers"):
        shutil.copytree(root / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    (folder / "setup.py").write_text((root / "setup.py").read_text().replace('"-O3"', '"-O1", "-w"'))
    for number, (name, fault) in enumerate(FAULTS.values(), 1):
        for path in (folder / "lcpa_ext" / "bounds").glob("*.pxi"):
            if wrapped := wrap(path.read_text(), name, fault, number):
                path.write_text(wrapped)
                break
        else:
            raise SystemExit(f"lcpa_ext/bounds has no function {name}: bring FAULTS up to date")
    engine = folder / "lcpa_ext" / "engine.pxi"
    engine.write_text(SWITCH + engine.read_text())
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env=os.environ | {"LCPA_BUILD": "portable"}, check=True)


def try_faults(folder, wanted=5):
    """Return whether every fault gave a false result, and the checker refused every false result."""
    from examples import KINDS

    import lcpa
    from lcpa.engine.native import tuning

    # These problems are so small that the search would end before it probed the root.
    tuning.SHORTEST_JOB = tuning.SHORTEST_JOB_PER_ROW = 1
    tuning.PROBING_AFTER, tuning.PROBING_SHARE = 0, 1e9
    problems = [make(seed) for seed in range(12) for make in KINDS.values()]
    optima = [lcpa.solve(problem, threads=1).objective for problem in problems]
    passed = True
    print("| Broken bound | False results | Refused |\n|---|--:|--:|")
    for number, name in enumerate(FAULTS, 1):
        os.environ["LCPA_FAULT"], false, refused = str(number), 0, 0
        for problem, optimum in zip(problems, optima, strict=True):
            result = lcpa.solve(problem, threads=1, heuristics=False, proof=folder / "proof")
            if result.lower_bound > optimum + 1e-7:
                false += 1
                try:
                    lcpa.check_proof(folder / "proof", problem)
                except lcpa.ProofError as error:
                    refused += "time limit" not in str(error)
            if false == wanted:
                break
        print(f"| {name} | {false} | {refused} |", flush=True)
        passed &= 0 < false == refused
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        build(Path(name))
        sys.path.insert(0, name)
        os.environ["LCPA_KERNEL"] = "portable"
        sys.exit(not try_faults(Path(name)))
