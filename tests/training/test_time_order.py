"""Which tables run in time, and what follows for their splits."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from gsgp_export import GSGPError, GSGPRegressor, load
from gsgp_export.errors import InputWarning
from gsgp_export.schema.from_arrays import dataset_from_arrays
from gsgp_export.training.time_order import in_time_order

ROWS = 400
DAYS = pd.date_range("2022-03-01", periods=ROWS)


def order_of(table, split="auto", **roles):
    data = dataset_from_arrays(table.drop(columns="y"), table["y"], **roles)
    return in_time_order(data, split)[0].order


def scattered(seed=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, ROWS))
    return pd.DataFrame({"a": a, "b": b, "y": a + b + 0.1 * noise})


def log(seed=0):
    a, b, unseen = lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=(3, ROWS)))
    return pd.DataFrame({"a": a, "b": b, "y": a + b + unseen})


@pytest.mark.parametrize("seed", range(5))
def test_a_log_is_known_by_its_neighbours_until_it_is_shuffled(seed):
    np.testing.assert_array_equal(order_of(log(seed)), np.arange(ROWS))
    assert order_of(log(seed).assign(time=np.arange(ROWS) / 10)) is not None
    assert order_of(log(seed).sample(frac=1, random_state=seed)) is None


@pytest.mark.parametrize("column", ["a", "y"])
@pytest.mark.parametrize("seed", range(5))
def test_a_sorted_table_is_no_log(column, seed):
    table = scattered(seed)
    table["b"] = table["a"] + 0.1 * table["b"]
    assert order_of(table.sort_values(column)) is None


def test_curves_and_sweeps_are_no_logs():
    x = np.linspace(0, 20, ROWS)
    fast, slow = np.tile(np.arange(40.0), 10), np.repeat(np.arange(10.0), 40)
    to_and_fro = np.where(slow % 2, 39 - fast, fast)
    for table in (
        {"x": x, "y": np.sin(x)},
        {"time": x, "y": np.sin(x)},
        {"x": x, "phase": np.cos(x), "y": np.sin(x)},
        {"fast": fast, "slow": slow, "y": np.sin(fast / 6) + slow},
        {"fast": to_and_fro, "slow": slow, "y": np.sin(to_and_fro / 6) + slow},
    ):
        assert order_of(pd.DataFrame(table)) is None


def test_dates_give_the_order_in_either_direction_and_within_subjects():
    for dates in (DAYS, DAYS[::-1], np.tile(DAYS[:100], 4), np.repeat(DAYS[:100], 4)):
        order = order_of(scattered().assign(date=dates))
        np.testing.assert_array_equal(np.argsort(order), np.argsort(np.array(dates, float)))
    assert order_of(scattered().assign(date=np.random.default_rng(0).permutation(DAYS))) is None


def test_numbers_are_dates_only_under_such_a_name():
    seconds = 1.7e9 + 60 * np.arange(ROWS)
    np.testing.assert_array_equal(order_of(scattered().assign(unix_timestamp=seconds)), seconds)
    assert order_of(scattered().assign(updates=seconds)) is None


def test_a_clock_runs_on_past_midnight():
    clock = [f"{(18 + k) % 24}:00" for k in range(ROWS)]
    assert (np.diff(order_of(scattered().assign(at=clock))) > 0).all()
    assert (np.diff(order_of(scattered().assign(at=clock[::-1]))) < 0).all()


def test_the_option_forces_either_way():
    assert order_of(log(), "random") is None
    np.testing.assert_array_equal(order_of(scattered(), "latest"), np.arange(ROWS))
    with pytest.raises(GSGPError, match="no effect"):
        order_of(log(), "random", order=np.arange(ROWS))


def test_groups_that_run_side_by_side_come_first():
    assert order_of(log(), groups=np.arange(ROWS) // 10) is not None
    assert order_of(log(), groups=np.arange(ROWS) % 10) is None
    with pytest.raises(GSGPError, match="side by side"):
        order_of(log(), "latest", groups=np.arange(ROWS) % 10)


def test_the_error_is_that_of_the_latest_rows():
    table = scattered()
    table.loc[0.8 * ROWS :, "y"] += 2
    options = {"test_size": 0.2, "max_nodes": 10, "effort": 0.1, "random_state": 0}
    model = GSGPRegressor(split="latest", **options).fit(table[["a", "b"]], table["y"]).model_
    assert model.card.held_out.rmse == pytest.approx(2, abs=0.1)


def test_the_estimator_says_so():
    with pytest.warns(InputWarning, match="as in a log"):
        GSGPRegressor(max_nodes=10, effort=0.1).fit(log()[["a", "b"]], log()["y"])


def test_train_says_so_and_takes_no_bare_counter_as_an_input(cli):
    log().assign(step=np.arange(ROWS) + 501).to_csv("t.csv", index=False)
    train = ("train", "--data", "t.csv", "--target", "y", "--max-nodes", 10, "--effort", 0.1)
    assert "as in a log" in cli(*train, "--drop", "step").stderr
    assert "as in a log" not in cli(*train, "--drop", "step", "--split", "random").stderr
    cli(*train, "--order-by", "step")
    assert load("best.pkl").schema.names == ["a", "b"]
    cli(*train, "--order-by", "step", "--input", "step")
    assert load("best.pkl").schema.columns[2].derived == ("trend",)


@pytest.mark.parametrize(("split", "scored_rows"), [("latest", ROWS // 5), ("random", ROWS)])
def test_the_command_scores_a_typed_formula_by_the_split_given(cli, split, scored_rows):
    log().to_csv("rows.csv", index=False)
    cli("train", "--data", "rows.csv", "--formula", "c*a + d*b", "--split", split)
    assert load("best.pkl").formula.held_out.rows == scored_rows
