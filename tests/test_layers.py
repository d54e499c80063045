import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parent.parent / "gsgp_export"
ABOVE = ["symbolic", "targets", "serving", "report", "training", "model", "estimator", "cli"]
FORBIDDEN = {
    "expr": [*ABOVE, "engine", "data"],
    "data": [*ABOVE, "engine"],
    "engine": [*ABOVE, "sympy", "onnx", "onnxruntime", "click"],
    "targets": ["engine", "training", "cli"],
}


def imports(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                    yield name.removeprefix("gsgp_export.").split(".")[0]


def modules_loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(result.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_imports_point_one_way(layer):
    assert not set(imports(layer)) & set(FORBIDDEN[layer])


def test_help_loads_nothing_heavy():
    code = "from gsgp_export.cli.main import main; main(['--help'], standalone_mode=False)"
    assert not modules_loaded_by(code) & {"numpy", "pandas", "sympy", "sklearn", "rich"}


def test_training_never_waits_for_sympy():
    code = "import gsgp_export.training.train, gsgp_export.cli.train_summary"
    assert not modules_loaded_by(code) & {"sympy", "onnx", "sklearn"}
