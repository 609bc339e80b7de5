"""What `lcpa fit` records in a proof, so that `lcpa check` can make the same numeric table."""

from __future__ import annotations

from argparse import Namespace
from typing import Any, Literal

import msgspec
import numpy as np

from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.inputs import READING_FLAGS, Labels, given
from lcpa.front.prepare import Prepared


class Origin(msgspec.Struct):
    """The reading and label flags; and, unless the columns were used as they are, the features' conditions.

    card: a model file whose card has every feature. It holds no rows.
    """

    header: bool | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    target: str | None = None
    positive: list[str | int | float | bool] = []
    drop_unlabelled: bool = False
    weight: str | None = None
    card: dict[str, Any] | None = None

    def flags(self) -> dict[str, Any]:
        """All but the conditions."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if name != "card"}


def origin_of(args: Namespace, labels: Labels, prepared: Prepared) -> dict[str, Any]:
    """The `Origin` of a fit, ready for JSON."""
    origin = Origin(**given(args, (*READING_FLAGS, "drop_unlabelled", "weight")))
    origin.target, origin.positive = labels.name, list(labels.event)
    if prepared.rules is not None:
        names = prepared.problem.feature_names
        origin.card = Scorecard(
            np.ones(len(names), dtype=np.int64), 0, 1.0, names, rules=prepared.rules
        ).to_dict()
    return msgspec.structs.asdict(origin)
