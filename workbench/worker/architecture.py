"""Tell an x64 Python that it runs on an Arm PC.

A plugin may pick the libraries that reach the NPU by `platform.machine()`. That says AMD64 in Python 3.11, and in
later ones whenever WMI is slow to answer. Both then read the variable that is set here.
"""

import ctypes
import os
import sys

ARM64 = 0xAA64


def native_machine() -> int:
    """The PC's own IMAGE_FILE_MACHINE value; 0 on any other system than Windows."""
    native = ctypes.c_ushort()
    if sys.platform == "win32":
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.IsWow64Process2(this_process, ctypes.byref(ctypes.c_ushort()), ctypes.byref(native))
    return native.value


def declare_machine(machine: int) -> None:
    """Call it before the runtime is imported: `platform` keeps its first answer."""
    if machine == ARM64:
        os.environ["PROCESSOR_ARCHITEW6432"] = "ARM64"
