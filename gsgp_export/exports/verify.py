"""Run an export that already exists, and compare it with its model."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from gsgp_export.errors import GSGPError
from gsgp_export.exports.check.compare import Agreement
from gsgp_export.exports.check.targets import check_for
from gsgp_export.exports.registry import find_language
from gsgp_export.exports.stamp import Stamp
from gsgp_export.exports.trial import Trial
from gsgp_export.onnx_model import read_export
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.support.arrays import Floats
from gsgp_export.support.files import StrPath


def verify(
    path: StrPath,
    find_reference: Callable[[Stamp], GraphPredictor | None],
    data: Floats | None = None,
) -> Agreement:
    """Repeat an export's check, in the language and with the options that its stamp states.

    Parameters
    ----------
    path : str or path-like
        The export, whose code is run.
    find_reference : callable
        Gives the formula that a stamp names, or None if the stamp is another model's.
    data : ndarray, optional
        Further rows, encoded.
    """
    file = Path(path)
    stamp = Stamp.find(read_export(file), str(file))
    language, reference = find_language(stamp.language), find_reference(stamp)
    if reference is None:
        raise GSGPError(
            f"{file} was exported from another model, whose checksum begins {stamp.checksum[:12]}. "
            "Give that model, or export this one again."
        )
    if not stamp.skips_unused:
        card = msgspec.structs.replace(reference.card, unused=())
        reference = GraphPredictor(reference.graph, card)
    options = language.parse_options(stamp.options)
    check = check_for(reference, options, data)

    def read(name: str) -> bytes:
        return read_export(file.with_name(name))

    runs = language.runner.run(Trial(file.name, read, options, reference.schema, check.X))
    if not runs:
        lacking = language.lacks(options)
        raise GSGPError(f"Cannot check {file}: there is no {lacking}. {language.remedy}.")
    return check.judge(runs)
