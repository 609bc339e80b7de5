"""Break each compiled bound on purpose, and see the checker refuse the false results.

    python tests/proof/break_bounds.py

This compiles a copy of the engine, which takes a minute or two, so it is not among the tests. In the copy,
each function below has a wrapper that spoils its result while LCPA_FAULT holds that fault's number.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "engine"))

from altered_build import compile_copy, copy_sources, wrap_in_place

# The function to wrap, and the statement that spoils it. `value` is what the function returned.
FAULTS = {
    "Plane": ("least_of_plane", "value *= 1.03"),
    "Lattice plane": ("row_height", "value = value * (1.05 if lattice else 1.0)"),
    "Size limit in a plane": ("sum_of_lowest", "value += 0.05 * (most < count)"),
    "Priced constraints": ("add_prices", "plane.height += 0.02 * node.problem.priced.count"),
    "Cell entropy": ("entropy_of", "value = value * float_splat(1.1)"),
    "Dual step": ("sum_heights", "value = value * float_splat(1.05)"),
    "Subset bound": ("subset_bound_error", "value = -0.05"),
    "16-bit Hessian": (
        "dense_products",
        "for _ in range(full * stride): out[_] *= 1 + 3 * (precision == IN_SHORTS)",
    ),
    "Minorant": ("least_curvature", "value = value * 8.0"),
    "Bound by blocks": ("cost_subsets", "for _ in range(MOST_BLOCK + 1): by_size[_] += 0.01"),
    "Listed points": ("enter_place", "lattice.levels[p].untried &= lattice.levels[p].untried - 1"),
    "Choices": ("add_choice", "if size > 1: node.columns[node.chosen - size].high = 0"),
    "Reduced costs": ("drop_by_slopes", "node.count = min(node.count, node.chosen + 2)"),
    "Plane with penalties": ("least_objective", "value *= 1.03"),
    "Costs of points": ("apply_costs", "node.columns[j].surcharge *= 2"),
    "Offsets in a plane": ("shifted_row_height", "value = value * 1.05"),
    "Offsets in a rough plane": ("rough_shifted_heights", "value = value * 1.05"),
    "Mean offsets": ("mean_offset_error", "value = -0.02"),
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


def neighbours(seed):
    """Thresholds that stand in for each other, on enough rows for products in 16 bits."""
    import lcpa

    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(1500, 8))
    X = latent[:, np.arange(40) // 5] > np.arange(40) % 5 * 0.15 - 0.3
    return lcpa.Problem(X, latent @ rng.uniform(0.3, 1, 8) + rng.logistic(size=1500) > 0, max_size=4)


def counts(seed):
    """Columns of small counts, whose products are summed in 16 bits, and points that round little."""
    import lcpa

    rng = np.random.default_rng(seed)
    X = np.clip(np.round(1.5 + rng.normal(size=(1000, 30)) + 0.5 * rng.normal(size=(1000, 1))), 0, 3)
    y = (X - 1.5) @ rng.normal(0, 0.15, 30) + rng.logistic(size=1000) > 0
    return lcpa.Problem(X, y, max_size=4, scale="free")


def smooth_risks(seed):
    """A few variables with several lines each, which are searched by blocks."""
    import lcpa

    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(500, 3))
    X = latent[:, np.arange(18) // 6] > np.arange(18) % 6 * 0.5 - 1.25
    risks = 1 / (1 + np.exp(-latent @ rng.uniform(0.2, 0.6, 3)))
    variables = {f"v{v}": range(6 * v, 6 * v + 6) for v in range(3)}
    return lcpa.Problem(X, rng.random(500) < risks, risks=risks, variables=variables, scale="free")


def separable(seed):
    """So many features that the search keeps within the size budget."""
    import lcpa

    rng = np.random.default_rng(seed)
    X = rng.random((48, 60)) < 0.4
    y = X[:, :5] @ [3, -3, 2, 2, -2] + 0.3 * rng.logistic(size=48) > 0.5
    return lcpa.Problem(X, y, max_size=3, coef_bounds=(-1, 1), scale=3.0)


def ridge(seed):
    """Points that cost much, on labels that nearly separate."""
    return separable(seed).replace(coef_bounds=(-2, 2), scale=1.5, point_penalty=lambda p: 0.01 * p * p)


def offsets(seed):
    """Enough rows that those with nearly equal offsets merge. At the finer scale, no plane is rough."""
    import lcpa

    rng = np.random.default_rng(seed)
    X, offset = rng.random((800, 16)) < 0.4, rng.normal(0, 0.5, 800)
    y = X @ rng.normal(0, 1, 16) + offset + rng.logistic(size=800) > 0
    return lcpa.Problem(X, y, max_size=3, offset=offset, scale=[1, 0.7][seed % 2])


def build(folder):
    copy_sources(folder)
    for number, (name, fault) in enumerate(FAULTS.values(), 1):
        wrap_in_place(folder, name, after=[f"if is_broken({number}):", f"    {fault}"])
    compile_copy(folder, SWITCH)


def try_faults(folder, wanted=5):
    """Return whether every fault gave a false result, and the checker refused every false result."""
    from examples import KINDS

    import lcpa
    from lcpa.engine.native import tuning

    # These problems are so small that the search would end before it probed the root.
    tuning.SHORTEST_JOB = tuning.SHORTEST_JOB_PER_ROW = 1
    tuning.PROBING_AFTER, tuning.PROBING_SHARE = 0, 1e9
    kinds = (*KINDS.values(), neighbours, counts, smooth_risks, separable, ridge, offsets)
    problems = [make(seed) for seed in range(12) for make in kinds]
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
