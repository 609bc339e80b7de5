"""Rules that a scorecard must obey. Pass them as ``Problem(..., constraints=[...])``.

Features go by name or by index. A feature is *used* when its coefficient is not zero.
"""

from lcpa.core.constraints import (
    AtLeast,
    AtMost,
    Constraint,
    Implies,
    Linear,
    MaxGroups,
    MaxPoints,
    RiskRange,
)
from lcpa.core.point_rules import Accept, OperatingPoint

__all__ = [
    "Accept",
    "AtLeast",
    "AtMost",
    "Constraint",
    "Implies",
    "Linear",
    "MaxGroups",
    "MaxPoints",
    "OperatingPoint",
    "RiskRange",
]
