"""Holds the numbers of docs/limits.md to the code: an input at each limit passes it, and one beyond is refused."""

import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")


def stated(subject):
    """The number in the row that begins with these words."""
    (cell,) = re.findall(rf"^\| {re.escape(subject)}[^|]*\| ([^|]+) \|", PAGE, re.MULTILINE)
    if power := re.match(r"2\^(\d+)", cell):
        return 2 ** int(power[1])
    return int(cell.split()[0].replace(",", ""))


def refusal(action):
    try:
        action()
    except mx.MXNetError as error:
        return str(error)
    return ""


def assert_limit(subject, action, message):
    """`action` takes a size. At the limit it may fail in another way, if a sound input would cost too much."""
    limit = stated(subject)
    message = message.format(limit)
    assert message in refusal(lambda: action(limit + 1))
    assert message not in refusal(lambda: action(limit))


def field(number, payload):
    """Of Protocol Buffers."""
    length, size = b"", len(payload)
    while size > 127:
        length, size = length + bytes([size % 128 + 128]), size // 128
    key = bytes([number * 8 + 2]) if number < 16 else bytes([number * 8 % 128 + 130, number // 16])
    return key + length + bytes([size]) + payload


def onnx_node(op, source=b"x", target=b"y", extra=b""):
    return field(1, source) + field(2, target) + field(4, op) + extra


def load_onnx(graph, functions=b""):
    ends = field(11, field(1, b"x") + field(2, field(1, b"\x08\x01"))) + field(12, field(1, b"y"))
    return mx.Model.from_bytes(b"\x08\x08" + field(8, b"\x10\x12") + field(7, graph + ends) + functions)


def load_calls(depth, calls):
    """Of functions that each call the next so many times."""
    functions = b""
    for level in range(1, depth + 1):
        callee = b"F%d" % (level + 1) if level < depth else b"Relu"
        names = [b"x", *(b"t%d" % call for call in range(1, calls)), b"y"]
        body = b"".join(field(7, onnx_node(callee, *names[call : call + 2])) for call in range(calls))
        functions += field(25, field(1, b"F%d" % level) + field(4, b"x") + field(5, b"y") + body)
    return load_onnx(field(1, onnx_node(b"F1")), functions)


# The text is malformed from its start, so that what passes the limit is not parsed either.
def load_nodes(count):
    return mx.sym.load_json('{, "nodes": [' + "{}," * count)


def load_inputs(count):
    return mx.sym.load_json('{, "nodes": [{"inputs": [' + "[]," * count)


def test_the_nodes_of_a_graph():
    message = "more than the limit of {} nodes"
    assert_limit("Nodes", load_nodes, message)
    assert_limit("Nodes", lambda count: load_onnx(field(1, b"") * count), message)


def test_functions_are_measured_before_they_expand():
    assert f"limit of {stated('Nodes')} nodes" in refusal(lambda: load_calls(90, 2))
    assert load_calls(5, 2).predictor().run(np.array([-1, 2]))[0].tolist() == [0, 2]


def test_the_operands_of_a_graph():
    message = "more than the limit of {} inputs and outputs"
    assert_limit("Inputs and outputs of all", load_inputs, message)
    # The graph's own input and output count too.
    assert_limit("Inputs and outputs of all", lambda count: load_onnx(field(1, b"\x08\x00" * (count - 2))), message)


def test_a_small_file_cannot_ask_for_outputs_without_end():
    split = {"op": "SliceChannel", "name": "s", "attrs": {"num_outputs": "100000"}}
    nodes = [{"op": "null", "name": "x", "inputs": []}] + [{**split, "inputs": [[at, 0]]} for at in range(10_000)]
    message = refusal(lambda: mx.sym.load_json(json.dumps({"nodes": nodes, "heads": [[10_000, 0]]})))
    assert f"limit of {stated('Inputs and outputs of all')} inputs and outputs" in message


def test_a_graph_that_a_program_builds_has_the_same_limits():
    data = mx.sym.var("data")
    wide = [mx.sym.split(data, num_outputs=stated("Inputs and outputs of all") // 10)[0] for _ in range(10)]
    assert mx.sym.Group(wide[1:]).list_arguments() == ["data"]
    assert "more than the limit" in refusal(mx.sym.Group(wide).tojson)


def test_the_length_of_a_name():
    assert_limit("Bytes in the name", lambda size: mx.sym.var("n" * size), "the limit is {}")


def test_the_axes_of_a_tensor():
    assert_limit("Axes", lambda rank: mx.nd.zeros((1,) * rank), "expected 0 to {}")
    assert_limit("Axes", lambda rank: mx.sym.var("x", shape=(1,) * rank), "expected extents")
    assert_limit("Axes", lambda rank: mx.nd.expand_dims(mx.nd.zeros((1,) * (rank - 1)), 0), "at most {}")


def test_the_elements_of_a_tensor():
    assert_limit("Elements of a tensor", mx.nd.zeros, "too many elements: the limit is {}")


def test_the_taps_of_a_resize():
    wide = stated("Taps to resize") + 1
    message = refusal(lambda: mx.nd.contrib.BilinearResize2D(mx.nd.zeros((1, 1, 1, 4)), height=1, width=wide))
    assert f"limit of {wide - 1} taps" in message


def test_the_nesting_of_json(tmp_path):
    def lists(depth):
        return '{"a": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    def load_safetensors(depth):
        path = tmp_path / "deep.safetensors"
        path.write_bytes(struct.pack("<Q", len(lists(depth))) + lists(depth).encode())
        mx.nd.load(path)

    assert_limit("Nesting of JSON", lambda depth: mx.sym.load_json(lists(depth)), "nests more than {} deep")
    assert_limit("Nesting of JSON", load_safetensors, "nests more than {} deep")


def test_a_tuple_does_not_nest():
    assert "expected a value of type" in refusal(lambda: mx.sym.var("x").reshape("(" * 10**6 + "1" + ")" * 10**6))


def test_the_nesting_of_onnx_graphs():
    def load(depth):
        graph = b""
        for _ in range(depth - 1):
            graph = field(1, onnx_node(b"If", extra=field(5, field(1, b"then_branch") + field(6, graph))))
        load_onnx(graph)

    assert_limit("Nesting of ONNX graphs", load, "nested more than {} deep")


def test_the_nesting_of_onnx_functions():
    assert_limit("Nesting of ONNX function calls", lambda depth: load_calls(depth, 1), "nest more than {} deep")
    load_calls(stated("Nesting of ONNX function calls"), 1)


def test_a_loop_over_a_wide_symbol_lists_no_outputs(monkeypatch):
    parts = mx.sym.split(mx.sym.var("data"), num_outputs=3, name="s")
    with pytest.raises(IndexError, match="3 outputs"):
        parts[3]
    monkeypatch.delattr(mx.sym.Symbol, "list_outputs")
    second = parts[1]
    monkeypatch.undo()
    assert second.list_outputs() == ["s_output1"]


def test_sums_that_double_a_sparse_value_are_not_traced_for_ever():
    doubled = mx.sym.var("data", stype="csr")
    for _ in range(50):
        doubled = doubled + doubled
    values = {"data": mx.nd.array(np.eye(2)).tostype("csr"), "weight": mx.nd.ones((2, 1))}
    assert mx.sym.dot(doubled, mx.sym.var("weight")).eval(**values)[0].asnumpy().tolist() == [[2.0**50]] * 2


def test_the_length_of_a_record(tmp_path):
    untouched = np.zeros(stated("Bytes in a record") + 1, np.uint8)
    with mx.recordio.MXRecordIO(tmp_path / "large.rec", "w") as writer:
        assert f"less than {untouched.size // 2**20} MiB" in refusal(lambda: writer.write(untouched.data))


# These are too costly to reach, or have tests of their own beside their subjects.
@pytest.mark.parametrize(
    ("subject", "source", "constant"),
    [
        ("Inputs or outputs of one", "operators/rules.h", "max_operands"),
        ("Bytes to which ONNX functions", "formats/onnx/import/flatten.cpp", "most_expanded_bytes"),
        ("Elements of a value that decides", "primitives/known.h", "largest_known"),
        ("Work to find", "primitives/known.cpp", "most_work"),
        ("Channels in the window", "operators/instance_normalization.cpp", "widest"),
        ("Terms of an", "operators/onnx/products.cpp", "most_terms"),
        ("Copies of an ONNX", "formats/onnx/import/building.cpp", "most_copies"),
        ("Layers of an RNN", "operators/recurrent_stack.cpp", "most_layers"),
        ("Steps of an unusual", "operators/onnx/recurrent.cpp", "most_steps"),
        ("Taps to resize", "operators/resizing.cpp", "max_taps"),
        ("Taps of an unusual", "operators/onnx/sliding.cpp", "most_taps"),
        ("Pixels", "data/images/picture.h", "most_pixels"),
        ("Scans", "data/images/jpeg.cpp", "most_scans"),
        ("Bytes in a safetensors header", "formats/safetensors.cpp", "longest_header"),
        ("Bytes in a NumPy header", "formats/numpy_file.cpp", "longest_header"),
        ("Rows of CSR", "formats/array_file.cpp", "left"),
        ("Threads", "base/thread_pool.h", "max_threads"),
    ],
)
def test_the_page_has_the_number_of_the_source(subject, source, constant):
    text = (Path(__file__).parents[2] / "core" / source).read_text(encoding="utf-8")
    (spelling,) = re.findall(
        rf"^ *(?:inline )?(?:constexpr \S+|std::int64_t) {constant} = ([^;]+);", text, re.MULTILINE
    )
    _, shifted, number = spelling.rpartition("<<")
    value = int(re.sub(r"['U]", "", number))
    assert stated(subject) == (2**value if shifted else value)
