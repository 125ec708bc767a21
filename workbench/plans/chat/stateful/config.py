"""The config of a folder whose provider holds the cache."""

from dataclasses import replace

from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER
from workbench.plans.chat.layout import Layout
from workbench.plans.chat.stateful.graph import LOGITS, MASK, POSITIONS, TOKENS
from workbench.targets.choice import TargetChoice

_PLACE = ("model", DECODER)
_PROVIDERS = (*_PLACE, "session_options", "provider_options")
_ONE_SEQUENCE = ("num_beams", "num_return_sequences", "batch_size")


class StatefulConfig(Layout):
    def use_stateful(self, filename: str, choice: TargetChoice, context_length: int, layers: int) -> None:
        layout = choice.backend.stateful_layout
        assert layout
        own = self._sections[DECODER].provider(choice.backend.genai_name or "") or {}
        options = layout.options(own | choice.options_in_effect, context_length, layers)
        self.carry_over([DECODER])
        self.use_file(DECODER, filename, replace(choice, options=options))
        self.use_context_length(context_length)
        for name in (TOKENS, MASK, POSITIONS):
            self._put((*_PLACE, "inputs", name), name)
        self._put((*_PLACE, "outputs", LOGITS), LOGITS)
        for key, pattern in layout.cache_names(choice.device_kind)._asdict().items():
            self._put((*_PLACE, "inputs" if key.startswith("past") else "outputs", key), pattern)
        self.config = self.config.remove((*_PLACE, "sliding_window"))  # the graph masks what lies outside a window
        self._put(("search", "past_present_share_buffer"), False)
        for key in _ONE_SEQUENCE:
            value = self.config.get("search", key)
            if value not in (1, None):
                self.notes.append(f"search.{key} is now 1, not {value}: the provider holds one sequence.")
                self._put(("search", key), 1)


def on_the_cpu(config: ConfigText) -> ConfigText:
    """GenAI then holds the cache itself."""
    return config.put(_PROVIDERS, [])
