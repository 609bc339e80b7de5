"""Seeded synthetic tables. Run as a script, it writes one as CSV with the label first."""

import argparse
from pathlib import Path
from typing import Any

import common
import numpy as np

KINDS = ("binary", "threshold", "integer", "real")
_THRESHOLDS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])
_BLOCK_CELLS = 250_000  # small blocks keep the generator out of peak-memory figures


def generate(
    n_rows: int,
    n_features: int,
    kind: str = "binary",
    correlation: float = 0.3,
    informative: int = 10,
    seed: int = 0,
) -> common.Table:
    """Columns made from normal variables with equal pairwise `correlation`, and labels from a logistic model.

    "binary" cuts each variable once, "threshold" gives five nested cuts of each, "integer" rounds it into
    0..3 and "real" keeps it. All but "real" are uint8. `informative` columns have an effect, of either sign,
    from 0.25 to 1 log-odds per standard deviation.
    """
    if kind not in KINDS or not 0 <= correlation < 1:
        raise ValueError(f"kind must be one of {KINDS}, and correlation at least 0 and below 1")
    rng = np.random.default_rng(seed)
    cuts = rng.uniform(-0.8, 0.8, n_features)
    active = rng.permutation(n_features)[:informative]
    effects = np.linspace(1, 0.25, len(active)) * rng.choice([-1, 1], len(active))

    def draw(count: int) -> Any:
        width = -(-n_features // len(_THRESHOLDS)) if kind == "threshold" else n_features
        own, shared = (rng.standard_normal((count, columns), np.float32) for columns in (width, 1))
        latent = (1 - correlation) ** 0.5 * own + correlation**0.5 * shared
        if kind == "threshold":
            return (latent[:, :, None] > _THRESHOLDS).reshape(count, -1)[:, :n_features]
        if kind == "integer":
            return np.clip(np.round(latent - cuts + 1.5), 0, 3)
        return latent > cuts if kind == "binary" else latent

    pilot = draw(500)[:, active]
    centre, slopes = pilot.mean(axis=0), effects / pilot.std(axis=0)
    X, y = np.empty((n_rows, n_features), float if kind == "real" else np.uint8), np.empty(n_rows, bool)
    step = 1 + _BLOCK_CELLS // n_features
    for start in range(0, n_rows, step):
        block = X[start : start + step] = draw(min(step, n_rows - start))
        y[start : start + step] = (block[:, active] - centre) @ slopes + rng.logistic(size=len(block)) > 0.5
    return common.Table(X, y, [f"x{j}" for j in range(n_features)])


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("output", type=Path, help="a .csv or .csv.gz file")
    options.add_argument("--rows", type=int, default=10_000)
    options.add_argument("--features", type=int, default=30)
    options.add_argument("--kind", choices=KINDS, default="binary")
    options.add_argument("--correlation", type=float, default=0.3)
    options.add_argument("--informative", type=int, default=10)
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    generate(args.rows, args.features, args.kind, args.correlation, args.informative, args.seed).save(
        args.output
    )


if __name__ == "__main__":
    main()
