"""Apply a job's rules to a request that is still being set up. What takes a child process is remembered."""

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench.base.files import absolute
from workbench.base.input_log import stamp
from workbench.genai.config.checks.files import list_files
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import check
from workbench.jobs.availability import is_bundled, target_choices
from workbench.jobs.obstacles import job_obstacles
from workbench.jobs.planning import for_each_target
from workbench.plans.chat.overview import Overview, overview
from workbench.records.request.obstacle import Obstacle, Obstacles
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, part_targets
from workbench.targets.choice import Setup, TargetChoice, remembered
from workbench.targets.registry import TARGETS
from workbench.targets.status import TargetStatus, read_status, survey_in
from workbench.worker.process import Worker


@dataclass(frozen=True)
class Examination:
    obstacles: tuple[Obstacle, ...] = ()
    folder: Overview | None = None


@dataclass
class _Folder:
    stamp: object
    overview: Overview
    findings: list[Finding] | None = None


class Examiner:
    """Its methods read files and start children, so they are for other threads than the window's."""

    def __init__(self) -> None:
        self._cancel = threading.Event()
        self._statuses: dict[object, TargetStatus] = {}
        self._folders: dict[Path, _Folder] = {}

    def examine(self, request: Request) -> Examination:
        found, folder = Obstacles(), None
        if makes_package(request):
            with found.about("config"):
                folder = self._folder(absolute(request.source))
            if not part_targets(request):
                return Examination(tuple(found), folder.overview if folder else None)
        for job in for_each_target(request):
            own = job_obstacles(job)
            if folder:
                own += self._folder_obstacles(job, folder)
            found += own + self._unready(job, [each.part for each in own if each.subject == "target"])
        distinct: dict[str, Obstacle] = {}
        for obstacle in found:
            distinct.setdefault(obstacle.error.message, obstacle)
        return Examination(tuple(distinct.values()), folder.overview if folder else None)

    def unready_targets(self) -> frozenset[str]:
        choices = [TargetChoice(target, setup=remembered(target.id)) for target in TARGETS.values()]
        return frozenset(status.id for status in self._ask(choices) if not status.ready)

    def forget_targets(self) -> None:
        self._statuses = {}

    def close(self) -> None:
        self._cancel.set()

    def _unready(self, request: Request, refused_parts: list[str]) -> Obstacles:
        """Nobody is told to install a provider for a part that cannot go there."""
        found = Obstacles()
        if "" not in refused_parts:
            for part, choice in target_choices(request).items():
                with found.about("target", part):
                    for status in self._ask([] if part in refused_parts else [choice]):
                        status.require_ready()
        return found

    def _ask(self, choices: Iterable[TargetChoice]) -> list[TargetStatus]:
        """The providers of one setup share a child."""
        known, statuses = self._statuses, []
        workers: dict[Setup, Worker] = {}
        with contextlib.ExitStack() as stack:

            def worker_for(setup: Setup) -> Worker:
                if setup not in workers or not workers[setup].alive:
                    workers[setup] = stack.enter_context(Worker(setup.python, self._cancel))
                return workers[setup]

            for choice in choices:
                if is_bundled(choice):
                    continue
                key = choice.target.id, choice.setup, frozenset(choice.options.items())
                if key not in known:
                    known[key] = read_status(choice, lambda asked: survey_in(worker_for(asked.setup), asked))
                statuses.append(known[key])
        return statuses

    def _folder(self, path: Path) -> _Folder:
        now = _stamp(path)
        if path not in self._folders or self._folders[path].stamp != now:
            self._folders[path] = _Folder(now, overview(path))
        return self._folders[path]

    def _folder_obstacles(self, request: Request, folder: _Folder) -> Obstacles:
        from workbench.plans.chat.obstacles import checks_config, config_obstacles, folder_obstacles  # it loads ONNX

        path, config = folder.overview.path, folder.overview.config.readable()
        found = folder_obstacles(request, folder.overview)
        if checks_config(request) and not any(each.subject == "config" for each in found):
            if folder.findings is None:
                folder.findings = check(config, path, self._cancel)
            found += config_obstacles(request, path, config, folder.findings)
        return found


def _stamp(folder: Path) -> object:
    """Changes when one of the folder's files does."""
    return [(name, stamp(folder / name)) for name in list_files(folder)]
