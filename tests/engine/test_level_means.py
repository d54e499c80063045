import numpy as np
import pandas as pd
import pytest

from gsgp_export import load
from gsgp_export.errors import InputWarning
from gsgp_export.expr.graph import lookups
from gsgp_export.schema.from_arrays import dataset_from_arrays
from gsgp_export.support.scores import rmse
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.derived import with_derived
from gsgp_export.training.options import TrainingOptions
from gsgp_export.training.problems import make_problem
from tests.generated import quick

LEVELS = 300
EFFECTS = 2 * np.random.default_rng(5).standard_normal(LEVELS)


def shops(rows, seed, effects=EFFECTS):
    rng = np.random.default_rng(seed)
    level, x = rng.integers(LEVELS, size=rows), rng.random(rows)
    frame = pd.DataFrame({"x": x, "town": [f"Town {k}" for k in level]})
    return frame, 5 * np.sin(5 * x) + effects[level] + 0.3 * rng.standard_normal(rows)


def problem_with_means(frame, y, **roles):
    config = TrainingConfig.of(TrainingOptions())
    data = with_derived(dataset_from_arrays(frame, y, **roles), config)
    return make_problem(data, data.measured_schema(), config)


def test_many_levels_are_one_feature_that_ignores_the_rows_own_target():
    frame, y = shops(3000, 0)
    before = problem_with_means(frame, y)
    assert before.values.shape == (2, 3000)
    y[7] += 20
    after, level = problem_with_means(frame, y), frame.town == frame.town[7]
    moved = np.abs(after.values[1] - before.values[1])
    assert moved[7] < 0.2 < 1 < np.median(moved[level])


def test_with_an_order_a_row_reads_only_earlier_ones():
    frame, y = shops(3000, 0)
    values = problem_with_means(frame, y, order=np.arange(3000)).values[1]
    assert not values[~frame.town.duplicated()].any()
    assert values[-100:].std() > 1


def test_levels_that_tell_nothing_stay_out_of_the_formula():
    frame, y = shops(2000, 0, np.zeros(LEVELS))
    assert not any(problem_with_means(frame, y).features[1].effects)


def test_a_category_alone_is_learnt_and_an_unseen_level_gets_the_mean():
    frame, y = shops(3000, 0)
    y -= 5 * np.sin(5 * frame.x)
    model = quick().fit(frame[["town"]], y)
    towns = pd.DataFrame({"town": [f"Town {k}" for k in range(LEVELS)]})
    assert rmse(model.predict(towns) - EFFECTS) < 0.3
    with pytest.warns(match="unseen"):
        assert model.predict(pd.DataFrame({"town": ["Elsewhere"]})) == pytest.approx(
            y.mean(), abs=0.3
        )


def test_a_file_with_many_levels_trains_resumes_and_exports(cli, tmp_path):
    (frame, y), (new, truth) = shops(3000, 0), shops(500, 1)
    frame.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    train = "train", "--data", tmp_path / "t.csv", "--effort", 0.05
    exports = [(f"to-{language}", "best.pkl") for language in ("python", "c", "onnx")]
    for command in [train, (*train, "--resume", "best.pkl"), *exports]:
        result = cli(*command)
        assert result.exit_code == 0, result.output
    assert rmse(load("best.pkl").predict(new) - truth) < 0.5


@pytest.fixture(scope="module")
def trained():
    return quick().fit(*shops(3000, 0)).model_


def test_a_readable_formula_has_the_table_and_counts_its_numbers_once(trained):
    row = trained.formulas.best_readable()
    assert "effect(town)" in row.text
    assert row.table_nodes == LEVELS + 1 > 100 >= row.nodes - row.table_nodes
    new, truth = shops(500, 1)
    assert rmse(trained.pick(row.number).predict(new) - truth) < 0.5
    assert trained.formulas[-1].nodes < 40_000


def train(cli, *options):
    frame, y = shops(3000, 0)
    frame.assign(y=y).to_csv("t.csv", index=False)
    result = cli("train", "--data", "t.csv", "--effort", 0.05, *options)
    assert result.exit_code == 0, result.output
    return load("best.pkl"), result.stderr


def test_after_the_refit_every_formula_has_the_one_table_from_all_rows(cli):
    record = train(cli)[0].record
    assert record.training.refitted
    tables = [node for each in record.formulas for node in lookups(each.graph.nodes)]
    assert len(set(tables)) == 1 < len(tables)


def test_every_level_keeps_its_effect():
    rng, count = np.random.default_rng(0), 6000
    level, effects = np.tile(np.arange(count), 3), rng.normal(size=count)
    frame = pd.DataFrame({"town": pd.Categorical([f"t{k:04}" for k in level])})
    problem = problem_with_means(frame, effects[level] + 0.1 * rng.normal(size=len(level)))
    assert rmse(problem.features[0].effects[1:] - effects) < 0.1


def test_a_budget_holds_the_table_or_says_that_it_cannot(cli):
    for budget in (400, 1500):
        roomy, told = train(cli, "--max-nodes", budget)
        assert roomy.effects
        assert roomy.n_nodes <= budget
        assert "no room" not in told
    tight, told = train(cli, "--max-nodes", LEVELS)
    assert "no room for the effects of 'town'" in told
    assert not tight.effects
    with pytest.warns(InputWarning, match="max_nodes has no room for the effects of 'town'"):
        quick(max_nodes=20).fit(*shops(3000, 0))


def test_a_refit_moves_a_long_tables_weight(trained):
    small = trained.pick(trained.formulas.best_readable().number)
    (frame, y), (new, truth) = shops(1500, 2, 1.5 * EFFECTS), shops(500, 3, 1.5 * EFFECTS)
    refitted = small.refit(frame, y)
    assert refitted.effects == small.effects
    assert rmse(refitted.predict(new) - truth) < 0.55 < rmse(small.predict(new) - truth)
