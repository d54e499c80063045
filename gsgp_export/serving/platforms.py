"""The requests of hosting platforms: `instances` for Vertex AI and KServe V1, and SageMaker's."""

import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
from starlette.responses import Response

from gsgp_export.runtime.outputs import PREDICTION
from gsgp_export.serving.call import PredictionJob, PredictionRequest
from gsgp_export.serving.parsing import parse
from gsgp_export.serving.predict import encode_rows, query_level, read_csv, read_rows
from gsgp_export.serving.version import Answer, Version

_EXPECTED = 'Send {"instances": [{"column": value, ...}]}.'
# The one header of a reply that SageMaker hands on to its caller, and its limit.
_ATTRIBUTES, _MOST_ATTRIBUTES = "x-amzn-sagemaker-custom-attributes", 1024
_FIRST_KEY = re.compile(rb'\s*\{\s*"(instances|rows)"')


class _InstanceParameters(msgspec.Struct):
    interval: float | None = None


class _InstancesBody(msgspec.Struct):
    instances: list[dict[str, Any] | list[Any]]
    parameters: _InstanceParameters | None = None


class _BodyKeys(msgspec.Struct):
    """Tells the two kinds of JSON body apart without decoding their rows."""

    instances: msgspec.Raw = msgspec.Raw()


_INSTANCES, _KEYS = msgspec.json.Decoder(_InstancesBody), msgspec.json.Decoder(_BodyKeys)


def vertex_routes(kind: str) -> list[str]:
    """The path that Vertex AI chose for "PREDICT" or "HEALTH", if it runs this server."""
    return list(filter(None, [os.environ.get(f"AIP_{kind}_ROUTE")]))


def read_instances(call: PredictionRequest, body: bytes) -> PredictionJob:
    """Read `{"instances": [...]}`, to be answered with one item for each instance."""
    call.limits.check_json(body, len(call.version.schema.columns))
    request = parse(body, _INSTANCES, _EXPECTED)
    level = request.parameters.interval if request.parameters else None
    level = query_level(call.query) if level is None else level
    matrix = encode_rows(call, request.instances, body)
    return PredictionJob(matrix, level, partial(_instances_reply, call.version))


def read_invocation(call: PredictionRequest, body: bytes) -> PredictionJob:
    """Read CSV, `instances` or `rows`. The reply is of the same kind, unless Accept names one."""
    accept = call.headers.get(b"accept", b"").lower()
    if b"json" in accept or not (call.is_csv or b"text/csv" in accept):
        return _read_any(call, body)
    if not call.is_csv:
        return _read_any(call, body)._replace(reply=partial(_csv_reply, []))
    matrix, notes = read_csv(call, body)
    return PredictionJob(matrix, query_level(call.query), partial(_csv_reply, notes))


def _read_any(call: PredictionRequest, body: bytes) -> PredictionJob:
    has_instances = not call.is_csv and _has_instances(call, body)
    return read_instances(call, body) if has_instances else read_rows(call, body)


def _has_instances(call: PredictionRequest, body: bytes) -> bool:
    """The first key nearly always tells, which spares a pass over the rows."""
    if first := _FIRST_KEY.match(body):
        return first[1] == b"instances"
    call.limits.check_json(body, len(call.version.schema.columns))
    return bool(parse(body, _KEYS, _EXPECTED).instances)


def _instances_reply(version: Version, answer: Answer) -> Response:
    # Vertex AI passes on `predictions` alone, so an interval must travel inside it.
    columns = {name: values.tolist() for name, values in answer.outputs.items()}
    if version.card.others:
        columns = {
            name: [dict(zip(version.targets, row, strict=True)) for row in rows]
            for name, rows in columns.items()
        }
    predictions = columns[PREDICTION]
    if len(columns) > 1:
        rows = zip(*columns.values(), strict=True)
        predictions = [dict(zip(columns, row, strict=True)) for row in rows]
    reply = {"predictions": predictions, "warnings": answer.warnings}
    reply |= version.identity
    return Response(msgspec.json.encode(reply), media_type="application/json")


def _csv_reply(notes: list[str], answer: Answer) -> Response:
    """A line for each row and no header, as a batch transform joins replies to inputs by line."""
    rows = np.column_stack(list(answer.outputs.values())).tolist()
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows)
    warnings = quote(" ".join(notes + answer.warnings), safe=" ',.:;()=")[:_MOST_ATTRIBUTES].strip()
    return Response(
        text, headers={_ATTRIBUTES: warnings} if warnings else None, media_type="text/csv"
    )
