"""What a reader would understand from a check's printed words, and whether enumeration agrees.

Nothing of lcpa is used here. A line that is not understood is an error, so new wording must be taught here.
"""

import ast
import math
import operator
import re
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, product

import numpy as np

WORD = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|not missing|[\w.+-]+)"""
NUMBER = r"-?[\d.]+(?:e[-+]\d+)?"
TERMS = rf"points from ({NUMBER}) to ({NUMBER}) and a penalty of ({NUMBER})"
LIST = rf"\[((?:{WORD}|[^\]])*)\]"
SPAN = rf"(?:at least ({NUMBER}))?(?: and )?(?:at most ({NUMBER}))?(?:anything)?"
GIVEN, REFERENCE = "the given risks", "the stated reference"
OFFSET = None  # the key of the offset among the columns
WINDOW = 2  # only this many points, either way, are enumerated


@dataclass
class Problem:
    """A constraint is (weights on points, magnitudes and uses, weighted sets, low, high), by feature name."""

    scale: float = 0
    size: tuple = (0, 0)
    intercept: tuple = (-math.inf, math.inf)
    features: dict = field(default_factory=dict)  # name: (low, high, penalty)
    costs: dict = field(default_factory=dict)  # (name, points): beyond the penalty
    has_offset: bool = False
    constraints: list = field(default_factory=list)
    risk_ranges: list = field(default_factory=list)  # (case, low, high)
    target: str | None = None  # GIVEN or REFERENCE; None for the labels
    reference: tuple = ()  # (intercept, coefficients)
    link: str = "logit"  # the reference's


@dataclass
class Claim:
    problem: Problem = field(default_factory=Problem)
    bound: float = math.inf
    objective: float | None = None
    optimal: bool = False
    scale: float | None = None
    intercept: float | None = None
    points: dict = field(default_factory=dict)
    bands: list = field(default_factory=list)  # (column, label, points), in place of `points`
    table: tuple = ()
    on_labels: dict = field(default_factory=dict)  # losses, by whose they are said to be
    reading: list = field(default_factory=list)  # the lines on how a raw table was read


def unquote(word):
    return ast.literal_eval(word) if word[0] in "'\"" else word


def words_in(text):
    return [unquote(word) for word in re.findall(WORD, text)]


def names_in(text):
    item = rf"({WORD})(?:( ?(?:>=|<=|!=|[=<>]) ?| is )(\{{(?:{WORD}|, )+\}}|{WORD}))?(?:, |$)"
    assert re.fullmatch(f"(?:{item})*", text), text
    return [
        unquote(column) + comparison + value
        for column, comparison, values in re.findall(item, text)
        for value in (words_in(values) if comparison else [""])
    ]


def ends(low, high):
    return float(low or "-inf"), float(high or "inf")


def read_sum(text, variables):
    on_points, on_magnitudes, on_uses, on_sets = {}, {}, {}, []
    kinds = "the total points of|the number used of|the number of sets used of|the number of variables used"
    kinds += "|the total magnitude of the points of"
    term = rf"(?:({NUMBER}) x )?({kinds})((?: {LIST})*)(?: \+ |$)"
    assert text == "0" or re.fullmatch(f"(?:{term})*", text), text
    for factor, kind, lists, _ in re.findall(term, text):
        weight, sets = float(factor or 1), [names_in(each) for each in re.findall(LIST, lists)]
        if "total points" in kind:
            on_points |= dict.fromkeys(sets[0], weight)
        elif "magnitude" in kind:
            on_magnitudes |= dict.fromkeys(sets[0], weight)
        elif "number used" in kind:
            on_uses |= dict.fromkeys(sets[0], weight)
        else:
            on_sets += [(weight, each) for each in (sets if "sets" in kind else variables)]
    return on_points, on_magnitudes, on_uses, on_sets


def read_problem(text):
    problem, variables, usual = Problem(), [], None
    _, objective, *lines = text.splitlines()
    if objective.startswith("Offset: the table's, "):
        problem.has_offset, objective = True, lines.pop(0)
    loss = f"logistic loss|cross-entropy with ({GIVEN}|{REFERENCE})"
    problem.target = re.fullmatch(f"Objective: the weighted mean (?:{loss}), plus a penalty .*", objective)[1]
    for line in lines:
        if problem.reference:
            names, _, values = line[2:].rpartition(": ")
            problem.reference[1].update(zip(names_in(names), map(float, values.split(", ")), strict=True))
        elif found := re.match("Reference: a row's risk is (.*?), where t is ", line):
            problem.link = {"1 / (1 + exp(-t))": "logit", "1 - exp(-exp(t))": "cloglog"}[found[1]]
            ending = " plus its offset" * problem.has_offset
            ending += r"(?: plus these features times their coefficients)?\."
            problem.reference = (float(re.search(rf"t is ({NUMBER}){ending}$", line)[1]), {})
        elif found := re.fullmatch(r"Size: (\d+) to (\d+) features\.", line):
            problem.size = (int(found[1]), int(found[2]))
        elif found := re.fullmatch(
            rf"Scale: ({NUMBER}) log-odds a point, with any whole intercept (.*)", line
        ):
            problem.scale = float(found[1])
            if found[2] != "up to 2^53 in size.":
                problem.intercept = ends(*re.fullmatch(r"from (\S+) to (\S+)\.", found[2]).groups())
        elif line.startswith(
            ("Scale: free", "  Only models in", "  A feature's largest", "  For that limit")
        ):
            pass  # the enumeration tries moderate scales only
        elif found := re.fullmatch(rf"Features, by variable\. .* each has {TERMS}\.", line):
            usual = found.groups()
        elif found := re.fullmatch(rf"Points, beyond the penalty, of {LIST}: (.*)\.", line):
            for name, each in product(names_in(found[1]), found[2].split(", ")):
                points, cost = re.fullmatch(rf"(-?\d+) (?:is barred|costs ({NUMBER}))", each).groups()
                problem.costs[name, int(points)] = float(cost or "inf")
        elif found := re.fullmatch(rf"Constraint, that this is {SPAN}: (.*)\.", line):
            problem.constraints.append((*read_sum(found[3], variables), *ends(found[1], found[2])))
        elif found := re.fullmatch(
            rf"Risk range, .*? this is {SPAN}: scale x \(intercept(?: \+ )?(.*)\)\.", line
        ):
            problem.risk_ranges.append((read_sum(found[3], [])[0], *ends(found[1], found[2])))
        elif line.startswith("  One variable each: "):
            for name in names_in(line.removeprefix("  One variable each: ")):
                problem.features[name] = tuple(map(float, usual))
                variables.append([name])
        else:
            assert line.startswith("  ") and usual, line
            variables.append([])
            for names, *own in re.findall(rf"((?:{WORD}|[^;(])+?)(?: \({TERMS}\))?(?:; |$)", line[2:]):
                problem.features |= dict.fromkeys(
                    names_in(names), tuple(map(float, own if own[0] else usual))
                )
                variables[-1] += names_in(names)
    return problem


def read_claim(text):
    claim = Claim()
    verdict, _, rest = text.partition("\n\n")
    card, _, rest = rest.partition("Table: ")
    statement, _, reading = rest.partition("\n\n")
    claim.problem, claim.reading = read_problem(statement), reading.splitlines()
    sizes = re.match(rf"(\S+) rows, (\S+) events, and a total weight of ({NUMBER})\.\n", statement)
    claim.table = tuple(float(size.replace(",", "")) for size in sizes.groups())

    if verdict != "Verified: no model of the problem below is feasible.":
        target = claim.problem.target
        best = f"closest to {target}" if target else "optimal"
        claim.optimal = verdict.startswith(f"Verified: the card is {best}, ")
        assert claim.optimal or (verdict.startswith(f"Not proved {best}: ") and "Verified" not in verdict)
        if target:
            assert "does not prove a card best on the labels" in verdict
            figures = re.search(r"^Mean loss on the labels: (.*)\.$", verdict, re.MULTILINE)[1].split(", ")
            claim.on_labels = {whose: float(loss) for loss, whose in (f.split(" for ") for f in figures)}
        claim.bound = float(re.search(rf"has an objective under ({NUMBER})\.", verdict)[1])
    if card:
        claim.objective = float(re.search(rf"The card's is ({NUMBER})\.", verdict)[1])
        scale, sign, size = re.search(r"log-odds = (\S+) x \(score ([-+]) ([^)]+)\)", card).groups()
        assert (") + offset" in card) == claim.problem.has_offset
        claim.scale, claim.intercept = float(scale), float(sign + size)
        rows = re.search(r"Points\n[- ]+\n(.*?)\n\n", card, re.DOTALL)
        for row in rows[1].splitlines() if rows else ():
            column, label, points = re.fullmatch(r"  (\S*) +(.+?) +([-+]?\d+)", row).groups()
            claim.bands.append((column or claim.bands[-1][0], label, int(points)))
        for points, name in re.findall(r"^ +([-+]\d+)  (.*)", card * card.startswith("Card: "), re.MULTILINE):
            claim.points[names_in(name)[0]] = int(points)
    return claim


def stated_problem(stated):
    """The problem in a file, whatever its numbers are: what a forger knows."""
    names, d = stated["features"], len(stated["features"])
    sets = [[name for name, member in zip(names, group, strict=True) if member] for group in stated["groups"]]
    problem = Problem(float(stated["scale"]), tuple(stated["size"]), ends(*map(str, stated["intercept"])))
    for name, (low, high), penalty in zip(names, stated["points"], stated["penalty"], strict=True):
        problem.features[name] = (float(low), float(high), float(penalty))
    for table in stated.get("costs") or []:
        for j, (i, cost) in product(table["features"], enumerate(table["costs"])):
            problem.costs[names[int(j)], stated["points"][int(j)][0] + i] = float(cost)
    problem.has_offset = bool(stated.get("offset"))
    magnitudes = stated.get("magnitudes") or [[0] * d] * len(stated["rows"])
    for row, own, limits in zip(stated["rows"], magnitudes, stated["row_limits"], strict=True):
        by_name = [dict(zip(names, part, strict=True)) for part in (row[:d], own, row[d : 2 * d])]
        on_sets = list(zip(row[2 * d :], sets, strict=True))
        problem.constraints.append((*by_name, on_sets, *map(float, limits)))
    for case, limits in zip(stated["examples"], stated["example_limits"], strict=True):
        problem.risk_ranges.append((dict(zip(names, case, strict=True)), *map(float, limits)))
    risks = stated.get("risks")
    if isinstance(risks, dict):
        problem.target, problem.link = REFERENCE, risks["link"]
        problem.reference = (risks["intercept"], dict(zip(names, risks["coef"], strict=True)))
    elif risks:
        problem.target = GIVEN
    return problem


def exact_sum(weights, points):
    return sum(Fraction(weights[name]) * Fraction(points[name]) for name in points if weights.get(name))


def allows(problem, points):
    """`points` has the used features only."""
    for on_points, on_magnitudes, on_uses, on_sets, low, high in problem.constraints:
        total = exact_sum(on_points, points) + exact_sum(on_uses, dict.fromkeys(points, 1))
        total += exact_sum(on_magnitudes, {name: abs(value) for name, value in points.items()})
        total += sum(Fraction(weight) for weight, names in on_sets if points.keys() & set(names))
        if not low <= total <= high:
            return False
    in_range = all(low <= points.get(name, 0) <= high for name, (low, high, _) in problem.features.items())
    return in_range and problem.size[0] <= len(points) <= problem.size[1]


def penalty(problem, points):
    return sum(problem.features[name][2] + problem.costs.get((name, points[name]), 0) for name in points)


def offsets(problem, columns):
    return columns[OFFSET] if problem.has_offset else 0


def mean_loss(log_odds, risks, weights):
    losses = risks * np.logaddexp(0, -log_odds) + (1 - risks) * np.logaddexp(0, log_odds)
    return losses @ weights / weights.sum()


def reference_log_odds(problem, columns):
    intercept, coef = problem.reference
    values = [columns[name] for name in problem.features]
    rows = (dict(zip(problem.features, row, strict=True)) for row in zip(*values, strict=True))
    scores = np.array([float(Fraction(intercept) + exact_sum(coef, row)) for row in rows])
    scores = scores + offsets(problem, columns)
    return scores if problem.link == "logit" else np.log(np.expm1(np.exp(scores)))


def targets(problem, columns, events, given):
    """What the problem's loss compares a card's risks with."""
    if problem.target == REFERENCE:
        return np.exp(-np.logaddexp(0, -reference_log_odds(problem, columns)))
    return given if problem.target == GIVEN else events


def calibrations(problem, scores, offset, targets, weights):
    """Scales and intercepts to try. Under a free scale, the last is the best that ignores the risk ranges."""
    if problem.scale:
        low, high = problem.intercept
        intercepts = np.unique(np.arange(-12.0, 13).clip(np.ceil(low), np.floor(high)))
        return np.full(len(intercepts), problem.scale), intercepts
    design, fit = np.c_[scores, np.ones(len(scores))], np.zeros(2)
    for _ in range(8):
        risks = 1 / (1 + np.exp(-design @ fit - offset))
        hessian = (design.T * (weights * risks * (1 - risks))) @ design + 1e-9 * np.eye(2)
        fit -= np.linalg.solve(hessian, (weights * (risks - targets)) @ design)
    fit[0] = max(fit[0], 1e-9)
    scales, constants = np.array([*product((0.25, 1, 2), (-3, -2, -1, 0, 1)), fit]).T
    return scales, constants / scales


def best_model(problem, columns, risks, weights):
    """(objective, points, intercept, scale) of the best feasible model that is tried."""
    best, offset = (math.inf, None, None, None), offsets(problem, columns)
    values = [value for value in range(-WINDOW, WINDOW + 1) if value]
    for size in range(min(int(problem.size[1]), len(problem.features)) + 1):
        for names, chosen in product(combinations(problem.features, size), product(values, repeat=size)):
            points = dict(zip(names, chosen, strict=True))
            if not allows(problem, points):
                continue
            scores = sum((columns[name] * points[name] for name in names), np.zeros(len(risks)))
            scales, intercepts = calibrations(problem, scores, offset, risks, weights)
            losses = mean_loss(scales[:, None] * (scores + intercepts[:, None]) + offset, risks, weights)
            losses += penalty(problem, points)
            for case, low, high in problem.risk_ranges:
                log_odds = scales * (intercepts + float(exact_sum(case, points)))
                losses[(log_odds < low) | (log_odds > high)] = math.inf
            if losses.min() < best[0]:
                best = (losses.min(), points, intercepts[losses.argmin()], scales[losses.argmin()])
    return best


def assert_true(claim, columns, events, weights, scores=None, given=None):
    """`columns` has each feature's values. `scores` are those of a card that was printed by bands, and
    `given` is the table's column of risks."""
    problem = claim.problem
    risks = targets(problem, columns, events, given)
    assert claim.table == (len(events), events.sum(), weights.sum())
    assert claim.bound <= best_model(problem, columns, risks, weights)[0] + 1e-12
    if claim.on_labels:
        own = reference_log_odds(problem, columns) if problem.reference else np.log(given / (1 - given))
        rate = weights[events].sum() / weights[~events].sum()
        for whose, log_odds in [(problem.target, own), ("the event rate alone", np.log(rate))]:
            assert math.isclose(claim.on_labels[whose], mean_loss(log_odds, events, weights), rel_tol=6e-5)
    if claim.objective is None:
        return
    assert not claim.optimal or claim.objective <= claim.bound + 1.02e-8
    if problem.scale:
        assert claim.scale == problem.scale and claim.intercept % 1 == 0
        assert problem.intercept[0] <= claim.intercept <= problem.intercept[1]
    scale, intercept, points = Fraction(claim.scale), Fraction(claim.intercept), claim.points
    if scores is None:
        assert allows(problem, points)
        for case, low, high in problem.risk_ranges:
            assert low - 1e-12 <= scale * (intercept + exact_sum(case, points)) <= high + 1e-12
        scores = [exact_sum({name: columns[name][i] for name in points}, points) for i in range(len(events))]
        least_penalty = most_penalty = penalty(problem, points)
    else:
        least_penalty, most_penalty = (
            0,
            problem.size[1] * max(terms[2] for terms in problem.features.values()),
        )
    log_odds = np.array([float(scale * (intercept + score)) for score in scores]) + offsets(problem, columns)
    if problem.target:
        assert math.isclose(claim.on_labels["the card"], mean_loss(log_odds, events, weights), rel_tol=6e-5)
    loss = mean_loss(log_odds, risks, weights)
    rounding = (1e-13 if problem.reference else 1e-14) * claim.objective  # its risks are enclosed
    assert loss + least_penalty - rounding <= claim.objective <= loss + most_penalty + 1e-10 + rounding


class RawTable:
    """Rows of text, as the printed words say that they were read."""

    def __init__(self, claim, rows):
        self.kinds, self.blanks, self.orders, self.spellings, self.units = {}, {}, {}, {}, {}
        self.codes = {}
        weight = risk = None
        for line in claim.reading:
            if found := re.fullmatch(rf"The event is that ({WORD}) is (?:one of )?(.*)\.", line):
                label, event = unquote(found[1]), words_in(found[2])
            elif found := re.fullmatch(r"The rows are weighted by (.*)\.", line):
                weight = unquote(found[1])
            elif found := re.fullmatch(r"The given risks are the column (.*)\.", line):
                risk = unquote(found[1])
            elif found := re.fullmatch(r"Read as (categories|yes or no): (.*)\.", line):
                self.kinds |= dict.fromkeys(words_in(found[2]), found[1])
            elif found := re.fullmatch(rf"  ({WORD}): (.*)\.", line):
                for fact in re.findall(rf"((?:{WORD}|[^;])+)(?:; |$)", found[2]):
                    self.learn(unquote(found[1]), fact)
            else:
                assert re.match(
                    "The table was read with|.* columns were read as numbers|A blank meets|Note: ", line
                )
        self.rows = [row for row in rows if row[label] not in ("", "?")]
        self.events = np.array([row[label] in event for row in self.rows])
        self.weights = np.array([float(row[weight]) if weight else 1 for row in self.rows])
        self.risks = risk and np.array([float(row[risk]) for row in self.rows])

    def learn(self, column, fact):
        if fact.startswith("read as a blank: "):
            self.blanks[column] = words_in(fact.partition(": ")[2])
        elif fact.startswith("special codes, which meet no threshold: "):
            self.codes[column] = list(map(float, words_in(fact.partition(": ")[2])))
        elif fact.startswith("the order is "):
            self.orders[column] = words_in(fact.removeprefix("the order is "))
        elif found := re.fullmatch(rf"({WORD}) is read as ({WORD})", fact):
            self.spellings[column, unquote(found[1])] = unquote(found[2])
        elif found := re.fullmatch(rf"the unit ({WORD}) after a number is left off", fact):
            self.units[column] = unquote(found[1])
        else:
            assert fact.startswith(("a limit such as", "in no row: ", "outside that order")), fact

    def cell(self, row, column):
        """A category, a number, or None for a blank."""
        text = row[column]
        if text in ("", *self.blanks.get(column, ())):
            return None
        text = self.spellings.get((column, text), text)
        if column in self.kinds:
            return text
        return float(text.removesuffix(self.units.get(column, "")).removeprefix(">")) + 1e-9 * (
            text[0] == ">"
        )

    def meets(self, row, name):
        column, test, value = name.split(" ", 2)
        cell = self.cell(row, column)
        if test == "is":
            return (cell is None) == (value == "missing")
        if cell is None:
            return False
        compare = {">=": "ge", ">": "gt", "<=": "le", "<": "lt", "=": "eq", "!=": "ne"}[test]
        if cell in self.codes.get(column, ()) and test not in ("=", "!="):
            return False
        if column not in self.kinds:
            return getattr(operator, compare)(cell, float(value))
        if test in ("=", "!="):
            return getattr(operator, compare)(cell, value)
        order = self.orders[column]
        return cell in order and getattr(operator, compare)(order.index(cell), order.index(value))

    def in_band(self, row, column, label):
        cell, named = self.cell(row, column), re.split(", | or ", label)
        if cell is None or "blank" in named:
            return cell is None and "blank" in named
        if column in self.kinds:
            first, _, last = label.partition(" to ")
            order = self.orders.get(column, [])
            return cell in (order[order.index(first) : order.index(last) + 1] if last else named)
        if label.startswith("code ") or cell in self.codes.get(column, ()):
            return label.startswith("code ") and cell == float(label.removeprefix("code "))
        forms = {
            "any value": [],
            "under N": ["<"],
            "over N": [">"],
            "exactly N": ["="],
            "N or more": [">="],
            "N or less": ["<="],
            "N to under N": [">=", "<"],
        }
        tests = zip(forms[re.sub(NUMBER, "N", label)], re.findall(NUMBER, label), strict=True)
        return all(self.meets(row, f"{column} {test} {value}") for test, value in tests)

    def scores(self, bands):
        columns = {column for column, _, _ in bands}
        met = [
            [points for column, label, points in bands if self.in_band(row, column, label)]
            for row in self.rows
        ]
        assert all(len(own) == len(columns) for own in met)
        return [sum(own) for own in met]

    def columns(self, names):
        return {name: np.array([self.meets(row, name) for row in self.rows], float) for name in names}
