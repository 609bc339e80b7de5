"""What a line of a card must earn when the card is fitted to a reference's risks.

Smooth risks reward every further line a little, so with no price a card takes all the lines that it may. But
the reference has already shrunk the noise away, and a line's gain on its risks is what it is expected to
gain on new rows. So the price is one for simplicity, and is far below what guards a fit to labels.

A line must earn half a per cent of the reference's gain over no model, or one unit of log likelihood over the
whole table (Akaike's price of a parameter), whichever is less.
"""

from __future__ import annotations

import numpy as np

from lcpa.card.calibration import Floats
from lcpa.core.logistic import entropy, least_constant_loss

SHARE_OF_GAIN = 0.005


def line_price(risks: Floats, shares: Floats, rows: float, offset: Floats | None, found: bool) -> float:
    """The price in units of the mean loss, for a table that tells as much as `rows` rows.

    `shares` are the rows' weights, with a sum of 1. Unless the reference `found` something there is no gain
    to share, and the price is full.
    """
    if not found:
        return 1 / rows
    gain = least_constant_loss(risks, shares, offset) - (shares * entropy(risks)).sum()
    return float(np.clip(SHARE_OF_GAIN * gain, 0, 1 / rows))
