import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from gsgp_export.cli.main import main

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("GSGP_EXPORT_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "data").is_dir():
        pytest.skip("set GSGP_EXPORT_DATA to the folder that holds data/ and tables/")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*args, input=None):
        return CliRunner().invoke(main, list(map(str, args)), input, catch_exceptions=False)

    return run
