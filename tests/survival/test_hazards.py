"""The hazards reference: its likelihood against outside fits, and its risks against the truth."""

import numpy as np
import pytest
from cohorts import HORIZON, cohort
from scipy.optimize import minimize

import lcpa
from lcpa.base.censoring import kaplan_meier
from lcpa.front.reference.hazards import GroupedHazards


def most_likely(X, times, ended):
    likelihood = GroupedHazards(times, ended, np.ones(len(times)))

    def loss(coef):
        expansion = likelihood(X @ coef)
        return expansion.loss, expansion.slopes @ X

    return minimize(loss, np.zeros(X.shape[1]), jac=True, tol=1e-9).x


def reference_risks(rows, y=None, **keywords):
    keywords = {"binarize": True, **rows.timed, **keywords}
    return lcpa.prepare(rows.X, rows.ended if y is None else y, **keywords).problem.risks


def test_without_ties_the_likelihood_peaks_where_lifelines_cox_model_does():
    lifelines = pytest.importorskip("lifelines")
    rows = cohort(1500)
    X = (rows.X - rows.X.mean()) / rows.X.std()
    cox = lifelines.CoxPHFitter().fit(X.assign(t=rows.times, e=rows.ended), "t", "e")
    assert most_likely(X.to_numpy(), rows.times, rows.ended) == pytest.approx(
        cox.params_.to_numpy(), abs=3e-3
    )
    risks = 1 - cox.predict_survival_function(X, [HORIZON]).to_numpy()[0]
    assert np.abs(reference_risks(rows, binarize=False) - risks).mean() < 0.02


def test_with_ties_it_is_a_cloglog_regression_on_each_period_at_risk():
    api = pytest.importorskip("statsmodels.api")
    rows = cohort(400, grain=300)
    X = ((rows.X - rows.X.mean()) / rows.X.std()).to_numpy()
    times, ended = np.minimum(rows.times, 900), rows.ended & (rows.times <= 900)
    row, period = np.nonzero(times[:, None] >= [300, 600, 900])
    events = ended[row] & (times[row] == 300 * (period + 1))
    family = api.families.Binomial(api.families.links.CLogLog())
    outside = api.GLM(events.astype(float), np.hstack([X[row], np.eye(3)[period]]), family).fit()
    assert most_likely(X, times, ended) == pytest.approx(outside.params[:3], abs=1e-4)


def test_the_slopes_are_the_derivatives_and_the_curvatures_no_less_than_the_second():
    rows, rng = cohort(40, grain=150), np.random.default_rng(0)
    likelihood = GroupedHazards(rows.times, rows.ended, rng.integers(0, 3, 40).astype(float))
    scores = rng.normal(size=40)
    here = likelihood(scores)
    for row, step in enumerate(1e-4 * np.eye(40)):
        up, down = likelihood(scores + step), likelihood(scores - step)
        assert here.slopes[row] == pytest.approx((up.loss - down.loss) / 2e-4, abs=1e-6)
        assert here.curvatures[row] >= (up.slopes[row] - down.slopes[row]) / 2e-4 - 1e-6


@pytest.mark.parametrize("kind", [{}, {"grain": HORIZON / 2}, {"old_leave": True}])
def test_the_risks_are_near_the_true_ones(kind):
    rows = cohort(6000, **kind)
    errors = reference_risks(rows) - rows.true_risks()
    assert abs(errors.mean()) < 0.02
    assert np.abs(errors).mean() < 0.035


def test_censoring_that_follows_the_risk_gets_a_notice():
    fair, biased = (cohort(3000, old_leave=old_leave) for old_leave in (False, True))
    assert not lcpa.prepare(fair.X, fair.ended, binarize=True, **fair.timed).notices
    (notice,) = lcpa.prepare(biased.X, biased.ended, binarize=True, **biased.timed).notices
    assert notice.startswith("Riskier rows are censored sooner, which biases the Kaplan-Meier risk")


def test_counts_are_repeated_rows_and_sampling_weights_have_no_unit():
    rows, counts = cohort(300, grain=30), np.random.default_rng(0).integers(0, 4, 300)
    repeats = np.repeat(np.arange(300), counts)
    repeated = type(rows)(rows.X.iloc[repeats], *(part[repeats] for part in rows[1:]))
    counted = reference_risks(rows, sample_weight=counts, weights_are="counts")
    assert counted[repeats] == pytest.approx(reference_risks(repeated), abs=1e-6)
    small, large = (reference_risks(rows, sample_weight=counts * k, weights_are="sampling") for k in (1, 1e6))
    assert small == pytest.approx(large, abs=1e-6)


def test_with_no_signal_every_risk_is_kaplan_and_meiers_and_the_card_is_empty():
    rows = cohort(effect=0, grain=30)
    prepared = lcpa.prepare(rows.X, rows.ended, binarize=True, **rows.timed)
    assert prepared.problem.risks == pytest.approx(kaplan_meier(rows.times, rows.ended).risk_by(HORIZON))
    card = prepared.solve().model
    assert card.size == 0
    assert "Nothing was found: the hazards reference" in str(card)


def test_a_blank_gets_its_own_risk_and_a_direction_holds():
    rows = cohort(2000)
    old = (rows.X.age > 80).to_numpy()
    blanked = rows._replace(X=rows.X.assign(age=rows.X.age.mask(old)))
    assert reference_risks(blanked)[old].mean() == pytest.approx(rows.true_risks()[old].mean(), abs=0.06)
    options = {"age": {"direction": "decreasing"}}
    prepared = lcpa.prepare(rows.X, rows.ended, binarize=True, columns=options, **rows.timed)
    ages = [name.startswith("age") for name in prepared.problem.feature_names]
    assert (prepared.reference.coef[ages] <= 0).all()


@pytest.mark.parametrize("binarize", [False, True])
def test_a_column_that_separates_and_a_last_row_with_an_event_give_sound_risks(binarize):
    X, times = np.repeat([[0.0], [1e6]], 50, axis=0), np.repeat([9.0, 0], 50)
    problem = lcpa.prepare(X, np.ones(100), follow_up=times, horizon=5, binarize=binarize).problem
    assert problem.risks[:50].max() < 0.02 and problem.risks[50:].min() > 0.98


def test_an_effect_that_fades_does_not_inflate_the_risk_of_censored_rows():
    rng, n = np.random.default_rng(0), 20_000
    frail = rng.random(n) < 0.5
    early = rng.exponential(np.where(frail, 1.0, 10))
    event = np.where(early < 0.5, early, 0.5 + rng.exponential(10, n))  # after 0.5 all rows are alike
    end = np.where(frail & (rng.random(n) < 0.8), 0.5, 9)
    timed = {"follow_up": np.minimum(event, end), "horizon": 4}
    risks = lcpa.prepare(frail[:, None], event <= end, **timed).problem.risks
    assert risks.mean() == pytest.approx(np.mean(event <= 4), abs=0.015)


def test_rows_that_are_censored_early_among_no_events_keep_a_low_risk():
    safe = np.arange(400) < 200
    times = np.where(safe, 1 + np.arange(400) % 2, 1 + np.arange(400) % 5)
    risks = lcpa.prepare(safe[:, None], ~safe & (times < 4), follow_up=times, horizon=4).problem.risks
    assert risks[0] < 0.03 and risks[-1] == pytest.approx(0.6, abs=0.03)
