"""The report, in headless Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import roc_auc_score

import lcpa
from lcpa.card.layout import percent
from lcpa.constraints import AtLeast, Implies
from lcpa.front.prepare import prepare
from lcpa.front.report.limits_text import limits_text
from lcpa.front.report.proof_text import proof_text


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not on PATH; .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, tmp_path):
    """Write a report and open it offline. Any error, dialog or request for another file fails the test."""
    page, faults, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def report(*arguments, **keywords):
        lcpa.write_report(path, *arguments, **keywords)
        page.goto(path.as_uri())
        return page

    yield report
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def result(cases):
    wanted = ["age >= 40", "age >= 60", "age is missing", "pain = sharp", "pain = dull"]
    prepared = prepare(*cases, binarize=True, max_size=6, constraints=[AtLeast(wanted, 5)])
    return prepared.solve(pool_size=3)


@pytest.fixture(scope="module")
def numeric():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=400), "visits": rng.integers(1, 11, 400)})
    y = 2 * X.dose - X.visits + 5 + rng.logistic(size=400) > 0
    return lcpa.solve(lcpa.Problem(X, y, scale="free")), X, y


@pytest.mark.parametrize("credit", [False, True])
def test_the_calculator_gives_the_cards_risk(report, result, cases, credit):
    card = result.model.to_credit_scale() if credit else result.model
    page = report(card if credit else result, *cases)
    for age, band, pain in [(20, 0, "none"), (89, -2, "dull"), (None, -1, "sharp")]:
        row = {"age": age, "pain": pain, "smoker": "yes"}
        page.get_by_role("button", name="Clear").click()
        for column in card.bands():
            expect(page.locator("#risk")).to_have_text("")
            choices = page.get_by_role("group", name=column).get_by_role(
                "radio", name=None if column == "age" else row[column]
            )
            choices.all()[band if column == "age" else 0].check()
        expect(page.locator("#score")).to_have_text(f"{card.scores(row)[0]:.0f}")
        risk = percent(card.predict_proba(row)[0, 1])
        expect(page.locator("#risk")).to_have_text(risk)
        expect(page.locator(".current span")).to_have_text(risk)


def test_a_band_is_a_choice_of_one(report, result, cases):
    page = report(result, *cases)
    for choice in page.get_by_role("radio").all():
        choice.check()
    assert page.locator(":checked").count() == len(result.model.columns)


def test_values_that_are_not_binary(report, numeric):
    page, card = report(*numeric), numeric[0].model
    assert "1 to 10 in training" in page.inner_text("#calculator")
    page.get_by_role("textbox", name="visits").fill("3")
    expect(page.locator("#hint")).to_have_text("Answer every variable: 1 to go.")
    for text, dose in [("-2.1", -2.1), ("0,35", 0.35), (" 1e0 ", 1), ("\u22122", -2)]:
        page.get_by_role("textbox", name="dose").fill(text)
        expect(page.locator("#risk")).to_have_text(
            percent(card.predict_proba({"dose": dose, "visits": 3})[0, 1])
        )
        expect(page.locator("#fault")).to_be_hidden()


def test_a_value_out_of_range_or_unreadable_is_named(report, numeric):
    page = report(*numeric)
    page.get_by_role("textbox", name="dose").fill("0")
    visits = page.get_by_role("textbox", name="visits")
    for text in ("0", "-10", "999"):
        visits.fill(text)
        expect(page.locator("#fault")).to_contain_text(
            f"visits: {text} is outside the training range of 1 to 10"
        )
    for text in ("1,500", "3x", "0x10", "1e999"):
        visits.fill(text)
        expect(page.locator("#fault")).to_have_text(f'visits: "{text}" cannot be read as a number.')
        expect(page.locator("#risk")).to_have_text("")
    visits.fill("5")
    visits.hover()
    page.mouse.wheel(0, 120)
    expect(visits).to_have_value("5")


def test_a_score_in_a_merged_line_is_marked(report, numeric):
    page = report(
        lcpa.Scorecard([0, 9], -90, 1.0, ["dose", "visits"], ranges={1: (0, 40, True)}), *numeric[1:]
    )
    page.get_by_role("textbox").fill("30")
    expect(page.locator(".current b")).to_have_text("108 to 360")


def test_what_the_page_holds(report, result, cases):
    X, y = cases
    cv = lcpa.cross_validate(X, y, folds=3, binarize=True, max_size=2)
    resampled = lcpa.bootstrap(X, y, 2, binarize=True, max_size=2)
    comparison = lcpa.compare(lcpa.Scorecard.from_points({"pain = sharp": 1}), result.model, X, y)
    page = report(result, X, y, cv=cv, bootstrap=resampled, comparison=comparison)
    scores = result.model.scores(X)
    assert page.inner_text("#status") == "Proved optimal" and "candidate features" in page.inner_text(
        "#proof"
    )
    figures, references = page.inner_text("#figures table"), (cv.no_model.log_loss, cv.logistic.log_loss)
    assert re.search("No model.*{:.3f}.*Logistic.*{:.3f}".format(*references), figures, re.S)
    assert f"{resampled.corrected.auc:.3f}" in figures and "age" in page.inner_text("#stability")
    assert comparison.cost_line() in page.inner_text("#comparison") and not page.locator("#warning").count()
    assert page.locator("#decisions tbody tr").count() == len(set(scores))
    assert re.search(rf"training rows.*{roc_auc_score(y, scores):.3f}.*held out.*{cv.auc:.3f}", figures, re.S)
    counts = [line.split()[:3] for line in page.locator("#scores tbody tr").all_inner_texts()]
    expected = [[score, (scores == score).sum(), y[scores == score].sum()] for score in np.unique(scores)]
    assert np.array(counts, dtype=int).tolist() == expected
    assert page.locator("figcaption").all_inner_texts() == [
        "Calibration",
        "ROC curve",
        "Decision curve",
        "Bounds over time",
    ]
    assert page.locator("#pool tbody tr").count() == 3


def test_a_gap_and_other_rows_are_called_so(report, result, cases):
    X, y = cases
    stopped = replace(result, status=lcpa.Status.TIME_LIMIT, lower_bound=0.9 * result.objective)
    text = report(stopped, X[:200], y[:200]).inner_text("body")
    assert "Not proved optimal: gap 10.00%" in text and "ran out of time" in text
    assert "Given rows" in text and "Training rows" not in text and "Proved" not in text


@pytest.mark.parametrize(
    ("status", "bound", "badge"),
    [
        ("time_limit", 1 - 1.234e-6, "Not proved optimal: gap 0.0002%"),
        ("time_limit", 0, "Not proved optimal: no bound yet"),
        ("time_limit", 1, "Best card proved, pool not proved"),
        ("pool_limit", 1, "Best card proved, pool not proved"),
        ("heuristic", 0, "No proof was asked for"),
    ],
)
def test_a_gap_never_reads_as_none_or_all(result, status, bound, badge):
    text = proof_text(
        result.model, replace(result, status=lcpa.Status(status), lower_bound=bound * result.objective)
    )
    assert text.badge == badge and not text.proved and not re.search(r"\b(0|100)\.00%", text.claim)


def test_a_saved_card_keeps_its_proof_and_a_changed_one_loses_it(result):
    card = lcpa.Scorecard.from_dict(result.model.to_dict())
    assert proof_text(card, None).proved
    assert proof_text(card.alternatives[-1], None) is proof_text(card.replace(intercept=0), None) is None


def test_every_limit_is_stated_by_variable(cases):
    prepared = prepare(
        *cases,
        binarize=True,
        max_variables=2,
        columns={
            "age": {"cuts": [40, 60], "direction": "increasing", "max_thresholds": 1},
            "pain": {"required": True},
        },
        feature_bounds={"smoker": (0, 0), "pain = sharp": (1, 3)},
        constraints=[Implies("age", "pain")],
    )
    limits = limits_text(prepared.solve().model)
    own = {variable.title: " ".join(variable.limits) for variable in limits.variables}
    assert own["age"].startswith("Points may only rise as it rises.") and "At most 1 " in own["age"]
    assert "Points from 1 to 3 for = sharp." in own["pain"] and "Must be on the card." in own["pain"]
    assert own["smoker"] == "Not allowed on the card."
    assert limits.constraints == ["If age is used, so is at least one of: the features of pain."]
    assert dict(limits.overall)["Variables"] == "at most 2 allowed; 2 used"


def test_a_card_that_does_not_beat_no_model_is_not_headed_as_good(report):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (80, 20)), rng.random(80) < 0.4
    page = report(lcpa.solve(lcpa.Problem(X, y, max_size=3)), X, y, cv=lcpa.cross_validate(X, y, max_size=3))
    assert page.inner_text("header + #warning").startswith("The card does not beat no model")
    assert not page.locator(".optimal").count()


def test_names_stay_text(report, cases):
    names = ["<script>alert(1)</script>", '=1+1 "><img src=x> {{ 7*7 }}', "</style><b id=b>"]
    X, y = cases[0].set_axis(names, axis=1), pd.Series(cases[1], name="</title><script>alert(2)</script>")
    X = X.assign(**{"<i>id": [f"k{k}" for k in range(len(X))]})
    prepared = prepare(X, y, binarize=True, max_size=3, constraints=[AtLeast([name], 1) for name in names])
    page = report(prepared.solve(pool_size=2), X, y, source="<img src=y>")
    assert page.locator("script").count() == 1 and page.locator("img, i, #b").count() == 0
    assert all(name in page.inner_text("#calculator") for name in names) and y.name in page.title()
    assert "<i>id" in page.inner_text("#notices")


def test_a_card_with_no_features(report, cases):
    result = prepare(*cases, binarize=True, max_size=0).solve()
    expect(report(result, *cases).locator("#risk")).to_have_text(percent(result.model.risk(0)))


def test_it_fits_paper_and_a_phone(report, cases):
    name = "systolic_blood_pressure_" * 6 + "\u200c\u0646"
    X, y = cases[0].rename(columns={"age": name}), cases[1]
    keywords = {"binarize": True, "max_size": 3, "sample_weight": np.full(len(y), 1000.0)}
    result, weights = prepare(X, y, **keywords).solve(pool_size=3), keywords["sample_weight"]
    checks = {
        "cv": lcpa.cross_validate(X, y, folds=2, **keywords),
        "bootstrap": lcpa.bootstrap(X, y, 2, **keywords),
    }
    checks["comparison"] = lcpa.compare(*result.pool[:2], X, y)
    page = report(result, X, y, sample_weight=weights, **checks)
    assert name in page.inner_text("#calculator")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4
    for media, width in (("screen", 360), ("screen", 720), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        edges = page.locator("th, td, legend, label").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= width
    assert page.locator(".lookup").is_visible() and not page.locator("button").is_visible()
    assert page.locator("output").all_inner_texts() == ["", ""]


def test_no_card_no_report(result, cases, tmp_path):
    with pytest.raises(ValueError, match="no card"):
        lcpa.write_report(tmp_path / "r.html", replace(result, model=None), *cases)
    assert list(tmp_path.iterdir()) == []
