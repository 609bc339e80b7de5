"""A reader who finds one band for each variable on the printed card gets the card's score."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcpa import Problem, Scorecard, solve
from lcpa.card.conditions import Rule, Source

NUMBERS = [-1e9, -2.5, -1, 0, 0.1, 0.7, 1, 3, 50, 1e9]
GRADES = ("a", "b", "c", "d", "e", "odd")
COMPARED = st.sampled_from(["at_least", "below", "above", "at_most", "equals", "differs"])
MATCHED = st.sampled_from(["equals", "differs"])


@st.composite
def columns(draw, name):
    """A column's rules, and every kind of cell that they can score."""
    kind = draw(st.sampled_from(["number", "value", "codes", "ordered", "text", "typed", "boolean"]))
    blanks = kind != "value" and draw(st.booleans())
    if kind in ("number", "value"):
        source = Source(name, blanks=blanks, missing=("-9",) * blanks)
        rules = st.builds(Rule, st.just(source), COMPARED, st.sampled_from(NUMBERS))
        cells = [number + step for number in NUMBERS for step in (-0.05, 0, 0.05)] + [-9] * blanks
    else:
        levels = {"codes": (2.0, 4.0, 7.0), "boolean": ("no", "yes")}.get(kind, GRADES)
        ordered = 5 * (kind == "ordered")
        stored = {"codes": "number", "boolean": "boolean"}.get(kind, "text")
        source = Source(name, stored, levels, blanks, ordered=ordered, others=kind == "typed")
        rules = st.builds(Rule, st.just(source), MATCHED, st.sampled_from(levels))
        if ordered:
            rules |= st.builds(Rule, st.just(source), COMPARED, st.sampled_from(levels[:5]))
        cells = [*levels, *["unlisted"] * source.others]
    if blanks:
        rules |= st.sampled_from([Rule(source, "missing"), Rule(source, "present")])
    chosen = draw(st.lists(rules, min_size=kind != "value", max_size=5, unique_by=lambda rule: rule.name))
    return [*chosen, Rule(source)] if kind == "value" else chosen, cells + [None] * blanks


@st.composite
def cards_and_tables(draw):
    drawn = {name: draw(columns(name)) for name in ("u", "v", "w")[: draw(st.integers(1, 3))]}
    rules = [rule for own, _ in drawn.values() for rule in own]
    coef = draw(st.lists(st.sampled_from([-5, -2, -1, 1, 2, 3]), min_size=len(rules), max_size=len(rules)))
    table = {name: [cells[k % len(cells)] for k in range(33)] for name, (_, cells) in drawn.items()}
    return Scorecard(coef, -1.3, draw(st.sampled_from([0.13, 0.47, 1])), rules=rules), table


def holds(band, cell, bands):
    """By the band's attributes."""
    if cell is None or cell == -9 or band.blank:
        return band.blank and (cell is None or cell == -9)
    if band.categories or band.other:
        return cell in band.categories or (band.other and not any(cell in each.categories for each in bands))
    above = cell > band.low or (band.low_closed and cell == band.low)
    return above and (cell < band.high or (band.high_closed and cell == band.high))


def reads_as(label, cell):
    """By the band's printed words."""
    if cell is None or cell == -9 or label.startswith("blank"):
        return label.startswith("blank") and (cell is None or cell == -9)
    if isinstance(cell, str):
        if " to " in label:
            return cell in GRADES[GRADES.index(label[0]) : GRADES.index(label[-1]) + 1]
        return ("any other" if cell == "unlisted" else cell) in re.split(", | or ", label)
    tests = {
        "any value": lambda: True,
        "under #": lambda a: cell < a,
        "# or less": lambda a: cell <= a,
        "over #": lambda a: cell > a,
        "# or more": lambda a: cell >= a,
        "exactly #": lambda a: cell == a,
        "# to #": lambda a, b: a <= cell <= b,
        "# to under #": lambda a, b: a <= cell < b,
        "over # to #": lambda a, b: a < cell <= b,
        "over # to under #": lambda a, b: a < cell < b,
    }
    test = tests.get(re.sub(r"-?[\d.]+", "#", label), lambda *listed: cell in listed)
    return test(*map(float, re.findall(r"-?[\d.]+", label)))


def check_bands(card, table):
    scores, explained = card.scores(table), card.explain(table)
    for name, bands in card.bands().items():
        for cell, points in zip(table[name], explained[name], strict=True):
            (band,) = (band for band in bands if holds(band, cell, bands))
            assert [each for each in bands if reads_as(each.label, cell)] == [band]
            assert points == pytest.approx(band.points + (band.per_unit and band.per_unit * cell), abs=1e-6)
    assert list(explained) == list(card.bands()) and sum(explained.values()) == pytest.approx(
        scores, abs=1e-5
    )
    assert card.risk(sum(explained.values())) == pytest.approx(card.predict_proba(table)[:, 1], abs=1e-5)


@settings(max_examples=100, deadline=None)
@given(cards_and_tables())
def test_each_cell_is_in_one_band_and_the_bands_add_up(drawn):
    card, table = drawn
    check_bands(card, table)
    if any(band.per_unit for bands in card.bands().values() for band in bands):
        with pytest.raises(ValueError, match="no bands"):
            card.to_credit_scale()
        return
    credit = card.to_credit_scale(600, 50, 20)
    if credit.columns == card.columns:  # conditions that cancel out may get no points
        check_bands(credit, table)
    exact = 600 + 20 * (-card.log_odds(card.scores(table)) - math.log(50)) / math.log(2)
    assert np.abs(credit.scores(table) - exact).max() <= len(table) + 0.5
    assert (credit.scores(table) % 1 == 0).all()


def labels(card):
    return {name: [(band.label, band.points) for band in bands] for name, bands in card.bands().items()}


def test_bands_are_in_order_with_the_blank_last(card):
    assert labels(card) == {
        "age": [("under 50", 0), ("50 to under 70", 1), ("70 or more", 3)],
        "pain": [("none", -1), ("dull", 0), ("sharp", 3)],
        "chol": [("under 240.5", 0), ("240.5 or more", 1), ("blank or 0", -2)],
        "smoker": [("no", 0), ("yes", 1)],
    }


def test_categories_with_equal_points_share_a_band():
    grade, state = Source("grade", "text", GRADES, ordered=5), Source("state", "text", tuple("ABCDEFGHIJKL"))
    rules = [Rule(grade, "at_least", "c"), Rule(state, "equals", "K"), Rule(state, "equals", "C")]
    assert labels(Scorecard([2, 1, 1], 0, rules=rules)) == {
        "grade": [("a or b", 0), ("c to e", 2), ("odd", 0)],
        "state": [("C or K", 1), ("any of the other 10 in training", 0)],
    }


def test_a_card_on_numbers_is_explained_by_its_variables(binary):
    X, y = binary
    card = solve(Problem(X, y, max_size=3, variables={"first": ["x0", "x2"]})).model
    assert labels(card)["x0"] == [("0 (no)", 0), ("1 (yes)", card.coef[0])]
    explained = pd.DataFrame(card.explain(X))
    assert list(explained) == ["first", "x1"]
    assert (explained["first"] == X[:, [0, 2]] @ card.coef[[0, 2]]).all()


def test_a_row_that_cannot_be_scored_is_not_explained(card):
    rows = {"age": [75, 75], "pain": ["sharp", "burning"], "chol": [0, 0], "smoker": ["no", "no"]}
    with pytest.raises(ValueError, match="data row 2"):
        card.explain(rows)
    assert np.isnan(card.explain(rows, "nan")["age"]).tolist() == [False, True]
    assert card.explain(rows, "zero")["pain"].tolist() == [3, 0]
