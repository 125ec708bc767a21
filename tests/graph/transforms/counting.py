"""Small graphs that compute on ids, lengths, positions and angles, each with an input that an NPU would get wrong."""

from typing import NamedTuple

import numpy as np

from tests.graph.rewrites.operators import graph_of, normal

_CONSTANTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "rows": np.int64(97),
    "hop": np.int64(160),
    "two": np.int64(2),
    "first": [0],
    "second": [1],
    "last": [-1],
    "end": [2**31 - 1],
    "prime": np.int64(2654435761),
    "rows32": np.int32(97),
    "prime32": np.int32(1000003),
    "four32": np.arange(4, dtype=np.int32),
    "four": np.arange(4),
    "samples": np.arange(6000),
    "samples_f": np.arange(6000, dtype=np.float32),
    "few_f": np.arange(128, dtype=np.float32),
    "epoch": np.int64(1_700_000_000_000),
    "day": np.int64(86_400_000),
    **{name: np.float32(x) for name, x in {"one_f": 1, "hop_f": 160, "thousand": 1000, "turn": 6.2832}.items()},
    "lowest": np.float32(-3.4e38),
    "tiny": np.float32(1e-9),
    "classes": np.float32(80),
    "half": np.float32(0.5),
    "frequencies": np.float32(0.3 ** np.arange(8)),
    "periods": np.float32(3.0 ** np.arange(8)),
    "row": np.float32(0.3 ** np.arange(8))[None],
    "table": normal(97, 8),
    "w": normal(16, 8),
    "wide": normal(16, 4000),
    "item_ids": np.arange(97) + 2**40,
}
_SINUSOID = "s = Sin(a) c = Cos(a) y = Concat <axis = -1> (s, c)"
_ROWS = "u = Unsqueeze(f, last) a = Mul(u, frequencies) " + _SINUSOID
_MASK = np.ones((1, 3000), np.int64)


class Case(NamedTuple):
    body: str
    """It computes `y`. It may read `h`, the result of a layer."""
    feeds: dict
    kept: str = ""
    """The results of the nodes that must stay on the CPU."""

    @property
    def all_feeds(self):
        return {"x": normal(1, 16)} | {name: np.asarray(array) for name, array in self.feeds.items()}

    def model(self):
        body = f"h = MatMul(x, w) z = Tanh(h) {self.body}"
        words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
        constants = {name: array for name, array in _CONSTANTS.items() if name in words}
        return graph_of(body, self.all_feeds, outputs=("y", "z"), **constants)


ON_THE_CPU = {
    "hash by Mod": Case("b = Mod(ids, rows) y = Gather(table, b)", {"ids": [[5, 2**53 + 11]]}, "b"),
    "hash by Mul and Mod": Case(
        "m = Mul(ids, prime) b = Mod(m, rows) y = Gather(table, b)", {"ids": np.int64([[5, 70_001]])}, "m b"
    ),
    "hash that overflows int32": Case(
        "m = Mul(ids, prime32) b = Mod(m, rows32) y = Gather(table, b)", {"ids": np.int32([[5, 70_001]])}, "m b"
    ),
    "hash of ids that a table bounds": Case(
        "e = Gather(table, ids) m = Mul(ids, prime) b = Mod(m, rows) g = Gather(table, b) y = Add(e, g)",
        {"ids": [[5, 96]]},
        "m b",
    ),
    "hash of one column": Case(
        """i = Gather <axis = 1> (ids, zero) j = Gather <axis = 1> (ids, one) b = Mod(j, rows)
        e = Gather(table, i) g = Gather(table, b) y = Add(e, g)""",
        {"ids": [[5, 2**40 + 3]]},
        "j b",
    ),
    "timestamps": Case(
        "d = Sub(timestamp, epoch) n = Div(d, day) y = Gather(table, n)", {"timestamp": [1_705_000_000_000]}, "d n"
    ),
    "comparison of timestamps": Case("y = Greater(now, then)", {"now": [2**31 + 5], "then": [7]}, "y"),
    "ids that are handed back": Case("i = ArgMax <axis = 1> (h) y = Gather(item_ids, i)", {}, "y"),
    "ids that pass through": Case("u = Unsqueeze(ids, first) y = Identity(u)", {"ids": [2**40 + 3]}, "u y"),
    "frames by Ceil": Case(
        "f = Cast <to = 1> (lengths) d = Div(f, hop_f) c = Ceil(d) y = Cast <to = 7> (c)",
        {"lengths": [40_011]},
        "f d c y",
    ),
    "frames by Floor, of int32": Case(
        "f = Cast <to = 1> (n) d = Div(f, hop_f) c = Floor(d) p = Add(c, one_f) y = Cast <to = 6> (p)",
        {"n": np.int32([159_999])},
        "f d c p y",
    ),
    "frames of a float length": Case("d = Div(length, hop_f) y = Ceil(d)", {"length": np.float32([40_011])}, "d y"),
    "frames of a mask": Case(
        "n = ReduceSum(mask, last) f = Cast <to = 1> (n) d = Div(f, hop_f) y = Floor(d)",
        {"mask": np.ones((1, 4799), np.int64)},
        "n f d y",
    ),
    "mask by a float comparison": Case(
        "f = Cast <to = 1> (length) m = Less(samples_f, f) y = Cast <to = 1> (m)", {"length": [4099]}, "f m"
    ),
    "difference of positions": Case(
        "f = Cast <to = 1> (start_pos) g = Cast <to = 1> (end_pos) y = Sub(g, f)",
        {"start_pos": [40_001], "end_pos": [40_004]},
        "f g y",
    ),
    "mean over a length": Case(
        "f = Cast <to = 1> (length) k = Mul(h, thousand) y = Div(k, f)", {"length": [160_000]}, "f y"
    ),
    "class of an index": Case(
        """scores = MatMul(x, wide) i = ArgMax <axis = 1> (scores) f = Cast <to = 1> (i) d = Div(f, classes)
        y = Floor(d)""",
        {},
        "f d y",
    ),
    "stream offset": Case("p = Add(offset, four) f = Cast <to = 1> (p) " + _ROWS, {"offset": [450_000]}, "p f u a s c"),
    "int32 offset and Div": Case(
        "p = Add(offset, four32) f = Cast <to = 1> (p) u = Unsqueeze(f, last) a = Div(u, periods) " + _SINUSOID,
        {"offset": np.int32([4500])},
        "p f u a s c",
    ),
    "offset in an outer product": Case(
        "p = Add(offset, four) f = Cast <to = 1> (p) u = Unsqueeze(f, last) a = MatMul(u, row) " + _SINUSOID,
        {"offset": [4500]},
        "p f u a s c",
    ),
    "timestep of diffusers": Case(
        """e = Expand(timestep, second) u = Unsqueeze(e, second) f = Cast <to = 1> (u) m = Mul(f, row)
        a = Mul(m, one_f) """
        + _SINUSOID,
        {"timestep": np.int64(981)},
        "e u f m a s c",
    ),
    "offset through every kind of move": Case(
        """i = Identity(offset) g = Cast <to = 1> (i) k = Cast <to = 1> (g) r = Reshape(k, last) q = Unsqueeze(r, first)
        t = Transpose(q) l = Flatten(t) f = Squeeze(l, last) """
        + _ROWS,
        {"offset": [4501, 70_001]},
        "i g k r q t l f u a s c",
    ),
    "guidance": Case("f = Mul(g, thousand) " + _ROWS, {"g": np.float32([7.3])}, "f u a s c"),
    "float times": Case(_ROWS, {"f": np.float32(1000.3 + np.arange(32))}, "u a s c"),
    "phase by CumSum": Case(
        "r = Sigmoid(pitch) p = CumSum(r, one) a = Mul(p, turn) y = Sin(a)", {"pitch": normal(1, 512)}, "r p a y"
    ),
    "wrapped phase": Case(
        "p = CumSum(pitch, one) m = Mod <fmod = 1> (p, one_f) a = Mul(m, turn) y = Sin(a)",
        {"pitch": np.abs(normal(1, 512))},
        "p m",
    ),
}

LOOKED_UP = {
    "position ids": Case("f = Cast <to = 1> (position_ids) " + _ROWS, {"position_ids": [[0, 7, 4501, 100_003]]}),
    "scaled position ids and Div": Case(
        "f = Cast <to = 1> (positionIds) k = Mul(half, f) u = Unsqueeze(k, last) a = Div(u, periods) " + _SINUSOID,
        {"positionIds": np.int32([[0, 4501], [3, 9001]])},
    ),
    "positions after a past": Case(
        """p = Add(past_seq_len, four) f = Cast <to = 1> (p) a = Einsum <equation = "i,j->ij"> (f, frequencies) """
        + _SINUSOID,
        {"past_seq_len": [4501]},
    ),
    "CumSum of a mask": Case("n = CumSum(mask, one) p = Sub(n, one) f = Cast <to = 1> (p) " + _ROWS, {"mask": _MASK}),
    "CumSum of a short mask as floats": Case(
        "m = Cast <to = 1> (mask) f = CumSum(m, one) " + _ROWS, {"mask": _MASK[:, :900]}
    ),
    "index into a table": Case(
        "e = Gather(table, t) f = Cast <to = 1> (t) u = Unsqueeze(f, last) a = Mul(u, row) s = Sin(a) y = Add(s, e)",
        {"t": [95]},
    ),
    "one frequency": Case("f = Cast <to = 1> (position_ids) a = Mul(f, half) y = Sin(a)", {"position_ids": [[4501]]}),
}

LEFT_ALONE = {
    "frames in integers": Case("p = Add(lengths, hop) d = Div(p, hop) y = Mul(d, two)", {"lengths": [40_011]}),
    "mask by an integer comparison": Case("m = Less(samples, length) y = Cast <to = 1> (m)", {"length": [4099]}),
    "short mask by a float comparison": Case(
        "f = Cast <to = 1> (length) m = Less(few_f, f) y = Cast <to = 1> (m)", {"length": [77]}
    ),
    "shifted ids": Case("p = Add(ids, two) u = Unsqueeze(p, first) y = Gather(table, u)", {"ids": [[5, 94]]}),
    "test for padding": Case("m = Equal(ids, zero) y = Cast <to = 1> (m)", {"ids": [[5, 0]]}),
    "penalty of an unnamed mask": Case(
        "f = Cast <to = 1> (m) n = Sub(one_f, f) p = Mul(n, lowest) a = Add(h, p) y = Softmax(a)",
        {"m": [[1] * 6 + [0] * 2]},
    ),
    "mean over a long mask": Case(
        "f = Cast <to = 1> (mask) n = ReduceSum(f, last) c = Clip(n, tiny) y = Div(h, c)", {"mask": _MASK}
    ),
    "positions of DETR": Case(
        """m = Cast <to = 1> (pixel_mask) n = CumSum(m, one) t = Slice(n, last, end, second) d = Add(t, tiny)
        q = Div(n, d) f = Mul(q, turn) """
        + _ROWS,
        {"pixel_mask": _MASK[:, :64]},
    ),
    "boxes times the picture's size": Case("f = Cast <to = 1> (sizes) y = Mul(h, f)", {"sizes": [[3001]]}),
    "pixels": Case("f = Cast <to = 1> (image) y = Div(f, hop_f)", {"image": np.full((1, 4, 4, 3), 255, np.int32)}),
    "16-bit sound": Case("f = Cast <to = 1> (pcm) y = Div(f, thousand)", {"pcm": np.int16([[30_001, -5]])}),
    "Snake": Case("a = Mul(h, frequencies) s = Sin(a) y = Add(h, s)", {}),
    "small angle of a setting": Case("t = Tanh(g) a = Mul(t, turn) y = Sin(a)", {"g": np.float32([0.3])}),
}
