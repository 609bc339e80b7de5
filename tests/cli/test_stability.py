"""Stability indices, in Python and as a command, and the periods that dates fall in."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import entropy

import lcpa
from lcpa import Scorecard
from lcpa.card.conditions import Rule, Source
from lcpa.front.stability.periods import periods_of

AGE, PAIN = Source("age"), Source("pain", "text", ("none", "dull", "sharp"))
RULES = [Rule(AGE, "at_least", 40), Rule(AGE, "at_least", 60), Rule(PAIN, "equals", "sharp")]
CARD = Scorecard([1, 2, 4], -4, rules=RULES)
PLAIN = Scorecard([2], 0, 1.0, ["x"])


def index(old, new):
    """It is Kullback and Leibler's divergence, taken both ways."""
    return entropy(old, new) + entropy(new, old)


def rows(n, older=0, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"age": rng.integers(20, 80, n) + older, "pain": rng.choice(PAIN.levels, n)})


def test_indices_over_bands_and_over_tied_scores():
    old, new = rows(3000), rows(2000, older=15, seed=1)
    found = lcpa.stability(CARD, old, new)
    assert found.variables == pytest.approx(
        {
            "age": index(*(np.histogram(each.age, [0, 40, 60, 200])[0] for each in (old, new))),
            "pain": index(*(np.bincount(each.pain == "sharp") for each in (old, new))),
        }
    )
    counts = [np.unique(CARD.scores(each), return_counts=True)[1] for each in (old, new)]
    assert found.score == pytest.approx(index(*counts))
    assert [shift.size for _, shift in found.shifts] == ["large", "large", "none"]
    assert lcpa.stability(CARD.to_credit_scale(), pl.DataFrame(old), new).score == pytest.approx(found.score)
    assert lcpa.stability(CARD, old, old).score == 0


def test_real_scores_fall_in_ten_bins_of_the_old():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(1000, 1)), rng.normal(0.4, 2, size=(700, 1))
    edges = np.sort(old[:, 0])[99:-1:100]
    found = lcpa.stability(PLAIN, old, new)
    assert found.score == pytest.approx(index([100] * 10, np.bincount(np.searchsorted(edges, new[:, 0]))))
    assert found.variables["x"] == pytest.approx(found.score, rel=0.1)


@pytest.mark.parametrize("moved", [0, 2])
@pytest.mark.parametrize("old", [[0] * 5 + [1] * 90 + [2] * 5, [1] * 100])
def test_a_shift_away_from_a_score_that_most_rows_share(old, moved):
    assert lcpa.stability(PLAIN, {"x": old}, {"x": [1] * 50 + [moved] * 50}).score_shift.size == "large"


def test_a_rare_band_that_a_small_table_lacks_is_no_shift():
    old = {"age": [30] * 99_999 + [70], "pain": ["none"] * 100_000}
    assert lcpa.stability(CARD, old, {"age": [30] * 5, "pain": ["none"] * 5}).variables["age"] < 1e-8


def test_few_rows_seldom_raise_a_false_alarm():
    found = lcpa.stability(CARD, rows(5000), rows(8000, seed=1), by=np.arange(8000) // 40)
    shifts = [period.score_shift for period in found.periods.values()]
    assert np.mean([shift.index >= 0.1 for shift in shifts]) > 0.4
    assert np.mean([shift.size in ("moderate", "large") for shift in shifts]) < 0.1


def test_cells_that_cannot_be_scored_count_against_their_variable():
    old, new = rows(400), rows(400)
    new.loc[:99, "pain"] = "burning"
    found = lcpa.stability(CARD, old, new)
    assert (found.old_skipped, found.new_skipped, found.variables["age"]) == (0, 100, 0)
    assert found.score == lcpa.stability(CARD, old, new[100:]).score
    assert (
        found.variable_shifts["pain"].bands[-1][:3] == ("in no band", 0, 0.25) and found.variables["pain"] > 1
    )
    assert lcpa.stability(CARD, old, new, unseen="worst").new_skipped == 0
    assert lcpa.stability(CARD, old, new[:100]).to_dict()["score"] is None
    with pytest.raises(ValueError, match="burning"):
        lcpa.stability(CARD, old, new, unseen="error")


def test_counts_are_repeated_rows():
    old, new, counts = rows(200), rows(200, 5, 1), np.arange(200) % 4
    weighted = lcpa.stability(CARD, old, new, old_weight=counts, new_weight=counts, weights_are="counts")
    repeated = lcpa.stability(CARD, *(each.loc[each.index.repeat(counts)] for each in (old, new)))
    assert weighted.shifts == repeated.shifts
    sampled = lcpa.stability(CARD, old, new, old_weight=counts / 7, new_weight=counts * 1e5 / 7)
    assert sampled.score == pytest.approx(repeated.score)
    assert sampled.score_shift.chance > repeated.score_shift.chance


def test_each_period_is_compared_as_a_table_of_its_own():
    parts = {"2024-02": rows(300, 10, 1), "2023-12": rows(300), "2024-01": rows(200, 0, 2)}
    table = pd.concat([part.assign(day=f"{month}-15") for month, part in parts.items()])
    found = lcpa.stability(CARD, table, by=table.day)
    assert (found.baseline, list(found.periods), found.new_rows) == ("2023-12", ["2024-01", "2024-02"], 500)
    for month, period in found.periods.items():
        assert period == lcpa.stability(CARD, parts["2023-12"], parts[month])
    against = lcpa.stability(CARD, parts["2024-01"], table, by=table.day)
    assert against.baseline is None and against.periods["2024-01"].score == 0 and len(against.periods) == 3


DAYS = pd.to_datetime(["2024-02-01 23:30", "2023-12-31 00:00", "2024-01-13 09:05", "2024-02-29 12:00"])
FORMS = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S.%f-08:00",
    "%d/%m/%Y",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y",
    "%Y%m%d",
    "%Y%m",
]
FORMS += ["%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d%b%Y:%H:%M:%S", "%b-%y", "%m/%Y", "%Ym%m"]


@pytest.mark.parametrize(
    "by",
    [
        *(list(DAYS.strftime(form)) for form in FORMS),
        pd.Series(DAYS),
        pd.Series(DAYS.tz_localize("America/Los_Angeles")),
        pd.Series(DAYS.to_period("M")),
        pl.Series(DAYS.date.tolist()),
        DAYS.to_numpy(),
        DAYS.to_pydatetime().tolist(),
        DAYS.strftime("%Y%m%d").astype(float).to_numpy(),
        DAYS.to_numpy().astype("datetime64[ms]").astype(np.int64),
        ["1st February 2024", "31. Dez. 2023", "13 janv. 2024", "2024-02-29"],
        ["2024年2月1日", "2023年12月31日", "2024年1月13日", "2024年2月"],
    ],
)
def test_dates_as_people_write_them(by):
    labels, codes = periods_of(by, 4, None, None)
    assert (labels, codes.tolist()) == (["2023-12", "2024-01", "2024-02"], [2, 0, 1, 2])


@pytest.mark.parametrize(
    ("by", "period", "labels"),
    [
        (["Q1 2024", "2023Q4", "2Q24", "N/A"], None, ["2023-Q4", "2024-Q1", "2024-Q2", "blank"]),
        ([2024, 2023, np.nan], None, ["2023", "2024", "blank"]),
        (["2024-12-30", "2024-W52"], None, ["2024-W52", "2025-W01"]),
        (["2024-12-30", "2024-12-02"], None, ["2024-W49", "2025-W01"]),
        (["01/02/2024", "03/04/2023"], "year", ["2023", "2024"]),
        (["01.02.2024", "01.03.2024"], None, ["2024-02", "2024-03"]),
        (pd.date_range("2020", periods=25, freq="MS").to_series(), "year", ["2020", "2021", "2022"]),
        ([45291, 45292.75, np.nan], None, ["2023-12", "2024-01", "blank"]),
        (["45291", "45292", "N/A"], "day", ["2023-12-31", "2024-01-01", "blank"]),
        (["wave 10", "wave 2"], None, ["wave 2", "wave 10"]),
        (["H1 2024", "H2 2023"], None, ["H2 2023", "H1 2024"]),
        (["Apr", "March"], None, ["March", "Apr"]),
        ([10, -1, 2, -3], None, ["-3", "-1", "2", "10"]),
        (
            pd.Series(pd.Categorical(["after", "before"], ["before", "mid", "after"], True)),
            None,
            ["before", "after"],
        ),
    ],
)
def test_periods_are_in_order(by, period, labels):
    assert periods_of(by, len(by), period, None).labels == labels


def test_many_months_are_joined():
    months = pd.Series(pd.date_range("2000", periods=100, freq="MS"))
    firsts = [periods_of(months[:n], n, None, None).labels[0] for n in (24, 25, 100)]
    assert firsts == ["2000-01", "2000-Q1", "2000"]


@pytest.mark.parametrize(
    ("by", "keywords", "message"),
    [
        (["01/02/2024", "01/03/2024"], {}, "day or the month first"),
        (["24-01-31", "24-02-15"], {}, "could have the year first"),
        (["13/02/2024", "02/13/2024"], {}, "mix two orders"),
        (["13/02/2024", "01/03/2024"], {"day_first": False}, "not have the month first"),
        (["2024-01-05", "2024-02-30", "2024-03-05"], {}, "'2024-02-30', which is no date"),
        (["2024-01", "2024-02"], {"period": "day"}, "name only the month"),
        ([4500, 4501], {"period": "month"}, "no date"),
        (["2024-01-05", "2024-01-05", ""], {}, "fewer than two periods"),
        (["a", "b"], {"period": "decade"}, "period must be"),
        (np.arange(3000) / 7, {}, "3,000 periods"),
    ],
)
def test_dates_that_give_no_periods(by, keywords, message):
    with pytest.raises(ValueError, match=message):
        lcpa.stability(CARD, rows(len(by)), by=by, **keywords)


@pytest.fixture
def files(run):
    CARD.save("m.json")
    rows(600).to_csv("old.csv", index=False)
    rows(600, 15, 1).assign(seen=["01/02/2024", "01/03/2024", "01/04/2024"] * 200).to_csv(
        "new.csv", index=False
    )


def test_the_command_compares_two_tables(run, files):
    expected = lcpa.stability(CARD, rows(600), rows(600, 15, 1))
    done = run("stability m.json old.csv new.csv")
    assert done.status == 0 and f"{expected.score:.3f}**" in done.out and len(done.out.splitlines()) < 12
    assert run("stability m.json old.csv new.csv --json").json == expected.to_dict() | {"notices": []}
    assert "40 to under 60" in run("stability m.json old.csv new.csv --bands").out


def test_the_command_compares_periods(run, files):
    assert "--day-first or --no-day-first" in run("stability m.json new.csv --by seen").err
    found = run("stability m.json new.csv --by seen --day-first --json").json
    assert (found["baseline"], list(found["periods"])) == ("2024-02", ["2024-03", "2024-04"])
    done = run("stability m.json old.csv new.csv --by seen --no-day-first --period day")
    assert done.status == 0 and "2024-01-04" in done.out


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_the_timestamps_of_a_parquet_file_keep_their_own_days(run, files, zone):
    seen = pd.to_datetime(["2024-01-31 23:59:59.25", "2024-02-01 00:00:00", None] * 200, format="ISO8601")
    rows(600).assign(seen=seen.tz_localize(zone)).to_parquet("new.parquet")
    found = run("stability m.json new.parquet --by seen --json").json
    assert (found["baseline"], list(found["periods"])) == ("2024-01", ["2024-02", "blank"])


def test_a_missing_column_is_not_mistaken_for_another_that_the_card_uses(run):
    Scorecard([1, 1], 0, 1.0, ["dose1", "dose2"]).save("m.json")
    Path("new.csv").write_text("dose1,dosage\n1,2\n")
    assert "no column 'dose2'; did you mean 'dosage'?" in run("predict m.json new.csv").err


def test_the_command_names_what_is_wrong(run, files):
    assert "--by" in run("stability m.json old.csv").err
    assert "old.csv: " in run("stability m.json new.csv old.csv --by seen").err
    Path("odd.csv").write_text("age,pain\n50,dull\n50,burning\n")
    done = run("stability m.json old.csv odd.csv")
    assert done.status == 1 and "1 new row" in done.out and "in no band" in done.out
    assert run("stability m.json old.csv odd.csv --unseen worst").status == 0


def test_the_report_keeps_names_as_text(run, files):
    name = "<script>alert(1)</script>"
    Scorecard([1], 0, rules=[Rule(Source(name), "at_least", 60)], outcome=name).save("m.json")
    table = pd.DataFrame({name: [30, 70] * 100 + [70] * 200, "wave": np.repeat(["<b>1", "<b>2"], 200)})
    table.to_csv("new.csv", index=False)
    assert run("stability m.json new.csv --by wave --report page.html").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert (
        "<script" not in page and "<b>" not in page and "&lt;b&gt;2" in page and '<td class="large">' in page
    )
    assert run("stability m.json old.csv new.csv --report new.csv").status == 2
    assert pd.read_csv("new.csv").equals(table)


def test_a_card_without_features(run, files):
    Scorecard([0], 0).save("m.json")
    found = run("stability m.json new.csv --by seen --day-first --json").json
    assert (found["score"], found["variables"], found["new_rows"]) == (0, {}, 400)
