from types import SimpleNamespace

import numpy as np
import pytest

from gsgp_export import load
from gsgp_export.engine.large.lineage import Individual, initial_forest
from gsgp_export.engine.large.pruning import SizeLimit
from gsgp_export.engine.large.scaling import choose_scaling, scaled_batch
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.students import distillation
from gsgp_export.engine.large.students.distillation import of_sizes
from gsgp_export.engine.large.students.teaching import Teacher
from gsgp_export.engine.large.students.thinning import forward_selection, thinned
from gsgp_export.engine.large.tuning import Schedule, tune
from gsgp_export.support.scores import rmse
from tests.engine.large.test_mathematics import grown, random_forest_and_rows
from tests.generated import problem_of, quick, write_csv

RNG = np.random.default_rng(0)
X, PROBES = RNG.random((600, 4)), RNG.random((2000, 4))


def rough(X):
    """No short formula comes near it."""
    return np.abs(np.sin(5 * X[:, 0] * X[:, 1])) + (X[:, 2] > X[:, 3] ** 2) * X[:, 0] + X[:, 3]


y = rough(X) + 0.1 * RNG.standard_normal(len(X))


def test_selection_takes_one_of_two_twins_and_the_cheaper():
    first, second = RNG.standard_normal((2, 100))
    basis = np.array([np.ones(100), first, first + 1e-4 * RNG.standard_normal(100), second])
    arguments = basis @ basis.T, basis @ (3 * first + second), np.array([1, 20, 10, 10.0])
    assert forward_selection(*arguments, None, 0, 31).tolist() == [True, False, True, True]
    assert forward_selection(*arguments, None, 0, 20).tolist() == [True, False, True, False]
    assert not forward_selection(*arguments, np.array([0, 0, 0, -1]), 0, 31)[3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_selection_stops_where_only_rounding_is_left(seed):
    rng = np.random.default_rng(seed)
    basis = rng.standard_normal((600, 8)) @ rng.standard_normal((8, 50))
    # Rounding leaves the Gram matrix of dependent terms a little indefinite.
    errors = 3e-6 * rng.standard_normal((600, 600))
    gram, target = basis @ basis.T * (1 + errors + errors.T), rng.standard_normal(50)
    taken = forward_selection(gram, basis @ target, np.ones(600), None, 0, 600)
    assert np.linalg.matrix_rank(basis[taken]) == 8 and taken.sum() < 30


@pytest.mark.parametrize("nodes", [2, 30, 100, 200, 300])
@pytest.mark.parametrize("seed", range(4))
def test_a_thinned_forest_keeps_its_limit_and_its_layout(seed, nodes):
    forest, batch = random_forest_and_rows(seed)
    limit = SizeLimit(99, np.array([1.0, 4, 9]), nodes)
    thin = thinned(tune(forest, batch, Prior(0.1), Schedule(0)), batch, limit)
    assert limit.term_sizes(thin).sum() <= nodes
    assert (np.diff(thin.depth) <= 0).all()
    assert (thin.free[..., :-1].any(axis=-1).sum(axis=1) == thin.depth).all()
    assert thin.free[thin.gate_index][:, -1].all()


def test_thinning_takes_the_slopes_that_do_nothing():
    forest, batch = random_forest_and_rows(0, rows=400)
    forest.slopes[..., 1] *= 1e-4
    batch = batch._replace(target=forest.basis(batch.inputs(forest.signals), np.ones(400)).sum(0))
    limit = SizeLimit(99, np.ones(3))
    nodes = limit.term_sizes(forest).sum() - limit.slope_sizes(forest)[..., 1].sum()
    thin = thinned(
        tune(forest, batch, Prior(1e-4), Schedule(0)), batch, limit._replace(nodes=nodes)
    )
    assert thin.signals.tolist() == [0, 2]
    assert thin.depth.tolist() == forest.depth.tolist()


@pytest.mark.parametrize("test_size", [0, 0.2])
def test_a_budget_of_a_third_of_the_nodes_costs_little(cli, tmp_path, test_size):

    def best(*options):
        arguments = "--data", write_csv(tmp_path / "t.csv", X, y), "--effort", 0.3
        result = cli("train", *arguments, "--test-size", test_size, *options)
        assert result.exit_code == 0, result.output
        model = load("best.pkl")
        return model.pick(len(model.record.formulas))

    whole = best()
    student = best("--max-nodes", whole.n_nodes // 3)
    assert student.n_nodes <= whole.n_nodes // 3
    errors = [rmse(model.predict(PROBES) - rough(PROBES)) for model in (student, whole)]
    assert errors[0] < 1.1 * errors[1]


def test_a_budget_is_used_even_with_no_time():
    wide = np.random.default_rng(1).random((400, 40))
    model = quick(max_nodes=60, increasing=["x1"], max_time=1e-9).fit(wide, wide.sum(1)).model_
    assert 20 < model.n_nodes <= 60


def test_every_student_of_a_monotone_model_is_monotone():
    model = quick(increasing=["x1"], decreasing=["x4"]).fit(X, y).model_
    assert len(model.record.formulas) > 3
    for number in range(len(model.record.formulas)):
        predict = model.pick(number + 1).predict
        assert (predict(PROBES + np.array([0.05, 0, 0, -0.05])) >= predict(PROBES) - 1e-9).all()


def teacher_of(X):
    problem = problem_of(X, y)
    rows = scaled_batch(problem, scaling := choose_scaling(problem))
    forest = initial_forest(rows)
    return Teacher([(1.0, Individual(forest, np.ones(forest.n_lines)))], rows, problem, scaling, 0)


def test_new_rows_combine_only_values_that_the_table_has():
    grid = np.column_stack([np.floor(5 * X[:, :3]) ** 2, np.exp(6 * X[:, 3])])
    teacher = teacher_of(grid)
    own, lessons = teacher.lessons(600).values, teacher.lessons(4000).values
    assert all(np.isin(new, old).all() for new, old in zip(lessons, own, strict=True))
    assert np.unique(lessons, axis=1).shape[1] > 3000
    # The last input has two signals, itself and its logarithm, which must stay in step.
    assert len(lessons) == 5 and (np.diff(lessons[4, np.argsort(lessons[3])]) >= 0).all()


def test_students_are_checked_on_rows_that_they_do_not_learn_from():
    teacher = teacher_of(X)
    checked, lessons = teacher.check_rows(100).values, teacher.lessons(500).values
    assert np.unique(np.hstack([checked, lessons]), axis=1).shape[1] == 600


def test_a_students_validation_error_tells_what_it_loses():
    model = quick(effort=1).fit(X, y).model_
    *students, whole = map(model.pick, range(1, 1 + len(model.record.formulas)))
    students = [student for student in students if student.n_nodes > 400]
    assert len(students) > 2
    for student in students:
        stated = student.formula.validation_rmse**2 - whole.formula.validation_rmse**2
        assert 0.5 < stated / rmse(student.predict(PROBES) - whole.predict(PROBES)) ** 2 < 2


def test_a_student_cut_to_its_budget_after_time_is_up_is_still_useful(monkeypatch):
    def first_only(*arguments):
        monkeypatch.setattr(distillation, "time", SimpleNamespace(time=lambda: np.inf))
        return checked(*arguments)

    checked, rng = distillation._checked, np.random.default_rng(0)
    slopes, X = rng.normal(size=(12, 6)), rng.normal(size=(800, 6))
    y = np.tanh(X @ slopes.T / 2).reshape(len(X), -1, 2).prod(axis=2).sum(axis=1)
    monkeypatch.setattr(distillation, "_checked", first_only)
    model = quick(effort=0.5, max_nodes=1500, test_size=0).fit(X, y).model_
    assert 1200 < model.n_nodes <= 1500
    assert rmse(model.predict(X) - y) < 0.35 * y.std()


def test_a_first_student_that_is_nearly_close_enough_is_made_again_and_closer(monkeypatch):
    monkeypatch.setattr("gsgp_export.engine.large.students.distillation._SLOW_NODES", 0)
    problem = problem_of(X, y)
    scaling, parts, origin, _ = grown(problem)[1][-1].source
    settings = origin.budget.settings._replace(prior=origin.prior)

    def first(loss):
        teacher = Teacher(parts, scaled_batch(problem, scaling), problem, scaling, 0)
        return next(of_sizes(teacher, settings, iter([1500]), loss))

    plain = first(loss=np.inf)
    # A student may add 1% to the loss, which this one just misses.
    gradual = first(loss=90 * plain.distance)
    assert gradual.size <= 1500 and gradual.distance < 0.7 * plain.distance
    assert first(loss=plain.distance).distance == plain.distance
