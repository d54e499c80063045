"""Yes/no targets, counts and amounts, through the estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics
from sklearn.utils.estimator_checks import parametrize_with_checks

from gsgp_export import GSGPClassifier, GSGPError, GSGPRegressor, load
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.reweighting.response import Response
from gsgp_export.support.likelihoods import Bernoulli, Tweedie
from gsgp_export.support.scores import likelihood_score

QUICK = {"effort": 0.2, "random_state": 0}
LIKELIHOODS = [Bernoulli(), Tweedie(1), Tweedie(1.3), Tweedie(2)]


def table(loss, rows=1200, seed=0):
    """Inputs, a target drawn for this loss, and its true mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=["a", "b", "noise"])
    sums = 1.5 * X.a - 2 * X.b**2 + 0.5
    if loss == "logistic":
        mean = 1 / (1 + np.exp(-2 * sums))
        return X, pd.Series(np.where(rng.random(rows) < mean, "yes", "no"), name="fails"), mean
    X["years"] = rng.uniform(0.2, 3, rows)
    mean = X.years * np.exp(sums)
    claims = rng.poisson(mean)
    y = {"poisson": claims, "gamma": rng.gamma(4, mean / 4), "tweedie": rng.gamma(2 * claims, 0.5)}
    return X, pd.Series(y[loss], name="claims"), mean


def estimator(loss, **options):
    if loss == "logistic":
        return GSGPClassifier(**QUICK | options)
    return GSGPRegressor(loss=loss, exposure="years", **QUICK | options)


@parametrize_with_checks(
    [GSGPClassifier(effort=0.01)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "the folds depend on the order of the rows"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_derivatives_are_those_of_the_deviance(likelihood):
    sums, step = np.linspace(-3, 3, 7), 1e-4
    means = likelihood.means(sums)
    np.testing.assert_allclose(likelihood.link(means), sums, atol=1e-12)
    for y in (np.ones(7), means):
        below, at, above = (likelihood.deviances(y, sums + k * step) / 2 for k in (-1, 0, 1))
        slopes, curvatures = likelihood.derivatives(y, sums)
        np.testing.assert_allclose(slopes, (below - above) / 2 / step, atol=1e-6)
    np.testing.assert_allclose(curvatures, (below - 2 * at + above) / step**2, rtol=1e-4)


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    predicted, weights = rng.integers(1, 10, 200) / 10, rng.uniform(0.5, 2, 200)
    y, given = 1.0 * (rng.random(200) < predicted), {"sample_weight": weights}
    scores = likelihood_score(Bernoulli(), y, predicted, weights)
    assert scores.log_loss == pytest.approx(metrics.log_loss(y, predicted, **given))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(y, predicted, **given))
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(y, predicted > 0.5, **given))
    for power, amounts in ((1, 3 * y), (1.3, 3 * y), (2, y + 0.5)):
        expected = metrics.mean_tweedie_deviance(amounts, predicted, power=power, **given)
        found = likelihood_score(Tweedie(power), amounts, predicted, weights).deviance
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"max_nodes": 40}, {"increasing": "a"}])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "gamma", "tweedie"])
def test_the_true_mean_is_found(loss, options):
    X, y, _ = table(loss)
    model = estimator(loss, test_size=0.2, **options).fit(X, y).model_
    new, _, mean = table(loss, seed=1)
    predicted = model.predict(new)
    assert predicted.min() > 0 and model.n_nodes <= options.get("max_nodes", np.inf)
    assert np.abs(predicted - mean).mean() < 0.15 * mean.mean()
    assert model.formula.held_out.error < model.record.baselines[0].held_out.error
    # Validation estimates the same error that the held-out rows measure.
    row = model.formulas[model.record.default]
    assert row.validation_error == pytest.approx(row.held_out_error, rel=0.25)
    if "increasing" in options:
        assert (model.predict(new.assign(a=new.a + 0.1)) >= predicted).all()


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_every_formula_has_the_weighted_mean_of_the_target(loss):
    X, y, _ = table(loss)
    weights = np.where(X.a > 0, 5.0, 1.0)
    model = estimator(loss).fit(X, y, weights, groups=np.arange(len(X)) // 4).model_
    actual = np.average(y == "yes" if loss == "logistic" else y, weights=weights)
    for row in model.formulas:
        predicted = np.average(model.pick(row.number).predict(X), weights=weights)
        assert predicted == pytest.approx(actual, rel=0.006)


def test_a_part_of_a_problem_has_that_part_of_the_response():
    y, rows = np.arange(6.0), np.array([1, 4])
    response = Response(Tweedie(1), y, np.ones(6), sums_of=lambda graph: y / 2)
    problem = Problem(0, [], np.empty((0, 6)), y, np.ones(6), np.arange(6), response=response)
    part = problem.take(rows)
    assert part.response.sums_of(None).tolist() == [0.5, 2]
    np.testing.assert_allclose(part.residuals(np.arange(2), np.log([1, 4])), 0, atol=1e-7)


def skewed_counts(sums_of, seed):
    """Counts whose means span decades, so that a few rows hold most of the total."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4))
    return X, rng.poisson(np.exp(sums_of(*X.T))).astype(float)


@pytest.mark.parametrize("seed", range(6))
def test_the_log_linear_baseline_converges_on_means_that_span_decades(seed):
    X, y = skewed_counts(lambda a, b, c, d: 1 + 3 * a + 2 * b - c, seed)
    response = Response(Tweedie(1), y, np.ones(len(y)))
    sums = response.line(X.T).predict(X.T)
    assert np.exp(sums).sum() == pytest.approx(y.sum())
    assert response.deviance(sums) < 1.01 * response.deviance(1 + X @ [3, 2, -1, 0])


@pytest.mark.parametrize("max_nodes", [None, 30])
@pytest.mark.parametrize(
    "sums_of", [lambda a, b, c, d: 1 + a**2 + 2 * b, lambda a, b, c, d: 1 + 2 * a * b + c]
)
def test_curved_means_that_span_decades(sums_of, max_nodes):
    X, y = skewed_counts(sums_of, seed=0)
    fitted = GSGPRegressor(loss="poisson", max_nodes=max_nodes, **QUICK).fit(X, y)
    assert fitted.predict(X).sum() == pytest.approx(y.sum(), rel=0.006)
    new = np.random.default_rng(1).uniform(-2, 2, (500, 4))
    assert np.abs(np.log(fitted.predict(new)) - sums_of(*new.T)).mean() < 0.1


def test_the_smallest_budget_holds_logistic_regression_on_one_input():
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, (400, 3))
    y = rng.logistic(size=400) < (X[:, 0] - 45) / 5
    fitted = GSGPClassifier(max_nodes=12, **QUICK).fit(X, y)
    peer = linear_model.LogisticRegression(C=np.inf, tol=1e-9).fit(X[:, :1], y)
    np.testing.assert_allclose(fitted.predict_proba(X), peer.predict_proba(X[:, :1]), atol=0.02)


def test_a_tight_budget_finds_a_weak_effect_beside_one_that_it_cannot_hold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = rng.logistic(size=1500) < 2 * X[:, 0] + 8 * X[:, 1] * X[:, 2] - 4
    fitted = GSGPClassifier(max_nodes=12, random_state=0).fit(X, y)
    assert metrics.roc_auc_score(y, fitted.predict_proba(X)[:, 1]) > 0.6


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_typed_formula_is_the_generalised_linear_model(loss, power):
    X, y, _ = table(loss, 500)
    weights = np.where(X.b > 0, 3.0, 1.0)
    fitted = GSGPRegressor(loss=loss, formula="exp(c + k*a + m*years)").fit(X, y, weights)
    peer = linear_model.TweedieRegressor(power=power, alpha=0, link="log", tol=1e-9)
    peer.fit(X[["a", "years"]], y, weights)
    found = [fitted.model_.constants[name].value for name in "ckm"]
    np.testing.assert_allclose(found, [peer.intercept_, *peer.coef_], atol=1e-5)
    assert fitted.predict_interval(X)[0].min() >= 0


def test_a_typed_formula_is_logistic_regression_with_its_standard_errors():
    X, y, _ = table("logistic", 500)
    model = GSGPClassifier(formula="sigmoid(c + k*a)").fit(X, y).model_
    peer = linear_model.LogisticRegression(C=np.inf, tol=1e-9).fit(X[["a"]], y)
    variances, design = peer.predict_proba(X[["a"]]).prod(axis=1), np.c_[np.ones(len(X)), X.a]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * variances @ design)))
    found = np.array([(model.constants[n].value, model.constants[n].stderr) for n in "ck"])
    np.testing.assert_allclose(found.T, [[*peer.intercept_, *peer.coef_[0]], errors], atol=1e-5)


def test_predictions_are_in_proportion_to_any_exposure():
    X, y, _ = table("poisson")
    model = estimator("poisson", out_of_range="clamp").fit(X, y).model_
    for row in model.formulas:
        formula = model.pick(row.number)
        scaled = formula.predict(X.assign(years=100 * X.years))
        np.testing.assert_allclose(scaled, 100 * formula.predict(X))


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_intervals_cover_and_are_never_negative(loss):
    fitted = estimator(loss, test_size=0.3).fit(*table(loss, 2000)[:2])
    X, y, mean = table(loss, 4000, seed=1)
    lower, upper = fitted.predict_interval(X)
    inside, is_high = (lower <= y) & (y <= upper), mean > mean.median()
    assert lower.min() >= 0 and 0.86 < inside.mean() < 0.94
    assert min(inside[is_high].mean(), inside[~is_high].mean()) > 0.83


def test_a_classifier_keeps_its_labels_and_carries_on(tmp_path):
    X, y, _ = table("logistic")
    classifier = estimator("logistic", warm_start=True).fit(X, y, order=np.arange(len(X)))
    classifier.model_.save(tmp_path / "m.pkl")
    classifier.model_ = model = load(tmp_path / "m.pkl")
    assert (model.schema.target, model.schema.probability_of) == ("fails", "yes")
    np.testing.assert_array_equal(classifier.predict_proba(X)[:, 1], model.predict(X))
    first = classifier.curve_
    second = classifier.fit(X, y, order=np.arange(len(X))).curve_
    assert second[0].step > 0 and second[0].validation_rmse < 0.95 * first[0].validation_rmse
    with pytest.raises(GSGPError, match="other labels"):
        classifier.fit(X, y == "yes")
    with pytest.raises(GSGPError, match="another loss"):
        regressor = GSGPRegressor(warm_start=True)
        regressor.model_ = model
        regressor.fit(X, (y == "yes").astype(float))
    with pytest.raises(GSGPError, match="by least squares"):
        model.refit(X, y)
    with pytest.raises(GSGPError, match="no intervals"):
        model.interval(model.predict(X), 0.9)


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_many_inputs_separate_by_chance_are_not_called_certain(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2120, 15)) + 2 * rng.normal(size=(2120, 1))
    y = rng.logistic(size=len(X)) < X.mean(axis=1) * 4
    model = GSGPClassifier(max_nodes=100, **QUICK).fit(X[:120], y[:120]).model_
    least = metrics.log_loss(y[120:], 1 / (1 + np.exp(-4 * X[120:].mean(axis=1))))
    for formula in (model, model.baselines[0]):
        assert metrics.log_loss(y[120:], formula.compute(X[120:])) < 2 * least


@pytest.mark.parametrize("seed", range(3))
def test_a_short_dose_response_table_offers_logistic_regression(seed):
    dose = np.repeat([1.0, 4, 7, 10, 13], 4)
    y = np.random.default_rng(seed).logistic(size=20) < dose / 2 - 3.5
    model = GSGPClassifier(**QUICK).fit(dose[:, None], y).model_
    assert 12 in [row.nodes for row in model.formulas] and model.n_nodes > 1


@pytest.mark.parametrize("rows", [4, 30, 300])
def test_classes_that_a_line_separates(rows):
    X = np.linspace(-1, 1, rows)[:, None]
    classifier = estimator("logistic", test_size=0.2).fit(X, X[:, 0] > 0)
    probabilities = classifier.predict_proba(X)[:, 1]
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert rows < 30 or classifier.score(X, X[:, 0] > 0) > 0.9


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"loss": "gamma"}, {}, "above 0, but row .* tweedie"),
        ({"loss": "poisson"}, {"y": -1}, "at least 0, but row 3"),
        ({"loss": "logistic"}, {}, "must be 0 or 1"),
        ({"loss": "poisson", "exposure": "years"}, {"years": 0}, "exposure 'years' .* row 3"),
        ({"loss": "poisson", "exposure": "years"}, {"years": np.nan}, "row 3 has none"),
        ({"exposure": "years"}, {}, "has no effect"),
        ({"loss": "poisson", "tweedie_power": 1.2}, {}, "has no effect"),
        ({"loss": "poisson", "log_target": True}, {}, "link of its own"),
        ({"loss": "poisson", "method": "hyb"}, {}, "does not apply"),
    ],
)
def test_refusals(options, change, message):
    X, y, _ = table("poisson", 60)
    rows = X.assign(y=y)
    for name, value in change.items():
        rows.loc[2, name] = value
    with pytest.raises(GSGPError, match=message):
        GSGPRegressor(**options).fit(rows.drop(columns="y"), rows.y)
