"""Running an ONNX graph on a block of rows at a time, so that a long batch takes bounded memory."""

from collections.abc import Callable

from onnx import GraphProto, NodeProto, ValueInfoProto, helper

from gsgp_export.exports.onnx.nodes import Nodes

# This many rows pay for a large model's nodes, and their values still fit in the processor's cache.
BLOCK_ROWS = 256
# Up to here a batch is not split, which would cost more than it saves.
_MOST_SHORT_ROWS = 128

# Adds and declares the results, given a tensor [rows, inputs] and whether that is a block.
Body = Callable[[str, bool], list[ValueInfoProto]]


def add_in_blocks(
    n: Nodes, rows: str, block: ValueInfoProto, body: Body, prefix: str
) -> tuple[list[ValueInfoProto], list[NodeProto]]:
    """Run `body` on `rows`, or on each `block` of them. Its results' names start with `prefix`.

    Returns the declared outputs, which lack the prefix, and the nodes that went into subgraphs.
    """
    with n.subgraph() as short_batch:
        results = body(rows, False)
    with n.subgraph() as each_block:
        body(block.name, True)
    outputs = [helper.make_value_info(r.name.removeprefix(prefix), r.type) for r in results]
    for result in results:
        # A block has fewer rows than the batch's N.
        result.type.tensor_type.shape.dim[0].Clear()
    with n.subgraph() as long_batch:
        joined = _scan(n, rows, helper.make_graph(each_block, "block", [block], results))
    is_long = n.add("Less", n.integers(_MOST_SHORT_ROWS), n.add("Shape", rows, end=1))
    then = helper.make_graph(long_batch, "long_batch", [], joined)
    otherwise = helper.make_graph(short_batch, "short_batch", [], results)
    names = [output.name for output in outputs]
    n.nodes.append(
        helper.make_node("If", [is_long], names, then_branch=then, else_branch=otherwise)
    )
    return outputs, [*short_batch, *each_block, *long_batch]


def _scan(n: Nodes, rows: str, body: GraphProto) -> list[ValueInfoProto]:
    """Run `body` on equal blocks of the rows, the last filled up with zeros, and join the results.

    SequenceMap needs no equal blocks, but in onnxruntime its time grows with their number squared.
    """
    total = n.add("Shape", rows, end=1)
    count = _divided_up(n, total, n.integers([BLOCK_ROWS]))
    height = _divided_up(n, total, count)
    spare = n.add("Sub", n.add("Mul", count, height), total)
    padded = n.add("Pad", rows, n.add("Mul", spare, n.integers([0, 0, 1, 0])))
    shape = n.add("Concat", count, height, n.add("Shape", rows, start=1), axis=0)
    blocks, stacks = n.add("Reshape", padded, shape), [f"{r.name}_stack" for r in body.output]
    n.nodes.append(helper.make_node("Scan", [blocks], stacks, body=body, num_scan_inputs=1))
    joined = []
    for stack, result in zip(stacks, body.output, strict=True):
        whole = n.add("Slice", n.add("Flatten", stack, axis=2), n.integers([0]), total)
        joined.append(helper.make_value_info(whole, result.type))
    return joined


def _divided_up(n: Nodes, x: str, y: str) -> str:
    """The quotient of two positive integers, rounded up."""
    one = n.integers([1])
    return n.add("Add", n.add("Div", n.add("Sub", x, one), y), one)
