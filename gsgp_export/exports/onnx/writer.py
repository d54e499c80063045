"""The ONNX file: its inputs, outputs and metadata around the plan's nodes."""

from functools import partial

import msgspec
from onnx import NodeProto, TensorProto, ValueInfoProto, helper

from gsgp_export import onnx_model
from gsgp_export.exports.job import ExportFiles, ExportJob
from gsgp_export.exports.onnx import OnnxOptions
from gsgp_export.exports.onnx.blocks import BLOCK_ROWS, add_in_blocks
from gsgp_export.exports.onnx.graph import add_plan
from gsgp_export.exports.onnx.nodes import Nodes
from gsgp_export.expr.plan import TensorPlan, make_plan
from gsgp_export.expr.size import node_sizes
from gsgp_export.runtime.outputs import OUTPUT_NAMES, PREDICTION, NamedOutput
from gsgp_export.schema.schema import Column

IR_VERSION, OPSET, ML_OPSET = 8, 17, 3
_OUTPUTS = tuple(map(onnx_model.tensor_name, OUTPUT_NAMES))
# Besides one tensor for each step, about this many of the widest are alive at once.
_SCRATCH_TENSORS = 2
# A graph stays plain if a million rows take under 1 GB or the formula is readable.
_MOST_PLAIN_ROW_BYTES, _MOST_PLAIN_NODES = 800, 100


def write(job: ExportJob[OnnxOptions]) -> ExportFiles:
    names = _input_names(job)
    prefix = "t"
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    n = Nodes(job.options.dtype, prefix)
    inputs, rows = _inputs(n, job, names)
    plans = {name: make_plan(output.graph) for name, output in job.outputs.items()}
    row_bytes = _row_bytes(plans[PREDICTION], n.dtype.itemsize)
    size = max(node_sizes(job.graph.nodes))
    is_small = row_bytes <= _MOST_PLAIN_ROW_BYTES or size <= _MOST_PLAIN_NODES
    if is_small or job.options.plain_graph:
        outputs, body = _add_outputs(n, job, plans, "", rows, False), list[NodeProto]()
        note = f"A batch takes about {row_bytes:,} bytes of memory per row."
    else:
        outputs, body = _add_outputs_in_blocks(n, job, plans, rows)
        note = f"A long batch runs up to {BLOCK_ROWS} rows at a time, so it takes little memory."
    domains = {"": OPSET} | {node.domain: ML_OPSET for node in n.nodes if node.domain}
    read = {name for node in [*n.nodes, *body] for name in node.input}
    constants = [tensor for tensor in n.initializers if tensor.name in read]
    model = helper.make_model(
        helper.make_graph(n.nodes, "formula", inputs, outputs, constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*domain) for domain in domains.items()],
        producer_name="gsgp-export",
        doc_string="\n".join(job.header()),
    )
    helper.set_model_props(model, _metadata(job, row_bytes, has_blocks=bool(body)))
    return ExportFiles({job.name: sealed(model.SerializeToString())}, (note,))


def sealed(data: bytes) -> bytes:
    """The file, ending with the digest of the rest."""
    return data[: -onnx_model.DIGEST_LENGTH] + onnx_model.digest(data)


def _row_bytes(plan: TensorPlan, value_bytes: int) -> int:
    values = len(plan.owners) + _SCRATCH_TENSORS * max(step.width for step in plan.steps)
    return max(values, 1) * value_bytes


def _add_outputs(
    n: Nodes,
    job: ExportJob[OnnxOptions],
    plans: dict[str, TensorPlan],
    prefix: str,
    rows: str,
    is_block: bool,
) -> list[ValueInfoProto]:
    """Compute every output from a tensor [rows, inputs], and declare it."""
    matrix, tensors = n.add("Transpose", rows), dict[str, str]()
    for name, output in job.outputs.items():
        sources = [matrix] * output.reads_row
        sources += [tensors[PREDICTION]] if output.reads_predictions else []
        source = sources[0] if len(sources) == 1 else n.add("Concat", *sources, axis=0)
        tensors[name] = add_plan(n, plans[name], source, is_block)
    return [
        _output(n, prefix + onnx_model.tensor_name(name), output, tensors[name])
        for name, output in job.outputs.items()
    ]


def _add_outputs_in_blocks(
    n: Nodes, job: ExportJob[OnnxOptions], plans: dict[str, TensorPlan], rows: str
) -> tuple[list[ValueInfoProto], list[NodeProto]]:
    """The declared outputs, and the nodes that went into subgraphs."""
    prefix, width = f"{n.prefix}_", len(job.card.schema.columns)
    block = helper.make_tensor_value_info(f"{prefix}block", _number_type(n), [None, width])
    return add_in_blocks(n, rows, block, partial(_add_outputs, n, job, plans, prefix), prefix)


def _input_names(job: ExportJob[OnnxOptions]) -> list[str]:
    if not job.options.named_inputs:
        return ["X"]
    names = job.card.schema.names
    for position, name in enumerate(names):
        while not name or name in _OUTPUTS or name in names[:position] + names[position + 1 :]:
            name += "_"
        names[position] = name
    return names


def _inputs(
    n: Nodes, job: ExportJob[OnnxOptions], names: list[str]
) -> tuple[list[ValueInfoProto], str]:
    """The graph's inputs, and their values as one tensor [rows, inputs]."""
    columns = job.card.schema.columns
    if not job.options.named_inputs:
        declared = helper.make_tensor_value_info("X", _number_type(n), ["N", len(columns)])
        return [declared], "X"
    inputs, numbers = [], []
    for name, column in zip(names, columns, strict=True):
        is_text = column.kind == "category"
        kind = TensorProto.STRING if is_text else _number_type(n)
        inputs.append(helper.make_tensor_value_info(name, kind, ["N", 1]))
        numbers.append(_category_index(n, name, column) if is_text else name)
    return inputs, n.add("Concat", *numbers, axis=1)


def _category_index(n: Nodes, name: str, column: Column) -> str:
    index = n.add(
        "LabelEncoder",
        name,
        domain="ai.onnx.ml",
        keys_strings=column.categories,
        values_int64s=list(range(len(column.categories))),
        default_int64=-1,
    )
    return n.add("Cast", index, to=_number_type(n))


def _output(n: Nodes, name: str, output: NamedOutput, tensor: str) -> ValueInfoProto:
    """Declare an output of shape [N, width], made from a tensor [width, rows]."""
    kind = _number_type(n)
    if output.is_integer:
        kind = TensorProto.INT64
        tensor = n.add("Cast", tensor, to=kind)
    if output.width == 1:
        n.nodes.append(helper.make_node("Reshape", [tensor, n.integers([-1, 1])], [name]))
    else:
        n.nodes.append(helper.make_node("Transpose", [tensor], [name]))
    return helper.make_tensor_value_info(name, kind, ["N", output.width])


def _number_type(n: Nodes) -> int:
    return helper.np_dtype_to_tensor_dtype(n.dtype)


def _metadata(job: ExportJob[OnnxOptions], row_bytes: int, has_blocks: bool) -> dict[str, str]:
    return {
        onnx_model.CARD_KEY: msgspec.json.encode(job.card).decode(),
        onnx_model.ROW_BYTES_KEY: str(row_bytes),
        **({onnx_model.BLOCK_ROWS_KEY: str(BLOCK_ROWS)} if has_blocks else {}),
        onnx_model.DIGEST_KEY: "0" * onnx_model.DIGEST_LENGTH,
    }
