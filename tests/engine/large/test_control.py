import os
import signal
import threading

import joblib
import numpy as np
import pytest

from gsgp_export import GSGPError, load
from gsgp_export.engine.large.checkpoint import read_checkpoint
from gsgp_export.model import Model
from gsgp_export.schema.from_arrays import dataset_from_arrays
from gsgp_export.support.scores import rmse
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.options import TrainingOptions
from gsgp_export.training.train import Trainer
from tests.generated import noisy_surface, quick, surface, write_csv

X, y = noisy_surface(700)
PROBES = np.random.default_rng(9).random((1000, 4))


@pytest.fixture(scope="module")
def serial():
    return quick().fit(X, y).model_


def test_one_seed_gives_one_model_for_any_jobs(serial, monkeypatch):
    monkeypatch.setattr("gsgp_export.engine.large.workers._THREADED_ROWS", 0)
    assert quick(n_jobs=2).fit(X, y).model_.card.checksum == serial.card.checksum
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert quick().fit(X, y).model_.card.checksum == serial.card.checksum
    assert quick(random_state=1).fit(X, y).model_.formula.graph != serial.formula.graph


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_gives_the_same_model_though_a_worker_is_killed(serial, cli, tmp_path):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        victim, killed = min(client.run(os.getpid).values()), threading.Event()

        def kill_midway(done):
            if done > 0.3 and not killed.is_set():
                killed.set()
                threading.Timer(0.005, os.kill, (victim, signal.SIGKILL)).start()

        with joblib.parallel_config(backend="dask"):
            trainer = Trainer(TrainingConfig.of(TrainingOptions(effort=0.1)), progress=kill_midway)
            model = Model(trainer.train(dataset_from_arrays(X, y)).record)
        assert victim not in client.run(os.getpid, on_error="ignore").values()
        assert model.card.checksum == serial.card.checksum

        arguments = [
            "--data",
            write_csv(tmp_path / "t.csv", X, y),
            "--effort",
            0.1,
            "--test-size",
            0,
        ]
        result = cli("train", *arguments, "--scheduler", cluster.scheduler_address)
        assert result.exit_code == 0, result.output
        assert load("best.pkl").formula.graph == serial.formula.graph


def test_warm_start_carries_on_from_a_saved_model(tmp_path):
    quick(effort=0.01).fit(X, y).model_.save(tmp_path / "start.pkl")
    start, estimator = load(tmp_path / "start.pkl"), quick(warm_start=True)
    estimator.model_ = start
    estimator.fit(X, y)
    assert estimator.curve_[0].step == start.record.training.curve[-1].step > 0
    before, after = (rmse(m.predict(PROBES) - surface(PROBES)) for m in (start, estimator))
    assert after < before
    with pytest.raises(GSGPError, match="other inputs"):
        estimator.fit(X[:, :3], y)


@pytest.mark.parametrize(
    ("old", "new"), [('"seed":0', '"seed":-1'), ("[[0,", "[[9,"), ("]]}", "]")]
)
def test_a_damaged_checkpoint_is_refused(serial, old, new):
    text = serial.record.training.checkpoint
    damaged = text.replace(old, new)
    with pytest.raises(GSGPError, match="checkpoint is damaged"):
        read_checkpoint(damaged, 4)


def test_an_interrupt_returns_the_best_so_far():
    trainer = Trainer(TrainingConfig.of(TrainingOptions(effort=50)), test_size=0.2)
    trainer.progress = lambda done: done > 0.01 and trainer.interrupt()
    trained = trainer.train(dataset_from_arrays(X, y))
    assert len(trained.curve) < 5
    assert not trained.record.training.refitted
    assert trained.comparison.formula.rmse < trained.comparison.linear.rmse


def test_no_time_at_all_still_gives_a_model():
    estimator = quick(effort=100, max_time=1e-9).fit(X, y)
    assert len(estimator.curve_) == 1
    assert estimator.score(X, y) > 0.3


def test_a_row_without_weight_changes_nothing(serial):
    weights = np.append(np.ones(len(y)), 0)
    model = quick().fit(np.vstack([X, [1e6] * 4]), np.append(y, 1e9), weights).model_
    assert model.formula.graph == serial.formula.graph
    assert model.schema == serial.schema


def test_weights_decide_between_conflicting_rows():
    weights = np.tile([9.0, 1.0], len(y) // 2)
    shifted = y + np.tile([0.0, 2.0], len(y) // 2)
    bias = quick(loss="squared").fit(X, shifted, weights).predict(PROBES) - surface(PROBES)
    assert bias.mean() == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("budget", [1, 4, 30, 450, 1500, 9000])
def test_every_formula_keeps_the_node_budget(budget):
    model = quick(max_nodes=budget, bounds=(0, 99)).fit(X[:200], y[:200]).model_
    assert all(model.pick(k + 1).n_nodes <= budget for k in range(len(model.record.formulas)))


def test_the_default_is_the_smallest_formula_that_is_nearly_the_best(serial):
    errors = [formula.validation_rmse for formula in serial.record.formulas]
    sizes = [serial.pick(k + 1).n_nodes for k in range(len(errors))]
    assert sizes == sorted(sizes)
    default = serial.record.default
    assert errors[default] <= 1.01 * min(errors) and errors[default - 1] > 1.005 * min(errors)
