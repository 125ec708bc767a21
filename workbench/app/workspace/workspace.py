"""The open models with their results, and the rules by which their settings change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.json import encode

from workbench.app.workspace.finding import Found
from workbench.app.workspace.history import History, StoredModel
from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.result import Result, result_of
from workbench.base.files import absolute
from workbench.graph.steps.spec import Step
from workbench.records.report.private import forget_private
from workbench.records.report.report import Report
from workbench.records.report.stored_request import request_of
from workbench.records.request.request import OPTIONS, TARGET, Request
from workbench.records.request.titles import variant_titles
from workbench.targets.registry import TARGETS, find_target

SHARED_FIELDS = frozenset({TARGET.name, *(name for name, option in OPTIONS.items() if not option.per_model)})
"""They apply to every open model that is not a recipe, and are remembered. The rest belong to one model."""


class Workspace:
    def __init__(self, history: History) -> None:
        self.history = history
        self.models: list[OpenModel] = []
        self._results: dict[str, Result] = {}
        self._options_by_provider: dict[str, dict[str, str]] = {}

    def all_models(self) -> Iterator[OpenModel]:
        for model in self.models:
            yield from (model, *model.parts)

    def holder_of(self, model: OpenModel) -> OpenModel:
        """The folder that a part belongs to; any other model is its own holder."""
        return next((holder for holder in self.models if model in holder.parts), model)

    def model_at(self, path: str) -> OpenModel | None:
        return next((model for model in self.all_models() if model.path == path), None)

    def results_of(self, model: OpenModel) -> list[Result]:
        """The newest first."""
        own = [result for result in reversed(self._results.values()) if result.model == model.path]
        return sorted(own, key=lambda result: result.moment, reverse=True)

    def titles_of(self, model: OpenModel, results: Sequence[Result]) -> list[str]:
        """The user's name for each, or else what sets it apart from the others. Equal jobs get their time too."""
        titles = variant_titles([each.settings for each in results], is_chat=model.is_genai_folder)
        counts = Counter(titles)
        return [
            result.name or (f"{title} · {result.created[11:19]}" if counts[title] > 1 and result.created else title)
            for result, title in zip(results, titles, strict=True)
        ]

    def rename(self, result: Result, name: str) -> None:
        """An empty name brings the automatic one back. The folder keeps its own."""
        result.name = " ".join(name.split())
        self.history.keep_result(result)

    def listed_results(self) -> list[Result]:
        """Those of the open models."""
        paths = {model.path for model in self.all_models()}
        return [result for result in self._results.values() if result.model in paths]

    def restore(self, found: Found) -> None:
        self.models[:0] = [model for model in found.models if not self.model_at(model.path)]
        self._results = {result.key: result for result in found.results} | self._results

    def add(self, found: Found) -> None:
        """Opening a recipe again brings its settings back. Any other model that is open stays as it is."""
        for model in (*found.models, *found.sources):
            earlier = self.model_at(model.path)
            if earlier is None:
                self.models.append(model)
            elif model.from_recipe:
                earlier.request = model.request
            self._keep(earlier or model)
        for result in found.results:
            for old in list(self._results.values()):
                is_here = old.is_missing or old.key == result.key  # it has moved here, or is opened again
                if is_here and encode([old.created, old.settings]) == encode([result.created, result.settings]):
                    result.name = old.name
                    if old.is_missing:
                        self.forget(old)
            self._put(result)

    def close(self, model: OpenModel) -> None:
        """Its results come back when it is opened again."""
        self.models.remove(model)
        self.history.forget_model(model.path)

    def change(self, model: OpenModel, **fields: Any) -> dict[str, Any]:
        """Returns the fields that apply to the other models too. Raises WorkbenchError for a wrong value."""
        if "target" in fields and "options" not in fields:
            fields["options"] = self._swap_options(model.request, fields["target"])
        model.request = model.request.replace(**fields)
        self._keep(model)
        shared = {} if model.from_recipe else {key: value for key, value in fields.items() if key in SHARED_FIELDS}
        self.share(**shared)
        return shared

    def share(self, **fields: Any) -> None:
        if not fields:
            return
        for model in self.all_models():
            request = model.request.replace(**fields)
            if not model.from_recipe and request != model.request:
                model.request = request
                self._keep(model)

    def take_up(self, model: OpenModel, report: Report) -> None:
        """Set a model up as the job that made a result. No other model follows."""
        model.request = job_of(report, model)
        self._keep(model)

    def record(self, model: OpenModel, report: Report) -> Result:
        result = result_of(report, model.path)
        if failure := self._results.get(Result(model=model.path, folder=None, settings=result.settings).key):
            self.forget(failure)
        self._put(result)
        return result

    def forget(self, result: Result) -> None:
        """Its folder stays. What the app kept of its samples goes."""
        if result.folder:
            forget_private(absolute(result.folder))
        self._results.pop(result.key, None)
        self.history.forget_result(result)

    def _put(self, result: Result) -> None:
        self._results.pop(result.key, None)
        self._results[result.key] = result
        self.history.keep_result(result)

    def _keep(self, model: OpenModel) -> None:
        model = self.holder_of(model)
        parts = {part.path: _stored(part.request) for part in model.parts}
        self.history.keep_model(
            StoredModel(path=model.path, opened=model.opened, request=_stored(model.request), parts=parts)
        )

    def _swap_options(self, request: Request, target: str) -> dict[str, str]:
        """One provider's options mean nothing to another; they come back with their provider."""
        self._options_by_provider[TARGETS[request.target].provider] = request.compiler.options
        return self._options_by_provider.get(TARGETS[target].provider, {})


def steps_at_stake(model: OpenModel, report: Report) -> tuple[Step, ...]:
    """The model's steps, if taking up a result's job would lose them."""
    own, theirs = model.request.edits.steps, request_of(report).edits.steps
    return () if own == theirs[: len(own)] else own


def _stored(request: Request) -> dict[str, Any]:
    """Passing the cache by is for one job."""
    return request.replace(force=False).flat()


def job_of(report: Report, model: OpenModel) -> Request:
    """The job behind a result. Where it writes is not for a report, which may be a colleague's, to decide."""
    request, now = request_of(report), model.request
    return request.replace(target=find_target(request.target).id, source=now.source, output=now.output, name=now.name)
