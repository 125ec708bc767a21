"""Where things are, in the project and in the bundle."""

from pathlib import Path

INSTALLER = Path(__file__).resolve().parent
PROJECT = INSTALLER.parent

PRODUCT = "NPU Workbench"
PYTHON_VERSION = "3.13"  # the newest that Optimum's exporter runs on
PLATFORM = "x86_64-pc-windows-msvc"

# Relative to the bundle. launcher/launcher.c and nsis/setup.nsi spell these out too.
WINDOW_LAUNCHER = Path(f"{PRODUCT}.exe")
COMMAND_LAUNCHER = Path("bin", "workbench.exe")
RUNTIME = Path("runtime")

# Relative to the runtime.
SITE_PACKAGES = Path("Lib", "site-packages")
