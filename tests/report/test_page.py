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
from lcpa.constraints import AtLeast
from lcpa.front.prepare import prepare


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


def ticked(page):
    return set(page.locator("label:has(:checked) .name").all_inner_texts())


def test_the_calculator_gives_the_cards_risk(report, result, cases):
    page, card = report(result, *cases), result.model
    for age, pain in [(30, "none"), (45, "sharp"), (85, "dull"), (None, "sharp")]:
        row = {"age": age, "pain": pain, "smoker": "yes"}
        page.get_by_role("button", name="Clear").click()
        for rule in card.used_rules:
            if lcpa.Scorecard([1], 0, rules=[rule]).scores(row)[0]:
                page.get_by_label(rule.name).check()
        expect(page.locator("#score")).to_have_text(f"{card.scores(row)[0]:.0f}")
        risk = percent(card.predict_proba(row)[0, 1])
        expect(page.locator("#risk")).to_have_text(risk)
        expect(page.locator(".current span")).to_have_text(risk)


def test_the_calculator_allows_only_possible_cases(report, result, cases):
    page = report(result, *cases)
    for name in ("age >= 60", "pain = dull", "pain = sharp"):
        page.get_by_label(name).check()
    assert {"age >= 40", "age >= 60", "pain = sharp"} <= ticked(page) and "pain = dull" not in ticked(page)
    page.get_by_label("age >= 40").uncheck()
    assert "age >= 60" not in ticked(page)
    page.get_by_label("age >= 60").check()
    page.get_by_label("age is missing").check()
    assert ticked(page) == {"age is missing", "pain = sharp"}


def test_values_that_are_not_binary(report):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=400), "visits": rng.poisson(2, 400)})
    y = 2 * X.dose - X.visits + 2 + rng.logistic(size=400) > 0
    result = lcpa.solve(lcpa.Problem(X, y, scale="free"))
    page = report(result, X, y)
    expect(page.locator("#hint")).to_have_text("Enter every value.")
    for dose in (-40, -2.1, 0.35, 3.3, 40):
        page.get_by_label("dose").fill(str(dose))
        page.get_by_label("visits").fill("3")
        risk = result.model.predict_proba({"dose": dose, "visits": 3})[0, 1]
        expect(page.locator("#risk")).to_have_text(percent(risk))
    assert "x value" in page.inner_text("#calculator") and page.locator("#scores tbody tr").count() == 10


def test_what_the_page_holds(report, result, cases):
    X, y = cases
    cv = lcpa.cross_validate(X, y, folds=3, binarize=True, max_size=2)
    page, scores = report(result, X, y, cv=cv), result.model.scores(X)
    assert page.inner_text("#status") == "Proved optimal" and "candidate features" in page.inner_text(
        "#proof"
    )
    figures = page.inner_text("#figures table")
    assert re.search(rf"Training rows.*Held out.*{roc_auc_score(y, scores):.3f}.*{cv.auc:.3f}", figures, re.S)
    counts = [line.split()[:3] for line in page.locator("#scores tbody tr").all_inner_texts()]
    expected = [[score, (scores == score).sum(), y[scores == score].sum()] for score in np.unique(scores)]
    assert np.array(counts, dtype=int).tolist() == expected
    assert page.locator("figcaption").all_inner_texts() == ["Calibration", "ROC curve", "Bounds over time"]
    assert page.locator("#pool tbody tr").count() == 3


def test_a_gap_and_other_rows_are_called_so(report, result, cases):
    X, y = cases
    stopped = replace(result, status=lcpa.Status.TIME_LIMIT, lower_bound=0.9 * result.objective)
    text = report(stopped, X[:200], y[:200]).inner_text("body")
    assert "Not proved optimal: gap 10.00%" in text and "ran out of time" in text
    assert "Given rows" in text and "Training rows" not in text and "Proved" not in text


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


def test_it_fits_paper_and_a_phone(report, result, cases):
    page = report(result, *cases)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 3
    for media, width in (("screen", 360), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".lookup").is_visible() and not page.locator("button").is_visible()


def test_no_card_no_report(result, cases, tmp_path):
    with pytest.raises(ValueError, match="no card"):
        lcpa.write_report(tmp_path / "r.html", replace(result, model=None), *cases)
    assert list(tmp_path.iterdir()) == []
