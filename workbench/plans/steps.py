"""The steps that a request has, for the progress display."""

from workbench.base.events import JobStep, steps_named
from workbench.records.request.request import Request


def verify_step(request: Request) -> list[JobStep]:
    return [] if request.verification.verify == "none" else steps_named("Verify")


def latency_step(request: Request) -> list[JobStep]:
    return steps_named("Latency") if request.estimate else []
