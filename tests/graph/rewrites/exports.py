"""The patterns of today's exports, each in several forms. A case gives a new model and its feeds."""

import functools

import numpy as np
import onnx
import onnx_ir as ir

from tests.graph.rewrites.operators import MICROSOFT, graph_of, normal, one_node
from tests.support import run_on_cpu
from workbench.graph.transforms.surgery import all_values


def _graph(body, shapes, *, opset=18, outputs=("y",), **weights):
    feeds = {name: normal(*shape, seed=ord(name[0])) for name, shape in shapes.items()}
    return graph_of(body, feeds, outputs=outputs, opset=opset, **weights), feeds


def _case(body, shapes, **more):
    return functools.partial(_graph, body, shapes, **more)


def _group_norm(shape, groups, opset=21, scale=1):
    count = shape[1] if opset >= 21 else groups
    inputs = [scale * normal(*shape), normal(count), normal(count, seed=1)]
    return one_node("GroupNormalization", inputs, opset=opset, weights=(1, 2), num_groups=groups, epsilon=0.01)


def _fused_conv(activation, parameters=None, *, bias=True, added=False, opset=17, **settings):
    inputs = [normal(2, 4, 6, 6), normal(4, 4 // settings.get("group", 1), 3, 3) / 3, normal(4) if bias else None]
    inputs += [normal(2, 4, 6, 6, seed=1)] if added else []
    settings |= {"activation": activation, "activation_params": parameters, "pads": [1] * 4}
    return one_node("com.microsoft.FusedConv", inputs, opset=opset, weights=(1, 2), **settings)


def _fused_product(op, *shapes, **settings):
    return one_node(f"com.microsoft.{op}", [normal(*shape) for shape in shapes], weights=(1, 2), **settings)


def _block_product(rows, width, block=32, *, bits=4, bias=False, zeros=False, listed=False):
    random, blocks = np.random.default_rng(0), -(-width // block)
    inputs = [
        normal(*rows, width),
        random.integers(0, 256, (32, blocks, block * bits // 8), np.uint8),
        np.abs(normal(32 * blocks)) / 2**bits,
        random.integers(0, 256, 32 * -(-blocks * bits // 8), np.uint8) if zeros else None,
        (np.arange(width) // block).astype(np.int32) if listed else None,
        normal(32) if bias else None,
    ]
    return one_node(
        "com.microsoft.MatMulNBits", inputs, weights=range(1, 6), K=width, N=32, bits=bits, block_size=block
    )


def _deform_conv(batch, kernel, outputs, *, mask=True, bias=True, **settings):
    taps = settings.get("offset_group", 1) * kernel[0] * kernel[1]
    inputs = [
        normal(batch, 4, 7, 9),
        normal(6, 4 // settings.get("group", 1), *kernel) / 3,
        2 * normal(batch, 2 * taps, *outputs),
        normal(6) if bias else None,
        normal(batch, taps, *outputs) if mask else None,
    ]
    return one_node("DeformConv", inputs, opset=19, weights=(1, 3), **settings)


def _many_axes(statements, shape=(2, 3, 2, 4, 2, 3), other=(1,), *, opset=18, **weights):
    """`a` and `b` have these shapes, and the statements make `c`."""
    body = f"a = Reshape(x, wide) b = Reshape(z, other) {statements} y = Reshape(c, flat)"
    shapes = {"x": (1, int(np.prod(shape))), "z": (1, int(np.prod(other)))}
    return _graph(body, shapes, opset=opset, wide=shape, other=other, flat=[1, -1], **weights)


def _cases(make, **forms):
    """Each form is the arguments, with the keywords last if there are any."""
    found = {}
    for name, arguments in forms.items():
        keywords = arguments[-1] if isinstance(arguments[-1], dict) else {}
        found[name] = functools.partial(make, *(arguments[:-1] if keywords else arguments), **keywords)
    return found


GROUP_NORMS = _cases(
    _group_norm,
    image=((2, 8, 5, 6), 2),
    sound=((1, 6, 20), 3),
    volume=((1, 4, 3, 4, 5), 1),
    rows=((3, 8), 2),
    per_group=((2, 8, 5, 6), 4, 18),
    large=((1, 8, 16, 16), 2, 21, 1000),
)
FUSED_LAYERS = _cases(
    _fused_conv,
    relu=("Relu", {"added": True}),
    tanh=("Tanh", {"bias": False, "added": True}),
    sigmoid=("Sigmoid", {"group": 2}),
    leaky=("LeakyRelu", [0.25]),
    clip=("Clip", [0.0, 1.5]),
    old_clip=("Clip", [-1.0, 1.5], {"opset": 10}),
    hard_sigmoid=("HardSigmoid", [0.25, 0.375]),
    none=(None, {"added": True}),
) | _cases(
    _fused_product,
    gemm=("FusedGemm", (4, 8), (6, 8), (6,), {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.25}),
    scaled=("FusedMatMul", (2, 8, 4), (8, 6), {"transA": 1, "alpha": 0.25}),
    turned=("FusedMatMul", (4, 2, 3, 8), (6, 2, 3, 8), {"transBatchA": 1, "transBatchB": 1, "transB": 1, "alpha": 2.0}),
)
BLOCK_PRODUCTS = _cases(
    _block_product,
    bias=((1, 4), 64, {"bias": True}),
    ragged=((1, 4), 72),
    both=((2, 3), 100, 64, {"bias": True, "zeros": True}),
    short=((5,), 20),
    eight_bits=((1, 4), 72, {"bits": 8, "bias": True}),
    four_axes=((2, 2, 3), 64),
    listed=((1, 4), 64, {"listed": True}),
)
DEFORM_CONVS = _cases(
    _deform_conv,
    plain=(1, (3, 3), (5, 7), {"mask": False, "bias": False}),
    groups=(2, (3, 3), (7, 9), {"group": 2, "offset_group": 4, "pads": [1] * 4}),
    spread=(2, (2, 3), (3, 8), {"offset_group": 2, "dilations": [2, 1], "strides": [2, 1], "pads": [1, 0, 0, 1]}),
    one_tap=(1, (1, 1), (7, 9)),
)
_ROWS = {"x": (2, 5, 6)}
HARD_SWISHES = {
    "written_out": _case("gate = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x) y = Mul(x, gate)", _ROWS),
}
SEQUENCES = {
    "uneven": _case(
        "s = SplitToSequence <axis = 1> (x, two) a = SequenceAt(s, last) b = SequenceAt(s, zero) y = Add(a, b)",
        _ROWS,
        two=2,
        last=-1,
        zero=0,
    ),
    "listed": _case("s = SplitToSequence <axis = -1> (x, parts) y = SequenceAt(s, one)", _ROWS, parts=[1, 3, 2], one=1),
    "unbound": _case(
        "s = SplitToSequence <axis = 1, keepdims = 0> (x) y = ConcatFromSequence <axis = -1, new_axis = 1> (s)", _ROWS
    ),
    "unbound by ones": _case(
        """s = SplitToSequence <axis = 0, keepdims = 0> (x, one) a = SequenceAt(s, one)
        t = SplitToSequence <axis = 1> (a, two) y = SequenceAt(t, last)""",
        _ROWS,
        one=1,
        two=2,
        last=-1,
    ),
    "edited": _case(
        """e = SequenceEmpty() a = Tanh(x) b = Neg(x) f = SequenceInsert(e, x) g = SequenceInsert(f, a, zero)
        h = SequenceInsert(g, b, last) i = SequenceErase(h) y = ConcatFromSequence <axis = 1> (i)""",
        _ROWS,
        zero=0,
        last=-1,
        opset=11,
    ),
    "counted": _case(
        "a = Tanh(x) s = SequenceConstruct(x, a) n = SequenceLength(s) i = Sub(n, one) y = SequenceAt(s, i)",
        _ROWS,
        one=1,
    ),
    "mapped": _case(
        """s = SplitToSequence <axis = 1> (x, two) t = SequenceMap(s, z) <body = each (float[2, ?, 6] p, float[6] q)
        => (float[2, ?, 6] r) { r = Mul(p, q) }> y = ConcatFromSequence <axis = 1> (t)""",
        _ROWS | {"z": (6,)},
        two=2,
    ),
}
LOOPS = {
    "counted": _case(
        """a, b = Loop(turns, yes, x) <body = each (int64 i, bool c, float[2, ?, 6] p)
        => (bool d, float[2, ?, 6] q, float[2, 1, 6] r) { d = Identity(c) row = Gather <axis = 1> (x, i)
        r = Unsqueeze(row, axes) t = Tanh(r) q = Concat <axis = 1> (p, t) }>
        total = ReduceSum <keepdims = 0> (b, zeros) y = Add(a, total)""",
        _ROWS,
        turns=3,
        yes=np.array(True),
        axes=[1],
        zeros=[0],
    ),
    "tensor_split": _case(
        """e = SequenceEmpty() s = Loop(turns, yes, e) <body = each (int64[1] i, bool c, seq(float[?, ?, ?]) p)
        => (bool d, seq(float[?, ?, ?]) q) { start = Gather(ends, i) next = Add(i, one) stop = Gather(ends, next)
        part = Slice(x, start, stop, axes) q = SequenceInsert(p, part) d = Identity(yes) }> y = SequenceAt(s, one)""",
        _ROWS,
        turns=[2],
        yes=np.array(True),
        ends=[0, 1, 4],
        one=1,
        axes=[-1],
    ),
}
SCANS = {
    "framing": _case(
        """rest, y = Scan(z, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1], body = step
        (float[2, 6] held, float[2, 4] new) => (float[2, 6] next, float[2, 10] frame) {
        frame = Concat <axis = -1> (held, new) next = Slice(frame, hop, end, one) }>""",
        {"x": (2, 30, 4), "z": (2, 6)},
        outputs=("y", "rest"),
        hop=[4],
        end=[10],
        one=[1],
    ),
    "recurrent": _case(
        """last, y = Scan(z, x) <num_scan_inputs = 1, scan_input_directions = [1], scan_output_directions = [1],
        scan_output_axes = [-1],
        body = step (float[2, 6] held, float[2, 6] new) => (float[2, 6] next, float[2, 6] out) {
        half = Constant <value = float {0.5}> () a = MatMul(held, w) b = Add(a, new) next = Tanh(b)
        out = Mul(next, half) }>""",
        {"x": (5, 2, 6), "z": (2, 6)},
        outputs=("y", "last"),
        w=normal(6, 6) / 3,
    ),
}
_SEVEN = (2, 3, 2, 2, 3, 2, 2)
MANY_AXES = _cases(
    _many_axes,
    windows=("c = Transpose <perm = [0, 1, 3, 2, 4, 5]> (a)",),
    reversed=("c = Transpose(a)", _SEVEN),
    shuffled=("c = Transpose <perm = [0, 2, 4, 6, 1, 3, 5]> (a)", _SEVEN),
    weighted=(
        "s = Softmax <axis = 2> (a) m = Mul(s, b) c = ReduceSum(m, axes)",
        _SEVEN,
        (3, 2, 1, 1, 2, 2),
        {"axes": [2]},
    ),
    old_softmax=("c = Softmax <axis = 3> (a)", {"opset": 11}),
    in_turns=("c = Sub(a, b)", (2, 1, 2, 1, 2, 1), (3, 1, 4, 1, 3)),
    chosen=("g = Greater(a, b) t = Tanh(a) c = Where(g, t, k)", _SEVEN, (3, 1, 2), {"k": np.float32(2)}),
    scattered_mean=("c = ReduceMean <axes = [0, 2, -2], keepdims = 0> (a)", {"opset": 13}),
    product=("c = MatMul(a, b)", (2, 3, 2, 2, 4, 8), (3, 1, 2, 8, 4)),
    projection=("c = MatMul(a, w)", {"w": normal(3, 5)}),
    rolled=(
        "p = Slice(a, one, end, axes) q = Slice(a, zero, one, axes) c = Concat <axis = -3> (p, q)",
        {"zero": [0, 0], "one": [1, 1], "end": [99, 2], "axes": [3, 4]},
    ),
    flipped=("c = Slice(a, start, end, axes, step)", {"start": [-1], "end": [-99], "axes": [3], "step": [-2]}),
    split=("p, q = Split <axis = 3> (a, parts) c = Mul(p, q)", {"parts": [1, 3]}),
    picked=("c = Gather <axis = 3> (a, places)", {"places": [[3, 0], [1, 1]]}),
    padded=("c = Pad(a, pads)", {"pads": [0, 1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0]}),
    repeated=(
        "u = Unsqueeze(x, axes) t = Tile(u, times) c = Add(t, b)",
        (6,),
        {"axes": [0, 2, 4, 5], "times": [2, 1, 3, 2, 1, 2]},
    ),
    expanded=("c = Expand(a, size)", (2, 1, 3, 1, 1, 2), {"size": [2, 2, 3, 1, 4, 2]}),
    normed=("n = LayerNormalization(a, w) c = CumSum(n, axis)", (2, 2, 2, 2, 2, 8), {"w": normal(8), "axis": -3}),
    best=("c, i = TopK <axis = 3> (a, k)", {"k": [2]}),
)
GROUPED_PRODUCTS = {
    "rows": _case(
        "a = Reshape(x, parts) b = MatMul(a, w) y = Reshape(b, whole)",
        {"x": (2, 256)},
        parts=[2, 16, 16],
        whole=[2, -1],
        w=normal(16, 8),
    )
}
_OLD_FORMS = ("per_group", "old_clip", "old_softmax", "scattered_mean")
"""They mean something else in opset 21."""
_FAMILIES = (
    GROUP_NORMS,
    FUSED_LAYERS,
    BLOCK_PRODUCTS,
    DEFORM_CONVS,
    HARD_SWISHES,
    SEQUENCES,
    LOOPS,
    SCANS,
    MANY_AXES,
    GROUPED_PRODUCTS,
)


def every_form():
    """One model with them all, and its feeds. A compile takes seconds."""
    named = (pair for family in _FAMILIES for pair in family.items() if pair[0] not in _OLD_FORMS)
    return side_by_side({f"{number}-{name}": case for number, (name, case) in enumerate(named)})


def side_by_side(cases):
    merged, given = onnx.helper.make_graph([], "all", [], []), {}
    for name, case in cases.items():
        model, feeds = case()
        for value, array in zip(model.graph.outputs, run_on_cpu(model, feeds).values(), strict=True):
            value.dtype, value.shape = ir.DataType.FLOAT, ir.Shape(array.shape)
        for value in list(all_values(model.graph)):
            value.name = f"{name}/{value.name}"
        for node in model.graph.all_nodes():
            node.name = f"{name}/{node.name}"
        merged.MergeFrom(ir.to_proto(model.graph))
        given |= {f"{name}/{key}": array for key, array in feeds.items()}
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid(MICROSOFT, 1)]
    return onnx.helper.make_model(merged, opset_imports=opsets, ir_version=10), given
