"""The long middle of a large file, parsed by pandas on several threads.

pandas pads a short row without a word, so a piece that may hold one, or anything else out of the
ordinary, is handed back to be read line by line.
"""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from gsgp_export.data.blocks import empty_rows
from gsgp_export.data.cells import Cells, is_floats
from gsgp_export.data.coded import Coded
from gsgp_export.data.numerals import EXACT_INTEGERS, PLAIN_GAPS

_THREADS = min(4, os.cpu_count() or 1)


class Plan(NamedTuple):
    width: int
    separator: str
    # None while nothing has shown it.
    decimal: str | None
    # pandas' dtype for each column that is to stay text.
    texts: dict[int, str]


def parse_ahead(
    pieces: Iterable[str], plan: Callable[[], Plan | None]
) -> Iterator[tuple[str, list[Cells] | None]]:
    """Each piece of text in order, with its columns if it is ordinary and there is a plan."""
    pending: deque[tuple[str, Future[list[Cells] | None]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for text in pieces:
            current = plan()
            if current is not None:
                pending.append((text, pool.submit(_parse, text, current)))
            while len(pending) > (0 if current is None else _THREADS):
                earlier, columns = pending.popleft()
                yield earlier, columns.result()
            if current is None:
                yield text, None
        for earlier, columns in pending:
            yield earlier, columns.result()


def _parse(text: str, plan: Plan) -> list[Cells] | None:
    if plan.decimal is None and "." in text:
        return None
    data = text.encode(errors="replace")
    try:
        frame = _frame(data, plan)
    except (ValueError, OverflowError):
        return None
    rows, stride = frame.shape
    if stride < plan.width or rows != _count(data, "\n") + (not data.endswith(b"\n")):
        return None
    columns = [_cells(series) for _, series in frame.items()]
    if any(len(empty_rows([cells])) < rows for cells in columns[plan.width :]):
        return None
    # A row that was padded ends in a gap.
    if len(empty_rows(columns[-1:])):
        texts = ("".join(map(str, c)) for c in columns if '"' in text and not is_floats(c))
        marks = _count(data, plan.separator) - sum(t.count(plan.separator) for t in texts)
        if plan.separator == " " or marks != rows * (stride - 1) or len(empty_rows(columns)):
            return None
    return columns[: plan.width]


def _frame(data: bytes, plan: Plan) -> Any:
    import pandas as pd

    always_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    return pd.read_csv(
        io.BytesIO(data),
        sep=r"\s+" if plan.separator == " " else plan.separator,
        header=None,
        decimal=plan.decimal or ".",
        dtype=plan.texts,
        na_values={k: PLAIN_GAPS for k in range(plan.width + 1) if k not in plan.texts},
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        **({} if always_exact else {"float_precision": "round_trip"}),
    )


def _cells(series: Any) -> Cells:
    if series.dtype.name == "category":
        # The code -1 is a cell that pandas made up.
        levels = [*series.array.categories.tolist(), None]
        return Coded(levels, series.array.codes.astype(np.int32) % len(levels))[:]
    values = series.to_numpy()
    kind = values.dtype.kind
    if kind in "fb" or (
        kind == "i" and -EXACT_INTEGERS < values.min() <= values.max() < EXACT_INTEGERS
    ):
        return values.astype(np.float64, copy=False)
    return values.tolist()


def _count(data: bytes, mark: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))
