"""The installed runtime's own verdict, in plain words.

It names only its first objection, so each is taken out of a scratch copy and it is asked again.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from workbench.genai.config.checks.finding import Fault, Fix, Severity, removing, renaming, writing
from workbench.genai.config.checks.options import KIND_NAMES
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import Section, provider_nodes
from workbench.genai.config.syntax import BadSyntax, JsonNode
from workbench.genai.config.values import PROVIDERS, SEARCH, known_options, nearest, provider_spelling
from workbench.targets.catalogue import provider_id
from workbench.worker.messages.genai import DescribeGenAI, FindRefusal, KnowsModelType
from workbench.worker.process import Worker

_MAX_OBJECTIONS = 50
_POSITION = re.compile(r"JSON Error: (.*) at line (\d+) index (\d+)\s*$", re.S)
_EXPECTED = re.compile(r"Expected (?:a|an) (\w+) but saw")
_FORMER_NAMES = {"visual_features": "image_features"}
# Candidates for a misspelt key. The runtime is asked before one is proposed.
_COMMON_KEYS = """
    model search engine type vocab_size context_length pad_token_id bos_token_id eos_token_id decoder encoder vision
    speech embedding filename config_filename adapter_filename session_options run_options provider_options pipeline
    inputs outputs head_size hidden_size num_attention_heads num_hidden_layers num_key_value_heads sliding_window
    input_ids inputs_embeds attention_mask position_ids past_key_names past_value_names logits present_key_names
    present_value_names pixel_values image_features audio_features inherit_session_options
"""


class Runtime:
    """Only parses: no model or library that the config names is loaded."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        facts = worker.call(DescribeGenAI())
        self._name = f"ONNX Runtime GenAI {facts.version}"
        self._providers = list(filter(None, map(provider_spelling, facts.providers)))

    def check(self, source: ConfigText, sections: list[Section], has_models: bool) -> Iterator[Fault]:
        yield from self._objections(source)
        kind = source.get("model", "type") or ""
        probe = json.dumps({"model": {"type": kind, "context_length": 1}})
        if isinstance(kind, str) and not self._worker.call(KnowsModelType(probe)):
            severity: Severity = "error" if has_models else "warning"
            message = f'{self._name} has no model type "{kind}". Check its spelling, or use the release that it needs.'
            yield Fault(severity, ("model", "type"), message)
        listed = {provider_id(n.key): n for each in reversed(sections) for n in provider_nodes(source, each.place)}
        for node in listed.values():
            name = provider_spelling(node.key)
            if name and name not in self._providers:
                message = (
                    f"This installation can use {' and '.join(self._providers)}, but not {name}. "
                    f"Where the model is to run, it needs {PROVIDERS[name].comes_with or f'a build with {name}'}."
                )
                yield Fault("note", node.place, message)

    def _objections(self, source: ConfigText) -> Iterator[Fault]:
        scratch = source.readable()
        removed: set[str] = set()
        for _ in range(_MAX_OBJECTIONS):
            words, node = self._ask(scratch)
            if words is None:
                return
            if node is None or node.parent is None:
                yield from self._unplaced(words, removed)
                return
            yield self._explain(source, scratch, node, words)
            removed.add(node.key)
            # Taking out one item would renumber the others.
            scratch = scratch.cut(node.parent if node.parent.kind == "list" else node)
        if self._ask(scratch)[0] is not None:
            message = f"More errors follow these {_MAX_OBJECTIONS}. Correct them, and check again to see the rest."
            yield Fault("note", (), message)

    def _unplaced(self, words: str, removed: set[str]) -> Iterator[Fault]:
        if "context_length" not in words:
            match = re.match(r"(model[\w.]+): ", words)
            place = tuple(match[1].split(".")) if match else ()
            yield Fault("error", place, f"{self._name} refuses the config: {words}")
        elif not any(nearest(key, ["context_length", "model"]) for key in removed):
            message = "context_length is missing. The runtime needs the most tokens that the model can hold."
            yield Fault("error", ("model", "context_length"), message)

    def _ask(self, source: ConfigText) -> tuple[str | None, JsonNode | None]:
        words = self._worker.call(FindRefusal(source.text))
        match = _POSITION.search(words or "")
        if not match:
            return words, None
        # It counts bytes, from the line end before the line, up to just after the value or bracket that it refuses.
        lines = source.text.encode().split(b"\n")[: int(match[2])]
        column = int(match[3]) - 1 if len(lines) > 1 else int(match[3])
        read = b"\n".join([*lines[:-1], lines[-1][:column]])
        offset = len(read.decode(errors="ignore"))
        return match[1].strip(), [source.root, *(node for node in source.root.walk() if node.lead < offset)][-1]

    def _objection_at(self, source: ConfigText, node: JsonNode) -> str | None:
        """What the runtime says of the value that stands where `node` stood."""
        words, refused = self._ask(source)
        return words if refused and refused.lead == node.lead else None

    def _explain(self, source: ConfigText, scratch: ConfigText, node: JsonNode, words: str) -> Fault:
        if "Unknown value" not in words and not _EXPECTED.search(words):
            return Fault("error", node.place, f"{self._name} refuses this: {words}.")
        if wanted := self._wanted_kind(scratch, node, words):
            name = node.key if isinstance(node.place[-1], str) else f"each item of {node.place[-2]}"
            seen = KIND_NAMES[node.kind] if node.kind in ("list", "object") else scratch.spelling(node)
            message = f"Wrong type: {name} must be {KIND_NAMES[wanted]}, not {seen}. The runtime refuses the config."
            return Fault("error", node.place, message, _converting(source, node, wanted))
        meant = _FORMER_NAMES.get(node.key) or nearest(node.key, [*_COMMON_KEYS.split(), *known_options(SEARCH)], 0.8)
        if meant and not self._objection_at(scratch.splice(node.lead, node.key_end, f'"{meant}"'), node):
            cause = f"Older releases used it for {meant}." if node.key in _FORMER_NAMES else f"Did you mean {meant}?"
            fix = renaming(source, node.place, meant)
        else:
            cause, fix = "It is misplaced, or the config was written for an older, newer or vendor's release.", None
        return Fault("error", node.place, f'{self._name} refuses the key "{node.key}" here. {cause}', fix)

    def _wanted_kind(self, scratch: ConfigText, node: JsonNode, words: str) -> str | None:
        """It calls a known key "unknown" when the value has the wrong shape, so other shapes are tried."""
        if expected := _EXPECTED.search(words):
            return {"bool": "boolean"}.get(expected[1], expected[1])
        trials: dict[str, Any] = {"number": 1, "object": {}, "list": []}
        for kind, value in trials.items():
            objection = self._objection_at(scratch.replace(node, value), node)
            if objection is None:
                return kind
            if _EXPECTED.search(objection):
                return self._wanted_kind(scratch, node, objection)
        return None


def _converting(source: ConfigText, node: JsonNode, wanted: str) -> Fix | None:
    if node.kind == "null":
        return removing(source, node.place)
    value = node.children[0].scalar if node.kind == "list" and node.children else node.scalar
    if isinstance(value, str) and wanted != "string":
        with contextlib.suppress(BadSyntax):
            root = ConfigText(value).root
            value = root.scalar if root.end == len(value) else None
    kinds = {"number": (int, float), "boolean": (bool,), "string": (str,)}
    return writing(source, node.place, value) if type(value) in kinds.get(wanted, ()) else None
