"""Take the permission to a file away for real, also from root."""

import contextlib
import ctypes
import os
import sys

import pytest

_CAPABILITY_VERSION_3 = 0x20080522
_PR_CAPBSET_DROP = 24
_IGNORING_PERMISSIONS = (1, 2)  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH

needs_permissions = pytest.mark.skipif(sys.platform != "linux", reason="permissions are taken away in Linux's manner")


@contextlib.contextmanager
def denied(*paths, mode=0):
    """Holds for this thread and those that it starts. For a child process, add `preexec_fn=obey_permissions`."""
    modes = {path: path.stat().st_mode for path in paths}
    libc = ctypes.CDLL(None)
    header, capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, capabilities) == 0
    effective = capabilities[0]
    capabilities[0] &= ~sum(1 << each for each in _IGNORING_PERMISSIONS)
    assert libc.capset(header, capabilities) == 0
    try:
        for path in paths:
            path.chmod(mode)
        yield
    finally:
        capabilities[0] = effective
        assert libc.capset(header, capabilities) == 0
        for path, before in modes.items():
            path.chmod(before)


def obey_permissions():
    """Root gets its capabilities back when it starts a program, unless they leave the bounding set."""
    if os.geteuid() == 0:
        for capability in _IGNORING_PERMISSIONS:
            assert ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) == 0
