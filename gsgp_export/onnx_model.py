"""Run one of our ONNX exports, with nothing but the file itself."""

import hashlib
import os
from typing import Any

import msgspec
import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.outputs import PREDICTION
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.schema.checks import check_schema
from gsgp_export.schema.schema import Column
from gsgp_export.support.arrays import Floats
from gsgp_export.support.files import GENERATED_MARK, StrPath

CARD_KEY = "gsgp_export.card"
ROW_BYTES_KEY = "gsgp_export.bytes_per_row"
# Only in a file that splits a long batch by itself.
BLOCK_ROWS_KEY = "gsgp_export.block_rows"
# The last entry of the metadata, and so the end of the file: the SHA-256 of all that precedes it.
DIGEST_KEY = "gsgp_export.sha256"
DIGEST_LENGTH = 64
# The name that scikit-learn's converter gives to a regressor's output.
_PREDICTION_TENSOR = "variable"

_BLOCK_BYTES = 6 << 20
_FEWEST_ROWS = 32
# Such a file gets this many of its blocks at a time, which bounds its copy of the rows.
_BLOCKS_PER_RUN = 16
_NUMBER_TYPES = {"tensor(double)": np.float64, "tensor(float)": np.float32}


def tensor_name(output: str) -> str:
    """The name of a model's output in an ONNX file and in the Open Inference Protocol."""
    return _PREDICTION_TENSOR if output == PREDICTION else output


def digest(data: bytes) -> bytes:
    """The digest that an unchanged export ends with."""
    return hashlib.sha256(data[:-DIGEST_LENGTH]).hexdigest().encode()


class OnnxModel(Predictor):
    """One of our ONNX exports, run by onnxruntime. Threads may share it.

    It has `predict`, `predict_interval` and `check`, whichever outputs it was exported with.

    Parameters
    ----------
    source : str, path-like or bytes
        The file, or its contents.
    name : str, optional
        What error messages call it. The default is its path.
    threads : int, optional
        The threads that one run may use. By default onnxruntime chooses.

    Attributes
    ----------
    card : Card
        The schema, checksum, policy, limits, held-out scores and calibration, from the metadata.
    session : onnxruntime.InferenceSession
        The loaded file.
    bytes_per_row : int
        The memory that one row of a batch takes.

    Raises
    ------
    GSGPError
        If the file cannot be read, is not from gsgp-export, or was changed after export.
    """

    def __init__(
        self, source: StrPath | bytes, *, name: str | None = None, threads: int | None = None
    ) -> None:
        data = source if isinstance(source, bytes) else read_export(source)
        name = name or ("The ONNX model" if isinstance(source, bytes) else os.fspath(source))
        _require_ours(data, name)
        try:
            self.session = open_session(data, threads)
            metadata = self.session.get_modelmeta().custom_metadata_map
            self.card = msgspec.json.decode(metadata[CARD_KEY], type=Card)
            for target in self.card.targets:
                check_schema(target.schema)
            self.bytes_per_row = int(metadata[ROW_BYTES_KEY])
            fitting = max(_FEWEST_ROWS, _BLOCK_BYTES // self.bytes_per_row)
            self._block_rows = _BLOCKS_PER_RUN * int(metadata.get(BLOCK_ROWS_KEY, 0)) or fitting
            self._dtype = _NUMBER_TYPES[self.session.get_outputs()[0].type]
        # onnxruntime's errors share no narrower base class.
        except Exception as error:
            raise GSGPError(f"{name} does not load: {error}. Export the model again.") from error
        inputs = self.session.get_inputs()
        self._names = [tensor.name for tensor in inputs]
        self._is_matrix = len(inputs) == 1 and inputs[0].type in _NUMBER_TYPES

    def compute(self, X: Floats) -> Floats:
        """Predict encoded rows with onnxruntime; see `Predictor.compute`."""
        return self.run(_PREDICTION_TENSOR, X)

    def run(self, output: str, X: Floats) -> Floats:
        """Compute one of the file's own outputs, a block of rows at a time.

        Parameters
        ----------
        output : str
            "variable", or "flags", "lower" or "upper" if the file was exported with them.
        X : ndarray of shape (n_rows, n_columns)
            As for `compute`.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, width) for an output of several columns
        """
        if len(X) <= self._block_rows:
            values = self.session.run([output], self.feed(X))[0].astype(float, copy=False)
            return values.ravel() if values.shape[1] == 1 else values
        starts = range(0, len(X), self._block_rows)
        return np.concatenate([self.run(output, X[at : at + self._block_rows]) for at in starts])

    def feed(self, X: Floats) -> dict[str, Any]:
        """Make the session's inputs.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            As for `compute`.

        Returns
        -------
        dict of str to ndarray
            The matrix in the file's precision, or a tensor for each column if inputs are named.
        """
        if X.dtype != self._dtype:
            with np.errstate(over="ignore"):
                X = X.astype(self._dtype)
        if self._is_matrix:
            return {self._names[0]: X}
        return {
            name: _labels(column, values) if column.kind == "category" else values
            for name, column, values in zip(
                self._names, self.schema.columns, X.T[:, :, None], strict=True
            )
        }


def read_export(path: StrPath, size: int = -1) -> bytes:
    """Read a file, or its first `size` bytes, raising GSGPError if that fails."""
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError as error:
        raise GSGPError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _require_ours(data: bytes, name: str) -> None:
    if not (data.startswith(b"\x08") and GENERATED_MARK.encode() in data):
        raise GSGPError(f"{name} is not an ONNX file from gsgp-export. Make one with to-onnx.")
    if not data.endswith(digest(data)):
        raise GSGPError(f"{name} is damaged, or was changed after export. Export the model again.")


def open_session(data: bytes, threads: int | None) -> Any:
    """Load any ONNX file on the CPU."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def _labels(column: Column, indices: Floats) -> np.ndarray:
    """Categories as text, with a label longer than any of them for an invalid index."""
    count = len(column.categories)
    labels = np.array([*column.categories, max(column.categories, key=len) + "?"], dtype=object)
    return labels[np.where(np.isin(indices, range(count)), indices, count).astype(np.intp)]
