"""What OpenVINO needs of a decoder to hold its cache: `enable_causallm`, and for the NPU the sizes to fix it to."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from workbench.targets.chat_layout import CacheNames, StatefulLayout
from workbench.targets.intel.properties import DEVICE, with_defaults
from workbench.worker.messages.providers import Survey

if TYPE_CHECKING:
    from workbench.graph.rewrites.rewrite import Rewrite

_USUAL_NAMES = CacheNames("past_key_values.%d.key", "past_key_values.%d.value", "present.%d.key", "present.%d.value")
"""The NPU knows its caches by exactly these."""
_PORTABLE_NAMES = CacheNames("past_key_values.K_%d", "past_key_values.V_%d", "present_K_%d", "present_V_%d")
"""The plugin looks for `past_key_values` and `present`; onnxruntime-openvino 1.24 for `present_X_N` and `X_N`."""
_ALIGNMENT = 64
_CHUNK = 1024
"""The NPU takes a longer prompt in chunks of this size, and refuses a limit that is no multiple of it."""
_WHOLE_GRAPHS = {"NPUW_ONLINE_PIPELINE": "NONE", "NPUW_LLM_PREFILL_ATTENTION_HINT": "STATIC"}
_FEWEST_LAYERS_TO_CUT = 8
"""The plugin cuts a graph into repeated blocks, which compile fast. That fails for an int4 decoder of few layers."""


class OpenVinoLayout(StatefulLayout):
    usual_context = 4096  # the NPU's cache has a fixed size, and attention reads all of it
    compile_factor = 22  # measured with int4 weights
    readme = """\
OpenVINO compiles the decoder when GenAI loads the folder, which can take minutes. To keep the result, give the provider
the option `cache_dir` in `genai_config.json`. The NPU needs Intel's plugin: `onnxruntime-openvino` 1.24 does not find
this decoder's cache there."""

    def rewrites(self) -> Sequence["Rewrite"]:
        from workbench.graph.rewrites.quantized import block_table
        from workbench.targets.intel.rewrites import REWRITES

        return (*REWRITES, block_table.WITH_A_CAST)

    def cache_names(self, device_kind: str) -> CacheNames:
        return _USUAL_NAMES if "NPU" in device_kind else _PORTABLE_NAMES

    def options(self, given: Mapping[str, str], context_length: int, layers: int) -> dict[str, str]:
        options = {**given, "enable_causallm": "True"}
        if given[DEVICE] == "CPU":  # unasked, that device rounds activations and the cache to 8 bits
            exact = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "KV_CACHE_PRECISION": "f32"}
            return options | with_defaults(given, "CPU", exact)
        if "NPU" not in given[DEVICE]:
            return options
        # Each turn's prompt is the whole conversation, so a prompt may fill the context.
        step = _CHUNK if context_length > _CHUNK else _ALIGNMENT
        sizes = {"MAX_PROMPT_LEN": str(-(-context_length // step) * step), "MIN_RESPONSE_LEN": str(_ALIGNMENT)}
        if layers < _FEWEST_LAYERS_TO_CUT:
            sizes |= _WHOLE_GRAPHS
        return options | with_defaults(given, "NPU", sizes)

    def obstacle(self, device_kind: str, found: Survey) -> str:
        if "NPU" not in device_kind or not found.origin or found.origin.kind != "built_in":
            return ""
        return "The provider in onnxruntime-openvino 1.24 does not find a cache under the names that the NPU needs."
