"""Make a child end with this process on Windows. On Linux the child asks the kernel for that itself."""

import sys

if sys.platform == "win32":
    import ctypes
    import functools
    from ctypes import wintypes

    _KILL_ON_JOB_CLOSE = 0x2000
    _EXTENDED_LIMIT_INFORMATION = 9
    _SET_QUOTA_AND_TERMINATE = 0x0101

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64-bit Windows, of which only the flags are set."""

        _fields_ = (("time_limits", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("rest", ctypes.c_byte * 124))

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE

    @functools.cache
    def _job() -> wintypes.HANDLE:
        """Never closed: Windows closes it when this process ends, and then ends its members."""
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        _kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
        return job

    def end_with_this_process(pid: int) -> None:
        process = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        _kernel.AssignProcessToJobObject(_job(), process)
        _kernel.CloseHandle(process)

else:

    def end_with_this_process(pid: int) -> None:
        pass
