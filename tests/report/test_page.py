"""The report, in headless Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from simulated import CARD, followed, sample
from sklearn.metrics import roc_auc_score

import lcpa
from lcpa.card.layout import percent
from lcpa.constraints import AtLeast, Implies
from lcpa.front.prepare import prepare
from lcpa.front.report.limits_text import limits_text
from lcpa.front.report.proof_text import proof_text
from lcpa.front.report.verdict import verdict

PROVED = "Proved closest to the reference"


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
    assert page.inner_text("#status") == PROVED and "candidate features" in page.inner_text("#proof")
    figures, references = page.inner_text("#figures table"), (cv.no_model.log_loss, cv.logistic.log_loss)
    assert re.search("No model.*{:.3f}.*Additive reference.*{:.3f}".format(*references), figures, re.S)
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
    stopped = stopped.map_cards(lambda card: card.replace(certificate=card.certificate | {"gap": 0.1}))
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
    keywords["weights_are"] = "counts"
    result, weights = prepare(X, y, **keywords).solve(pool_size=3), keywords["sample_weight"]
    checks = {
        "cv": lcpa.cross_validate(X, y, folds=2, **keywords),
        "bootstrap": lcpa.bootstrap(X, y, 2, **keywords),
    }
    checks["comparison"] = lcpa.compare(*result.pool[:2], X, y)
    page = report(result, X, y, sample_weight=weights, **checks)
    assert name in page.inner_text("#calculator")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4
    page = report(result, X, y, sample_weight=weights, by=X.smoker, names=[name, "other"], **checks)
    for media, width in (("screen", 360), ("screen", 720), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        edges = page.locator("th, td, legend, label").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= width
    assert page.locator(".lookup").is_visible() and not page.locator("button").is_visible()
    assert page.locator("output").all_inner_texts() == ["", ""]


def answer(page, **labels):
    for question, label in labels.items():
        page.get_by_role("group", name=question, exact=True).get_by_role("radio", name=label).first.check()


@pytest.mark.parametrize("change", ["typed", "edited", "recalibrated", "edited credit"])
def test_two_cards_are_named_and_only_the_better_is_green(report, result, cases, change):
    best, weak = result.model, {"age >= 40": 0, "age >= 60": 0}
    worse = {
        "typed": lambda: lcpa.Scorecard.from_points({"pain = sharp": 1}),
        "edited": lambda: best.with_points(weak),
        "recalibrated": lambda: best.with_points(weak).recalibrate(*cases),
        "edited credit": lambda: best.to_credit_scale().with_points(weak),
    }[change]()
    for named in ({"<i>worse": worse, "best": best}, {"best": best, "<i>worse": worse}):
        first, second = named.values()
        page = report(first, *cases, comparison=lcpa.compare(first, second, *cases), names=list(named))
        assert page.inner_text("#verdict b") == "On these rows, the better card is best."
        headings = page.locator(".side h3").all_inner_texts()
        assert all(name in text for name, text in zip(named, headings, strict=True))
        assert "best" in page.locator(".side h3", has=page.locator(".good")).inner_text()
        assert page.locator(".optimal").count() == (first is best)


def test_a_proved_card_that_is_not_the_better_one_is_not_green(report, result, cases):
    small = prepare(*cases, binarize=True, max_size=1).solve().model
    for other, said in ((result.model, "the better card is the second"), (small, "cannot tell")):
        page = report(small, *cases, comparison=lcpa.compare(small, other, *cases))
        assert said in page.inner_text("#verdict") and page.inner_text("#status") == PROVED
        assert not page.locator(".optimal").count() and page.locator(".good").count() == (other is not small)


def test_better_ranking_with_worse_risks_is_no_verdict(result, cases):
    small = prepare(*cases, binarize=True, max_size=1).solve().model
    shifted = result.model.for_prevalence(0.02, 0.5)
    said = verdict(lcpa.compare(shifted, small, *cases), ["a", "b"])
    assert said.better is None and re.search("AUC is higher for a.*log loss is lower for b", said.reason)


def test_subgroups_and_rows_left_out(report, result, cases):
    X, y = cases[0].copy(), cases[1]
    X.loc[:4, "pain"], X.loc[5:6, "pain"] = None, "a rare diagnosis"
    page = report(result.model, X, y, by=X.smoker, unseen="skip", notices=["Left out 2 rows with no label."])
    left_out = page.inner_text("#left-out")
    assert "7 rows" in left_out and "pain is blank in 5; pain is new or unreadable in 2" in left_out
    assert "rare diagnosis" not in page.content() and "no label" in page.inner_text("#notices")
    assert page.inner_text("#groups h2").endswith("by smoker")
    for name in ("no", "yes"):
        rows = (X.smoker == name) & (X.index > 6)
        cells = page.locator("#groups tr", has=page.get_by_text(name, exact=True)).inner_text().split()
        auc = roc_auc_score(y[rows], result.model.scores(X[rows]))
        assert cells[1:3] == [str(rows.sum()), str(y[rows].sum())] and cells[5] == f"{auc:.3f}"


@pytest.mark.parametrize("credit", [False, True])
def test_the_case_is_flagged_from_the_cutoff_on(report, cases, credit):
    card = lcpa.Scorecard.from_points({"pain = dull": 1, "pain = sharp": 2}, intercept=-1)
    card = card.replace(cutoff=1).to_credit_scale() if credit else card.replace(cutoff=1)
    page = report(card, *cases)
    expect(page.locator("#flag")).to_have_text("")
    for pain, flag in (("any other", "Not flagged"), ("dull", "Flagged"), ("sharp", "Flagged")):
        answer(page, pain=pain)
        expect(page.locator("#flag")).to_have_text(flag)
    assert page.inner_text("#decisions .own").split()[:2] == [
        str(card.cutoff),
        percent(card.risk(card.cutoff)),
    ]


@pytest.fixture(scope="module")
def indicators():
    """One-hot columns with a rare level, nested thresholds, and columns that hold together or rarely."""
    rng, n = np.random.default_rng(0), 600
    pain, age = rng.choice(["none", "dull", "sharp", "odd"], n, p=[0.9, 0.05, 0.03, 0.02]), rng.random(n)
    X = pd.get_dummies(pd.DataFrame({"pain": pain}), dtype=int)
    X = X.assign(old=age > 0.4, older=age > 0.7, smokes=rng.random(n) < 0.4, drinks=rng.random(n) < 0.4)
    return X.assign(had_a=X.index < 4, had_b=X.index > 595).astype(int), rng.random(n) < 0.4


@pytest.mark.parametrize("form", ["frame", "array", "binarised", "credit"])
def test_columns_of_one_choice_take_one_answer(report, indicators, form):
    X, y = indicators
    points = {"pain_dull": 1, "pain_sharp": 2, "old": 1, "older": 3, "smokes": 1, "drinks": 1}
    points |= {"had_a": 1, "had_b": 1}
    variables = {"age": ["old", "older"], "habits": ["smokes", "drinks"]}
    options = {
        "binarize": form == "binarised" and lcpa.Binarizer(min_count=1),
        "max_size": None,
        "variables": variables,
    }
    fixed = {name: (points.get(name, 0),) * 2 for name in X}
    card = prepare(X, y, coef_bounds=fixed, scale=0.5, **options).solve().model
    card = card.to_credit_scale() if form == "credit" else card
    page = report(card, X.to_numpy() if form == "array" else X, y)
    assert page.locator("legend").all_inner_texts() == ["pain", "age", "smokes", "drinks", "had_a", "had_b"]
    answer(page, pain="pain_dull", smokes="yes", drinks="yes", had_a="yes", had_b="no")
    answer(page, pain="pain_sharp")
    row = dict.fromkeys(X, 0) | {"pain_sharp": 1, "smokes": 1, "drinks": 1, "had_a": 1}
    for label, ones in (
        ("none", []),
        ("old, but not older", ["old"]),
        (re.compile("^older"), ["old", "older"]),
    ):
        answer(page, age=label)
        expect(page.locator("#score")).to_have_text(f"{card.scores(row | dict.fromkeys(ones, 1))[0]:.0f}")
    expect(page.locator("#fault")).to_be_hidden()
    answer(page, had_b="yes")
    expect(page.locator("#fault")).to_contain_text("No row had both had_a and had_b")
    if form != "credit":
        expect(page.locator(".lookup b").last).to_have_text("10")  # 11 would take both kinds of pain


@pytest.mark.parametrize(
    ("bounds", "usual", "listed"),
    [
        ({"a": (-50, 50)}, "-5 to 5", {"a": ["Points from -50 to 50."]}),
        (([-2, -2, -5], [2, 2, 5]), "-2 to 2", {"c": ["Points from -5 to 5."]}),
        (
            {"a": (-9, 9), "b": (0, 0)},
            "-5 to 5",
            {"a": ["Points from -9 to 9."], "b": ["Not allowed on the card."]},
        ),
    ],
)
def test_one_wide_bound_is_not_the_general_limit(bounds, usual, listed):
    X = np.random.default_rng(0).integers(0, 2, (60, 4))
    problem = lcpa.Problem(X[:, :3], X[:, 3], feature_names=list("abc"), coef_bounds=bounds)
    limits = limits_text(lcpa.solve(problem).model)
    assert dict(limits.overall)["Points per feature"] == f"whole, from {usual}, unless stated below"
    assert {variable.title: variable.limits for variable in limits.variables} == listed


@pytest.mark.parametrize(("kind", "unit"), [("counts", 1), ("sampling", 1), ("sampling", 1e-4)])
@pytest.mark.parametrize("credit", [False, True])
def test_weighted_counts_can_be_found_in_the_table(report, result, cases, kind, unit, credit):
    (X, y), card = cases, result.model.to_credit_scale() if credit else result.model
    weights = unit * (np.arange(len(y)) % 4)
    page = report(card, X, y, sample_weight=weights, weights_are=kind)
    table = pd.DataFrame({"score": card.scores(X), "lines": 1, "y": y, "w": weights, "wy": weights * y})
    totals = table[weights > 0].groupby("score").sum().sort_index(ascending=not credit).reset_index()
    expected = totals[["score", "w", "wy", "lines"]] if kind == "counts" else totals
    lines = [line.replace(",", "").split() for line in page.locator("#scores tbody tr").all_inner_texts()]
    shown = np.array([line[: expected.shape[1]] for line in lines], dtype=float)
    assert shown == pytest.approx(expected.to_numpy(float), rel=0 if unit == 1 else 0.005)
    assert page.inner_text("header p").startswith(f"{shown[:, 1].sum():,.0f} rows")


def test_no_card_no_report(result, cases, tmp_path):
    with pytest.raises(ValueError, match="no card"):
        lcpa.write_report(tmp_path / "r.html", replace(result, model=None), *cases)
    assert list(tmp_path.iterdir()) == []


def test_a_time_to_event(report):
    X, ended, times = followed(400)
    card, name = CARD.replace(horizons=(0.5, 1), hazard_shares=(0.4, 1)), "<i>high</i> " + "risk" * 12
    keywords = {"follow_up": times, "risk_groups": {"low": 0, name: 0.4}}
    found = lcpa.evaluate(card, X, ended, **keywords)
    page = report(card.replace(ranges=dict.fromkeys(range(3), (0, 1, True))), X, ended, **keywords)
    for variable in page.locator("fieldset").all():
        variable.locator("input").last.check()
    risks = [percent(float(card.risk(2, horizon))) for horizon in card.horizons]
    assert [page.inner_text(".earlier"), page.inner_text("#risk")] == risks
    assert page.locator(".lookup .current td").all_inner_texts() == risks
    assert f"{found.concordance.value:.3f}" in page.inner_text("#figures")
    groups = page.inner_text("#risk-groups")
    assert name in groups and f"{found.risk_groups['low'].observed.value:.1%}" in groups
    assert page.locator("#risk-groups polyline").count() == 2 and page.locator("i").count() == 0
    low = CARD.predict_proba(X)[:, 1] < 0.4
    at_risk = page.locator("#at-risk tbody tr").first.locator("td").all_inner_texts()
    assert at_risk[1:] == [str((times[low] >= k / 5).sum()) for k in range(6)]
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_bands_and_a_comparison_with_given_risks(report):
    X, y = sample(400)
    card = CARD.replace(ranges=dict.fromkeys(range(3), (0, 1, True)))
    comparison = lcpa.compare(card, pd.Series(0.2 + 0.4 * X[:, 2], name="old"), X, y)
    page, found = report(card, X, y, comparison=comparison), lcpa.evaluate(card, X, y)
    assert "the better model is the card" in page.inner_text("#verdict")
    assert "second card" not in page.inner_text("body").lower()
    assert f"{found.information_value['a']:.3f}" in page.inner_text("#bands")
    assert page.locator("#bands tbody tr").count() == 9 and page.locator("#figures polygon").count() == 1


def test_the_calculator_needs_the_offset_and_takes_real_points(report):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(200, 1)), rng.normal(size=200)
    card = lcpa.Scorecard([0.75], -1, 0.5, ["dose"], continuous=[0], has_offset=True, offset_name="prior")
    page = report(card, X, X[:, 0] + offset + rng.logistic(size=200) > 0, offset=offset)
    page.get_by_role("textbox", name="dose").fill("2")
    expect(page.locator("#score")).to_have_text("1.5")
    expect(page.locator("#risk")).to_have_text("")
    page.get_by_role("textbox", name="prior").fill("-1.25")
    expect(page.locator("#risk")).to_have_text(percent(card.risk(1.5, offset=-1.25)))
    expect(page.locator("#score")).to_have_text("1.5")
    assert not page.locator(".lookup").count()
