"""Pack the bundle as an installer and as a portable zip."""

import zipfile
from pathlib import Path

from installer.launchers import version_numbers
from installer.layout import INSTALLER
from installer.tools import files_in, run
from workbench import __version__

_STEM = f"npu-workbench-{__version__}-windows-x64"


def write_installer(bundle: Path, icon: Path, folder: Path, *, compress: bool) -> Path:
    output = folder / f"{_STEM}.exe"
    values = {
        "BUNDLE": bundle,
        "ICON": icon,
        "OUTPUT": output,
        "VERSION": __version__,
        "VERSION_NUMBERS": ".".join(version_numbers(__version__)),
        "COMPRESS": int(compress),
    }
    run("makensis", "-V2", "-WX", *(f"-D{key}={value}" for key, value in values.items()), INSTALLER / "nsis/setup.nsi")
    return output


def write_zip(bundle: Path, folder: Path, *, compress: bool) -> Path:
    output = folder / f"{_STEM}-portable.zip"
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(output, "w", method, strict_timestamps=False) as archive:
        for file in files_in(bundle):
            archive.write(file, file.relative_to(bundle.parent))
    return output
