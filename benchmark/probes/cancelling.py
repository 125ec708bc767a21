"""cancelling.py MODEL FOLDER: seconds from a cancel, shortly after each stage starts, until the job has ended."""

import json
import sys
import threading
import time

import workbench

_INTO_THE_STAGE = {"open": 0.0, "edit": 0.0, "fit": 0.0, "compile": 1.0, "verify": 2.0, "publish": 0.0}


def cancel_in(stage: str, delay: float) -> float:
    cancel, asked = threading.Event(), []

    def ask() -> None:
        asked.append(time.perf_counter())
        cancel.set()

    timer = threading.Timer(delay, ask)

    def listen(event: object) -> None:
        if isinstance(event, workbench.Progress) and event.stage == stage and timer.ident is None:
            timer.start()

    try:
        source, folder = sys.argv[1:]
        workbench.compile_model(source, folder, cancel=cancel, on_event=listen, verify="full" if delay else "none")
    except workbench.Cancelled:
        return time.perf_counter() - asked[0]
    sys.exit(f"The job ended before it was cancelled in {stage}.")


print(json.dumps({stage: cancel_in(stage, delay) for stage, delay in _INTO_THE_STAGE.items()}))
