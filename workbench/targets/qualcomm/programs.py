"""Qualcomm's share of the README and the sample programs."""

from collections.abc import Mapping

from workbench.targets.backend import ProgramParts
from workbench.targets.qualcomm.versions import QNN
from workbench.worker.messages.providers import Origin

_README = """\
A build that was made ahead loads only under the QNN that compiled it, or a later one. Windows ML brings a QNN of its
own, which may be older: check its version, and compile with that one if so."""
_PYTHON_START = """\
if sys.platform == "win32":
    # On a Snapdragon, an x64 Python may take the PC for an x64 one, and QNN then loads its emulator.
    native = ctypes.c_ushort()
    ctypes.windll.kernel32.IsWow64Process2(ctypes.c_void_p(-1), ctypes.byref(ctypes.c_ushort()), ctypes.byref(native))
    if native.value == 0xAA64:
        os.environ["PROCESSOR_ARCHITEW6432"] = "ARM64\""""


def program_parts(origin: Origin, requires: Mapping[str, str]) -> ProgramParts:
    if QNN.name not in requires:
        return ProgramParts()
    if origin.kind != "package":
        return ProgramParts(readme=_README)
    return ProgramParts(_README, _PYTHON_START)
