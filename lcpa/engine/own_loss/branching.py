"""Which feature or range to branch on, by the estimated curvature. It only steers."""

import numpy as np

from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.curvature import MOST_COLUMNS, Curvature
from lcpa.engine.own_loss.tangents import Tangent


def by_gain(box: Box, fit: Tangent, curvature: Curvature) -> list[int]:
    """The free features in no choice, by what each would add to `fit`, which is on the box's others."""
    taken, free = box.first_plain, box.features[box.first_plain :]
    slopes = fit.plane.slopes[free]
    if len(box.features) > MOST_COLUMNS:
        return free[np.argsort(-np.abs(slopes) / np.maximum(box.sizes[free], 1e-100), kind="stable")].tolist()
    hessian = curvature.known(box.features, fit.point)
    explained = np.linalg.solve(hessian[:taken, :taken], hessian[:taken, taken:])
    own = np.maximum(hessian.diagonal()[taken:] - (explained * hessian[:taken, taken:]).sum(axis=0), 1e-100)
    slopes = slopes - fit.plane.slopes[box.features[:taken]] @ explained
    steps = np.clip(-slopes / own, box.low[taken:], box.high[taken:])
    return free[np.argsort(steps * (slopes + steps * own / 2), kind="stable")].tolist()


def row_to_split(box: Box, point: Floats, curvature: Curvature) -> int | None:
    """Of the whole ranges that are open, the one that rounding would cost most. Every feature is chosen."""
    (rows,) = (box.whole & (box.low < box.high)).nonzero()
    if not 1 < len(rows) <= MOST_COLUMNS:
        return int(rows[0]) if len(rows) else None
    sizes = np.abs(point[box.features[rows]])
    distances = np.abs(sizes - np.maximum(np.rint(sizes), rows > 0))
    variances = np.linalg.inv(curvature.known(box.features[rows], point)).diagonal()
    return int(rows[((distances + 0.01) ** 2 / np.maximum(variances, 1e-100)).argmax()])
