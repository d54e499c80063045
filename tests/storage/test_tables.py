import json
import pickle

import pytest
from msgspec.structs import replace

from gsgp_export import GSGPError, Model, load
from gsgp_export.storage import store, tables
from tests.exports.models import beam, with_effects


@pytest.fixture
def model():
    record = with_effects(beam(), map("s{}".format, range(500))).record
    return Model(replace(record, formulas=record.formulas * 10))


def stored(model, path):
    model.save(path)
    return json.loads(pickle.loads(path.read_bytes())["model"])


def test_a_table_is_written_once_and_the_model_loads_the_same(model, tmp_path):
    assert list(map(len, stored(model, tmp_path / "m.pkl")["tables"])) == [501, 501, 6]
    loaded = load(tmp_path / "m.pkl")
    assert (loaded.record, loaded.card.checksum) == (model.record, model.card.checksum)
    assert "tables" not in stored(beam(), tmp_path / "m.pkl")


@pytest.mark.parametrize(
    ("args", "values", "cause"),
    [
        ([3], [3], "table does not exist"),
        ([3], [0.5], "table does not exist"),
        ([3], [], "table does not exist"),
        ([3], [2], "no table of a category's levels"),
        ([0], [0], "no table of a category's levels"),
        ([-2], [0], "no table of a category's levels"),
        ([5], [0], "no table of a category's levels"),
        ([3, 3], [0], "no table of a category's levels"),
    ],
)
def test_a_lookup_must_fit_its_category(model, tmp_path, args, values, cause):
    contents = stored(model, path := tmp_path / "m.pkl")
    nodes = contents["formulas"][0]["graph"]["nodes"]
    next(node for node in nodes if node[0] == "lookup")[1:] = args, values
    path.write_bytes(store._pickled(json.dumps(contents).encode()))
    with pytest.raises(GSGPError, match=cause):
        load(path)


def test_a_small_file_cannot_stand_for_endless_effects(model, tmp_path, monkeypatch):
    model.save(tmp_path / "m.pkl")
    monkeypatch.setattr(tables, "MAX_EFFECTS", 10_000)
    with pytest.raises(GSGPError, match="limit of 10,000 effects"):
        load(tmp_path / "m.pkl")
