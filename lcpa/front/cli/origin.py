"""What `lcpa fit` records in a proof, so that `lcpa check` can make the same numeric table."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from lcpa.card.conditions import Rule
from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.inputs import READING_FLAGS, Labels, given
from lcpa.front.prepare import Prepared


class Origin(msgspec.Struct, forbid_unknown_fields=True):
    """The reading and label flags; and, unless the columns were used as they are, the features' conditions.

    card: a model file whose card has every feature. It holds no rows, and only its rules are used.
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
    risks: str | None = None
    follow_up: str | None = None
    offset: str | None = None
    card: dict[str, Any] | None = None

    @classmethod
    def read(cls, recorded: Any) -> Origin:
        """`recorded` is None in a proof from Python."""
        return msgspec.convert({} if recorded is None else recorded, cls)

    def rules(self, names: Sequence[str]) -> list[Rule] | None:
        """The condition of each of the proof's features; None if they are plain columns."""
        rules = None if self.card is None else Scorecard.from_dict(self.card).rules
        if rules is None:
            return None
        # Each feature is named by its own condition, so the statement cannot call it something else.
        if [rule and rule.name for rule in rules] != list(names):
            raise ValueError("its conditions are not those that the statement names")
        return list(rules)

    def flags(self) -> dict[str, Any]:
        """All but the conditions."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if name != "card"}


def origin_of(args: Namespace, labels: Labels, prepared: Prepared) -> dict[str, Any]:
    """The `Origin` of a fit, ready for JSON."""
    columns = ("weight", "risks", "follow_up", "offset")
    origin = Origin(**given(args, (*READING_FLAGS, "drop_unlabelled", *columns)))
    origin.target, origin.positive = labels.name, list(labels.event)
    if prepared.rules is not None:
        origin.card = card_of(prepared.rules).to_dict()
    return msgspec.structs.asdict(origin)


def card_of(rules: Sequence[Rule]) -> Scorecard:
    """A card that uses every one of these features."""
    return Scorecard(np.ones(len(rules), dtype=np.int64), 0, 1.0, rules=rules)
