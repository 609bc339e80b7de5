"""Cards with real coefficients, with an offset, and from a loss of one's own."""

import numpy as np
import pytest
from scipy.special import expit

from lcpa import Scorecard

X = np.array([[1, 0.5, 1], [0, 2.25, 0], [1, -1.0, 0]])
NAMES = ["smoker", "dose", "male"]
OFFSET = np.array([-1.0, 0.5, 2.0])


def saved(card):
    return Scorecard.from_dict(card.to_dict())


def test_only_a_continuous_feature_takes_real_points():
    card = Scorecard([2, 1 / 3, 0], -1, 0.5, NAMES, continuous=[1])
    for each in (card, saved(card)):
        assert each.points == {"smoker": 2, "dose": 1 / 3} and type(each.points["smoker"]) is int
        assert each.continuous == (1,) and each.scores(X) == pytest.approx(X @ [2, 1 / 3, 0])
    with pytest.raises(ValueError, match="whole number"):
        Scorecard([2.5, 1 / 3, 0], -1, 0.5, NAMES, continuous=[1])
    with pytest.raises(ValueError, match="whole number"):
        Scorecard.from_dict(card.to_dict() | {"continuous": []})


def test_the_offset_is_not_scaled_and_cannot_be_left_out():
    plain = Scorecard([2, 1, 0], -1, 0.5, NAMES)
    card = saved(plain.replace(has_offset=True, offset_name="prior"))
    risks = card.predict_proba(X, offset=OFFSET)[:, 1]
    assert risks == pytest.approx(expit(0.5 * (X @ [2, 1, 0] - 1) + OFFSET))
    assert card.risk(3, offset=0.25) == pytest.approx(expit(1.25))
    with pytest.raises(ValueError, match=r"no risks without one.*'prior'"):
        card.predict_proba(X)
    with pytest.raises(ValueError, match="takes none"):
        plain.predict_proba(X, offset=OFFSET)
    for wrong, message in (([0, np.nan, 0], "NaN"), ([0, 1], "length 2"), ("prior", "not a name")):
        with pytest.raises(ValueError, match=message):
            card.predict_proba(X, offset=wrong)


def test_a_card_from_another_loss_gives_scores_only():
    certificate = {"status": "optimal", "objective": -0.5, "lower_bound": -0.5, "gap": 0.0}
    problem = {"max_size": 2, "min_size": 0, "coef_bounds": [-5, 5], "intercept_bounds": None, "scale": 1.0}
    target = {"kind": "loss", "name": "Poisson", "found": True, "rows": 3}
    settings = problem | {"l0_penalty": 1e-6, "constraints": [], "fitted_to": target}
    card = Scorecard([2, 1, 0], -1, scores_only=True, certificate=certificate, settings=settings)
    card = saved(card)
    assert card.intercept == -1 and not card.calibrated and "a loss of their own" in str(card)
    assert card.title == "Score" and card.recalibrate(np.tile(X, (2, 1)), [0, 1, 0, 1, 1, 0]).calibrated
    with pytest.raises(ValueError, match="scores but no risks"):
        card.predict_proba(X)


def test_real_points_are_printed_edited_and_explained():
    card = Scorecard([2, 1 / 3, -0.5], -1, 0.5, NAMES, continuous=[1, 2], ranges={2: (0, 1, True)})
    for text in (str(card), card.to_markdown(), card.to_html()):
        assert "+0.333333 x value" in text and "-0.5 x value" in text
    assert f",0,{1 / 3!r}," in card.to_csv()
    assert sum(card.explain(X).values()) == pytest.approx(card.scores(X))
    assert card.from_zero().predict_proba(X) == pytest.approx(card.predict_proba(X))
    edited = card.with_points({"dose": 0.25, "dose >= 2": 1})
    assert edited.scores(dict(zip(NAMES, X.T, strict=True))) == pytest.approx([1.625, 1.5625, 1.75])
    with pytest.raises(ValueError, match="whole number"):
        card.with_points({"smoker": 0.25})
    with pytest.raises(ValueError, match="no continuous column"):
        card.to_credit_scale()


def test_a_printed_card_shows_no_risk_that_ignores_its_offset():
    card = Scorecard.from_points({"age >= 65": 2}, intercept=-1, has_offset=True, offset_name="prior")
    for text in (str(card), card.to_markdown(), card.to_html()):
        assert "%" not in text and "exp(-(score - 1) - offset)" in text and "(prior)" in text
    with pytest.raises(ValueError, match="offset"):
        card.to_credit_scale()
