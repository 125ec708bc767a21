"""Rewrite a config for what was compiled. All other text stays as the user wrote it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Literal

from workbench.genai.config.checks.shrinkage import with_usable_shrinkage
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, Section, find_sections
from workbench.plans.chat.windowing import PAST_LENGTH, TOTAL_LENGTH
from workbench.stages.session import loading_options
from workbench.targets import catalogue
from workbench.targets.choice import TargetChoice

PIPELINE_TYPE = "decoder-pipeline"

Role = Literal["lookup", "prompt", "token", "prompt_head", "token_head"]

_WHEN: dict[Role, dict[str, bool]] = {
    "lookup": {},
    "prompt": {"run_on_token_gen": False},
    "token": {"run_on_prompt": False},
    "prompt_head": {"run_on_token_gen": False, "is_lm_head": True},  # skipped for all but a prompt's last window
    "token_head": {"run_on_prompt": False, "is_lm_head": True},
}
_THREADS = {"intra_op_num_threads": 2, "inter_op_num_threads": 1}
"""Unset, each stage gets a pool of half the cores."""
_ONE_SEQUENCE = {"past_present_share_buffer": True, "num_beams": 1, "num_return_sequences": 1, "batch_size": 1}


@dataclass(frozen=True)
class PipelineStage:
    role: Role
    filename: str
    inputs: list[str]
    outputs: list[str]


class Layout:
    """`config` is the result so far, and `notes` tells which of the user's options could not be kept."""

    def __init__(self, original: ConfigText, session_options: Mapping[str, str] | None = None) -> None:
        """`session_options` are the job's. Each compiled part gets them, so that it runs as it was checked."""
        # The job passes them as plain entries, where GenAI's own keys, such as its threads, have no effect.
        genais_own = catalogue.genai_session_options().keys() - catalogue.runtime_session_options().keys()
        self._given = {
            key: value for key, value in loading_options(session_options or {}).items() if key not in genais_own
        }
        self.config = original.readable()
        self.notes: list[str] = []
        self._sections = find_sections(original)

    def carry_over(self, compiled: Collection[str]) -> None:
        """Where the decoder's options are about to change, the parts that inherit them get their own copy."""
        for name, section in self._sections.items():
            if DECODER in compiled and name not in compiled and section.inherits_from and section.filename:
                providers = [{provider: options} for provider, options in section.providers.items()]
                self._own_options(section, {**section.session, "provider_options": providers})

    def use_file(self, name: str, filename: str, choice: TargetChoice) -> None:
        section = self._sections[name]
        self._put((*section.place, "filename"), filename)
        self._own_options(section, self._session(section, choice))
        self._keep_usable_shrinkage()

    def use_context_length(self, length: int) -> None:
        self._put(("model", "context_length"), length)
        for key in ("max_length", "min_length"):
            value = self.config.get("search", key)
            if isinstance(value, int | float) and value > length:
                self._put(("search", key), length)

    def use_pipeline(self, stages: Sequence[PipelineStage], choice: TargetChoice, window: int, pad_token: int) -> None:
        section = self._sections[DECODER]
        place, session = section.place, _THREADS | self._session(section, choice)
        if self.config.get("model", "eos_token_id") is None:  # the runtime would take the new pad token for it
            self._put(("model", "eos_token_id"), self.config.get("model", "pad_token_id") or 0)
        self._put(("model", "pad_token_id"), pad_token)
        self._put(("model", "type"), PIPELINE_TYPE)
        self._own_options(section, {**session, "provider_options": []})
        self._put((*place, "inputs", "past_sequence_length"), PAST_LENGTH)
        self._put((*place, "inputs", "total_sequence_length"), TOTAL_LENGTH)
        for gone in ("attention_mask", "position_ids"):
            self.config = self.config.remove((*place, "inputs", gone))
        sliding = {"window_size": window, "pad_value": 0, "alignment": "left", "slide_key_value_cache": False}
        self._put((*place, "sliding_window"), sliding)
        self._put((*place, "pipeline"), [{stage.role: _entry(stage, session, section.run) for stage in stages}])
        self.config = self.config.remove((*place, "filename"))
        self._keep_usable_shrinkage()
        length = self.config.get("search", "max_length")
        if isinstance(length, int | float) and 0 < length <= window:
            self.notes.append(f"search.max_length is left out: {length} tokens would not hold a window and a reply.")
            self.config = self.config.remove(("search", "max_length"))
        if others := [name for name, each in self._sections.items() if each.filename and name != DECODER]:
            self.notes.append(f"The runtime's {PIPELINE_TYPE} type takes text only, and ignores {', '.join(others)}.")
        for key, needed in _ONE_SEQUENCE.items():
            value = self.config.get("search", key)
            if value not in (needed, None):
                self.notes.append(f"search.{key} is now {needed}, not {value}: a chat package needs that.")
            if value is not None or needed is True:
                self._put(("search", key), needed)

    def _keep_usable_shrinkage(self) -> None:
        usable = with_usable_shrinkage(self.config)
        if usable.text != self.config.text:
            self.notes.append("Arena shrinkage no longer names a device whose provider is gone.")
        self.config = usable

    def _put(self, place: tuple[str | int, ...], value: Any) -> None:
        while len(self.config.find_all(place)) > 1:  # the runtime would merge repeated keys into ours
            self.config = self.config.cut(self.config.find_all(place)[0])
        self.config = self.config.put(place, value)

    def _own_options(self, section: Section, session: Mapping[str, Any]) -> None:
        self._put((*section.place, "session_options"), session)
        self.config = self.config.remove((*section.place, "inherit_session_options"))

    def _session(self, section: Section, choice: TargetChoice) -> dict[str, Any]:
        """The section's options in effect, with the target's provider in place of the others."""
        name = choice.backend.genai_name
        own = section.provider(name) if name else None
        if dropped := [each for each, given in section.providers.items() if not name or given is not own]:
            self.notes.append(f"{section.name} no longer uses the provider {', '.join(dropped)}.")
        own = own or {}
        chosen = {key: own[key] for key in choice.backend.speed_options if key in own and key not in choice.options}
        provider = choice.backend.shipped_options(
            {key: value for key, value in (own | choice.options_in_effect | chosen).items() if key != "backend_path"}
        )
        for key in choice.target.options.keys() - choice.options_in_effect.keys():  # the user's options rule it out
            provider.pop(key, None)
        providers = [{name: self._portable(section, provider)}] if name else []
        return {**self._portable(section, section.session | self._given), "provider_options": providers}

    def _portable(self, section: Section, options: Mapping[str, Any]) -> dict[str, Any]:
        kept = {}
        for key, value in options.items():
            if key.startswith("ep.context_"):
                self.notes.append(f"The option {key} of {section.name} is left out: the part is compiled already.")
            elif isinstance(value, str) and PureWindowsPath(value).root:
                self.notes.append(f"The option {key} of {section.name} is left out: it is an absolute path.")
            else:
                kept[key] = value
        return kept


def _entry(stage: PipelineStage, session: Mapping[str, Any], run: Mapping[str, Any]) -> dict[str, Any]:
    """The look-up inherits the decoder's session options, which name no provider. No stage inherits run options."""
    entry: dict[str, Any] = {"filename": stage.filename, **_WHEN[stage.role]}
    if stage.role != "lookup":
        entry["session_options"] = session
    if run:
        entry["run_options"] = run
    return {**entry, "inputs": stage.inputs, "outputs": stage.outputs}
