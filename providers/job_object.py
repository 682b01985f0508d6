"""A Windows job whose processes end when its handle closes, as it does when we are killed."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
from ctypes import wintypes

_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_LIMITS_BYTES, _FLAGS_AT = 144, 16  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits
_MAY_ASSIGN = 0x0101


def holding(pid: int) -> int:
    """The handle of a new job with that process in it."""
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateJobObjectW.restype = wintypes.HANDLE
    job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
    limits = ctypes.create_string_buffer(_LIMITS_BYTES)
    wintypes.DWORD.from_buffer(limits, _FLAGS_AT).value = _KILL_ON_CLOSE
    if not kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, _LIMITS_BYTES):
        raise ctypes.WinError(ctypes.get_last_error())
    process = _winapi.OpenProcess(_MAY_ASSIGN, False, pid)
    kernel.AssignProcessToJobObject(job, wintypes.HANDLE(process))  # fails if it has ended
    _winapi.CloseHandle(process)
    return job.value or 0


release = _winapi.CloseHandle
