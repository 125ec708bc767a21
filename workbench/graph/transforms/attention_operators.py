"""Where each fused attention operator takes its keys, its values and its cache."""

from typing import NamedTuple

from workbench.graph.transforms.values import MICROSOFT, Operator


class Slots(NamedTuple):
    keys_and_values: tuple[int, ...]
    past: tuple[int, ...]
    present: tuple[int, ...]
    bookkeeping: tuple[int, ...] = ()
    """Inputs that mean nothing without a cache."""


GROUP_QUERY_ATTENTION = MICROSOFT, "GroupQueryAttention"

ATTENTION_OPERATORS: dict[Operator, Slots] = {
    GROUP_QUERY_ATTENTION: Slots((1, 2), (3, 4), (1, 2), (12, 13)),
    (MICROSOFT, "MultiHeadAttention"): Slots((1, 2), (6, 7), (1, 2), (8, 9)),
    (MICROSOFT, "Attention"): Slots((), (4,), (1,), (6,)),
    (MICROSOFT, "QAttention"): Slots((), (8,), (1,)),
    ("", "Attention"): Slots((1, 2), (4, 5), (1, 2)),
}

CAUSAL_CONVOLUTIONS = {(domain, "CausalConvWithState") for domain in ("", MICROSOFT)}

# Hybrid decoders keep a state of a fixed size beside the KV cache. Without it, these start from zeros.
STATE_OPERATORS: dict[Operator, Slots] = dict.fromkeys(
    (*CAUSAL_CONVOLUTIONS, ("", "LinearAttention"), (MICROSOFT, "LinearAttention")), Slots((), (3,), (1,))
)

# These have no form without a cache.
CACHE_BOUND_OPERATORS: dict[Operator, Slots] = {
    (MICROSOFT, "DecoderMaskedMultiHeadAttention"): Slots((1, 2), (5, 6), (1, 2)),
    (MICROSOFT, "DecoderMaskedSelfAttention"): Slots((), (4,), (1,)),
    (MICROSOFT, "PagedAttention"): Slots((1, 2), (3, 4), (1, 2)),
    (MICROSOFT, "SparseAttention"): Slots((1, 2), (3, 4), (1, 2)),
}
