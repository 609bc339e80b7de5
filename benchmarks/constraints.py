"""Size 5 under one constraint of each kind, each of which rules out the unconstrained optimum. One thread."""

from collections.abc import Iterator
from typing import Any

import common
from common import Row
from scipy.special import expit

import lcpa
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange


def binding(card: lcpa.Scorecard) -> list[Any]:
    """Six constraints that the card breaks. It must have five features."""
    used = sorted(card.support, key=lambda j: -abs(card.coef[j]))
    unused = [j for j in range(len(card.coef)) if j not in used]
    risk = float(expit(card.intercept + card.coef[used[0]]))
    return [
        AtMost(used[1:3], 1),
        AtLeast(unused[:3], 1),
        Implies(used[0], unused[3:6]),
        MaxGroups([[j] for j in used], 3),
        RiskRange({used[0]: 1}, *((0, risk / 2) if risk > 0.3 else (2 * risk, 1))),
        Linear({j: int(card.coef[j]) for j in used[:3]}, high=int((card.coef[used[:3]] ** 2).sum()) - 1),
    ]


def solve(problem: lcpa.Problem, backend: str = "native") -> Any:
    common.warm_up(backend)
    return common.timed(lambda: lcpa.solve(problem, backend=backend, threads=1))


def rows(tables: list[str]) -> Iterator[Row]:
    for name in tables:
        plain = common.load(name).problem()
        free, plain_seconds = solve(plain)
        card, rules = free.model, binding(free.model)
        problem = plain.replace(constraints=rules)
        assert problem.violated(card.coef, card.intercept) == rules
        (ours, seconds), (scip, scip_seconds) = solve(problem), solve(problem, "scip")
        yield {
            "table": name,
            "status": ours.status.value,
            "objective": ours.objective,
            "seconds": seconds,
            "times the unconstrained": seconds / plain_seconds,
            "slowest kind alone, times": max(solve(plain.replace(constraints=rule))[1] for rule in rules)
            / plain_seconds,
            "SCIP agrees": scip.status == ours.status and abs(scip.objective - ours.objective) <= 1e-8,
            "SCIP seconds": scip_seconds,
        }


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--tables", nargs="+", choices=common.TABLES, default=["adult", "bank"])
    args = options.parse_args()
    common.Report(args.json).table("All six kinds of constraint at once", rows(args.tables))


if __name__ == "__main__":
    main()
