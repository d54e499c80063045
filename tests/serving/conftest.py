import pytest
from starlette.testclient import TestClient

from gsgp_export.serving import catalog, create_app
from tests.serving.served import linear, write


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """A client for an app that serves the model from best.onnx."""
    monkeypatch.delenv("GSGP_EXPORT_TOKEN", raising=False)
    monkeypatch.setattr(catalog, "POLL_SECONDS", 0.02)

    def client(model=None, **options):
        path = write(tmp_path / "best.onnx", model or linear())
        return TestClient(create_app(path, **{"reload": False} | options))

    return client
