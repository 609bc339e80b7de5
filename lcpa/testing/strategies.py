"""A Hypothesis strategy for small, awkward problems that `brute_force` solves in milliseconds."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import default_names
from lcpa.core.constraints import AtLeast, AtMost, Constraint, Implies, Linear, MaxGroups, RiskRange
from lcpa.core.problem import Problem
from lcpa.testing.enumeration import count_models

try:
    from hypothesis import note
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("lcpa.testing.problems needs Hypothesis: pip install hypothesis") from error

BINARY_COLUMNS = ("binary", "threshold", "rare", "duplicate", "complement", "near_tie", "ones", "zeros")
COLUMNS = (*BINARY_COLUMNS, "integer", "real", "constant", "tiny", "huge")
LABELS = ("logistic", "separable", "rare", "noise")
CONSTRAINTS = (AtMost, AtLeast, Implies, MaxGroups, RiskRange, Linear)


@st.composite
def problems(
    draw: st.DrawFn,
    *,
    scale: float | Literal["fixed", "free", "any"] = "fixed",
    constraints: bool | Sequence[type[Constraint]] | None = None,
    columns: Sequence[str] | None = None,
    labels: Sequence[str] = LABELS,
    max_features: int = 7,
    max_rows: int = 150,
    max_models: int | None = None,
) -> Problem:
    """Draw a `Problem`. Most have an optimum that uses some features; about one in ten is infeasible.

    Parameters
    ----------
    scale : "fixed" draws a number, "free" frees it, "any" does either; or give the number
    constraints : None draws them for some problems, True for all, False for none; or give the classes
    columns : kinds of column, from `COLUMNS`; by default half of the problems are all 0/1
    labels : kinds of label, from `LABELS`
    max_features, max_rows : limits on the shape of X
    max_models : the most coefficient vectors; by default 4,000, or 600 under a free scale
    """
    _check_options(scale, columns, labels)
    if scale == "any":
        scale = "free" if draw(st.booleans()) else "fixed"
    if scale == "fixed":
        scale = _pick(draw, 1.0, 1.0, 1.0, 0.5, 2.0, 0.3, 0.05, 7.0)
    free = scale == "free"
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1), label="data seed"))
    n_rows = min(_pick(draw, 40, 20, 70, 150, 8, 3, max_rows), max_rows)
    n_features = min(_pick(draw, 4, 3, 5, 6, 2, 1, max_features, max_features), max_features)
    kinds = columns or _pick(draw, BINARY_COLUMNS[:2] * 3 + BINARY_COLUMNS, ("integer", "real") * 2 + COLUMNS)
    X = _matrix(rng, n_rows, [_pick(draw, *kinds) for _ in range(n_features)], exact=free)
    y = _labels(rng, X, _pick(draw, *labels, *(kind for kind in labels if kind == "logistic")))
    settings = {
        "scale": scale,
        "sample_weight": _weights(rng, y, _pick(draw, None, None, None, "counts", "real", "extreme")),
        "l0_penalty": _pick(draw, *[1e-6] * 6, 0.3, 0.02, 1e-3, 1e-3, 0.0, 0.0, 0.0),
        "intercept_bounds": _pick(draw, *[(-100, 100)] * 6, (-2, 2), (0, 0), (1, 3), (-6, -2)),
        **_search_space(draw, n_features, max_models or (600 if free else 4000)),
        "constraints": _constraints(draw, X, constraints),
    }
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    note(f"problem = Problem({X.tolist()}, {y.astype(int).tolist()}{arguments})")
    return Problem(X, y, **settings)


def _check_options(scale: Any, columns: Sequence[str] | None, labels: Sequence[str]) -> None:
    if isinstance(scale, str) and scale not in ("fixed", "free", "any"):
        raise ValueError(f"scale must be 'fixed', 'free', 'any' or a number, not {scale!r}")
    for name, given, known in (("columns", columns or (), COLUMNS), ("labels", labels, LABELS)):
        if not set(given) <= set(known):
            raise ValueError(f"{name} must be a list of some of {known}, not {given!r}")


def _pick(draw: st.DrawFn, *values: Any) -> Any:
    """One of `values`. A failing example shrinks towards the first."""
    return values[draw(st.integers(0, len(values) - 1))]


def _matrix(rng: np.random.Generator, n_rows: int, kinds: list[str], exact: bool) -> NDArray[np.float64]:
    """With `exact`, values are binary fractions: a free scale would magnify the rounding of tied scores."""
    latent = rng.normal(size=n_rows)
    X = np.zeros((n_rows, len(kinds)))
    for j, kind in enumerate(kinds):
        coin = rng.random(n_rows) < rng.uniform(0.25, 0.75)
        earlier = X[:, rng.integers(j)] if j else coin.astype(float)
        normal = rng.normal(size=n_rows) + latent / 2
        choices: dict[str, Any] = {
            "binary": coin,
            "threshold": latent > rng.normal(0, 0.7),
            "rare": rng.random(n_rows) < 0.08,
            "duplicate": earlier,
            "complement": 1 - earlier,
            "near_tie": np.where(np.arange(n_rows) == rng.integers(n_rows), 1 - earlier, earlier),
            "ones": 1,
            "zeros": 0,
            "integer": rng.integers(rng.integers(-2, 2), 5, n_rows),
            "real": (np.round(normal * 64) / 64 if exact else normal) * (coin | (rng.random() < 0.6)),
            "constant": rng.choice([-1, 2, 0.5]),
            "tiny": rng.integers(0, 4, n_rows) * (2.0**-10 if exact else 1e-3),
            "huge": rng.integers(-1, 2, n_rows) * 1e4,
        }
        X[:, j] = choices[kind]
    return X


def _labels(rng: np.random.Generator, X: NDArray[np.float64], kind: str) -> NDArray[np.bool_]:
    """Labels from a planted model, with both classes present."""
    spread = X.std(axis=0)
    effects = rng.choice([-1.5, -1.0, 0.0, 0.7, 1.0, 1.5], X.shape[1]) / np.where(
        spread > 1e-9, spread, np.inf
    )
    signal = (X - X.mean(axis=0)) @ effects * (kind != "noise")
    if kind != "separable":
        signal = signal + rng.logistic(size=len(X))
    y = signal > np.quantile(signal, 0.94 if kind == "rare" else rng.uniform(0.3, 0.7))
    if not y.any():
        y = signal > signal.min() if np.ptp(signal) else np.arange(len(X)) == 0
    return y


def _weights(rng: np.random.Generator, y: NDArray[np.bool_], kind: str | None) -> list[float] | None:
    if kind is None:
        return None
    weights = {
        "counts": rng.integers(0, 4, len(y)).astype(float),
        "real": rng.uniform(0.2, 3, len(y)),
        "extreme": 10.0 ** rng.integers(-4, 3, len(y)),  # the light rows decide between near-ties
    }[kind]
    weights[[y.argmax(), y.argmin()]] = 1
    return weights.tolist()


def _search_space(draw: st.DrawFn, n_features: int, max_models: int) -> dict[str, Any]:
    """Bounds and sizes, narrowed until at most `max_models` coefficient vectors are left."""
    shared = _pick(draw, (-2, 2), (-3, 3), (-5, 5), (-1, 1), (0, 4), (-1, 3))
    low, high = (np.full(n_features, end) for end in shared)
    for j in draw(st.lists(st.integers(0, n_features - 1), max_size=2)) if draw(st.booleans()) else ():
        low[j], high[j] = _pick(draw, (0, 3), (-3, 0), (1, 3), (-2, -1), (2, 2), (0, 0), (-5, 5))
    max_size = _pick(draw, 3, 2, 4, None, 3, 2, 5, 1, 0, 3, 4, 5, 2, None)
    size = n_features if max_size is None else min(max_size, n_features)
    while count_models(low, high, size) > max_models:
        widest = int(np.argmax(high - low))
        if high[widest] - low[widest] <= 2:
            max_size = size = size - 1
        elif high[widest] > -low[widest]:
            high[widest] -= 1
        else:
            low[widest] += 1
    min_size = _pick(draw, 0, 0, 0, 0, 0, 1, 2, 3)
    return {
        "coef_bounds": {j: (int(low[j]), int(high[j])) for j in range(n_features)},
        "max_size": max_size,
        "min_size": min_size if max_size is None else min(min_size, max_size),
    }


def _constraints(draw: st.DrawFn, X: NDArray[np.float64], wanted: Any) -> list[Constraint]:
    if wanted is None:
        wanted = _pick(draw, False, False, True)
    if not wanted:
        return []
    classes = CONSTRAINTS if wanted is True else wanted
    return [_constraint(draw, X, _pick(draw, *classes)) for _ in range(_pick(draw, 1, 1, 2, 2, 3))]


def _constraint(draw: st.DrawFn, X: NDArray[np.float64], kind: type[Constraint]) -> Constraint:
    n_features = X.shape[1]
    feature = st.sampled_from(_pick(draw, range(n_features), default_names(n_features)))
    features = st.lists(feature, min_size=min(2, n_features), max_size=4, unique=True)
    groups = st.lists(st.lists(feature, min_size=1, max_size=3, unique=True), min_size=2, max_size=4)
    if kind is AtMost:
        return AtMost(draw(features), _pick(draw, 1, 1, 2, 0))
    if kind is AtLeast:
        return AtLeast(draw(features), _pick(draw, 1, 1, 2))
    if kind is Implies:
        return Implies(draw(feature), draw(st.lists(feature, min_size=1, max_size=2)))
    if kind is MaxGroups:
        return MaxGroups(draw(groups), _pick(draw, 1, 1, 2))
    if kind is RiskRange:
        row = X[draw(st.integers(0, len(X) - 1))]
        example = _pick(draw, {j: float(value) for j, value in enumerate(row) if value}, {draw(feature): 1.0})
        # No range begins where another ends: under a free scale that would leave only the limit of scale 0.
        low, high = _pick(draw, (0.9, 1), (0, 0.1), (0.5, 1), (0, 0.4), (0.25, 0.75), (0.6, 0.65))
        return RiskRange(example, low, high)
    if kind is Linear:
        terms = st.dictionaries(feature, st.sampled_from([1, -1, 2, 0.5, -0.3, 0.1]), min_size=1, max_size=3)
        coef, used = _pick(draw, (True, False), (False, True), (True, True))
        low, high = _pick(draw, (-np.inf, 1), (0, np.inf), (1, np.inf), (-np.inf, -0.3), (0, 0), (-1, 1.5))
        return Linear(draw(terms) if coef else {}, draw(terms) if used else {}, low, high)
    raise ValueError(f"constraints must be classes from lcpa.constraints, not {kind!r}")
