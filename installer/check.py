"""Build the installer, then install it, use it and uninstall it under Wine."""

import argparse
import shlex
import signal
import subprocess
import sys

from installer.build import add_options, build, build_bundle
from installer.requirements import check_requirements
from installer.tools import Failure, find
from installer.wine import installing, suite, using
from installer.wine.prefix import new_prefix
from installer.wine.trial import Trial

_STEPS = (
    installing.refuse_foreign_folder,
    installing.install,
    using.compile_decoder,
    using.compile_for_intel,
    using.quantize,
    using.load_libraries,
    using.open_window,
    using.cancel_job,
    using.kill_job,
    installing.upgrade,
    installing.uninstall,
    installing.portable_zip,
)


def check(options: argparse.Namespace) -> None:
    if not options.only_tests:
        print(check_requirements(), flush=True)
    if options.requirements_only:
        return
    for tool in ("wine", "wineserver", "Xvfb"):
        find(tool)
    work = options.work.resolve()
    if options.only_tests:
        bundle = build_bundle(work, reuse=options.reuse)
    else:
        find("import")
        built = build(work, work / "dist", reuse=options.reuse, compress=not options.no_compress)
        bundle = built.bundle
    with new_prefix(work, bundle) as prefix:
        for step in () if options.only_tests else _STEPS:
            print(f"{step.__name__.replace('_', ' ').capitalize()}: ", end="", flush=True)
            print(step(Trial(prefix, built, work / "window.png")), flush=True)
        if options.only_tests or options.tests is not None:
            suite.run_tests(prefix, suite.prepare_python(work, bundle), shlex.split(options.tests or ""))
    print("All checks passed under Wine.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m installer.check", description=__doc__)
    add_options(parser)
    parser.add_argument(
        "--tests", nargs="?", const="", metavar="ARGUMENTS", help="then run the core's tests, or pytest with these"
    )
    parser.add_argument("--only-tests", action="store_true", help="make no installer, and only run the tests")
    parser.add_argument(
        "--requirements-only", action="store_true", help="only check that every requirement has a Windows wheel"
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Wine is shut down then too
    try:
        check(parser.parse_args())
    except (Failure, subprocess.TimeoutExpired) as failure:
        sys.exit(f"FAILED\n{failure}")


if __name__ == "__main__":
    main()
