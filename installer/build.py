"""Build the Windows installer and the portable zip, on Linux or Windows."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from installer.bundle import assemble
from installer.icon import write_icon
from installer.layout import PROJECT
from installer.packing import write_installer, write_zip
from installer.tools import Failure, find, mebibytes, remove

_ICON = "workbench.ico"


@dataclass(frozen=True)
class Built:
    bundle: Path
    installer: Path
    portable: Path


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work", type=Path, default=PROJECT / "build" / "windows", help="keep working files here")
    parser.add_argument("--reuse", action="store_true", help="reuse the downloads and the runtime of an earlier build")
    parser.add_argument("--no-compress", action="store_true", help="pack in seconds, to try a change")


def build_bundle(work: Path, *, reuse: bool) -> Path:
    for tool in ("micromamba", "uv", "gcc", "objdump", "windres"):
        find(tool)
    work.mkdir(parents=True, exist_ok=True)
    if not reuse:
        for stamp in work.glob("*.complete"):
            remove(stamp)
    write_icon(PROJECT / "resources" / "icons" / "workbench.svg", work / _ICON)
    return assemble(work, work / _ICON)


def build(work: Path, output: Path, *, reuse: bool, compress: bool) -> Built:
    find("makensis")
    output.mkdir(parents=True, exist_ok=True)
    bundle, icon = build_bundle(work, reuse=reuse), work / _ICON
    print(f"Bundle: {mebibytes(bundle):,.0f} MiB", flush=True)
    built = Built(
        bundle, write_installer(bundle, icon, output, compress=compress), write_zip(bundle, output, compress=compress)
    )
    for file in (built.installer, built.portable):
        print(f"Wrote {file} ({mebibytes(file):,.0f} MiB)", flush=True)
    return built


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m installer.build", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=PROJECT / "dist", help="write the two files here")
    add_options(parser)
    options = parser.parse_args()
    try:
        build(options.work.resolve(), options.output.resolve(), reuse=options.reuse, compress=not options.no_compress)
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
