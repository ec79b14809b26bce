"""The test's side of plan.c."""

import ctypes
import mmap
import os

KINDS = ("allocation", "disk", "sqlite")
SITE_ROOM = 16384
MAX_DEPTH = 16


class _Shared(ctypes.Structure):
    _fields_ = [
        *[(name, ctypes.c_uint64) for name in ("kind", "depth", "occurrences", "is_armed")],
        ("struck", ctypes.c_char * 256),
        ("cache", ctypes.c_char * 4096),
        ("calls", ctypes.c_uint32 * SITE_ROOM),
        ("sites", ctypes.c_uint64 * 2 * SITE_ROOM),
    ]


class Plan:
    def __init__(self, path, kind, cache):
        self.path = path
        self.kind = kind
        with open(path, "w+b") as file:
            file.truncate(ctypes.sizeof(_Shared))
            self._shared = _Shared.from_buffer(mmap.mmap(file.fileno(), 0))
        self._shared.kind = KINDS.index(kind)
        self._shared.depth = min(int(os.environ.get("EMBERFS_SWEEP_DEPTH", "3")), MAX_DEPTH)
        self._shared.occurrences = int(os.environ.get("EMBERFS_SWEEP_OCCURRENCES", "1"))
        self._shared.cache = bytes(cache)
        self.strikes = 0

    def strikes_during(self, step):
        """Runs the step, in which at most one call fails. Returns whether one did."""
        shared = self._shared
        ctypes.memset(shared.calls, 0, ctypes.sizeof(shared.calls))
        shared.is_armed = True
        try:
            step()
        finally:
            struck, shared.is_armed = not shared.is_armed, False
            if struck:
                self.strikes += 1
                print(f"{step.__name__}: {shared.struck.decode()}")
        return struck

    def failed_sites(self):
        return sum(failures > 0 for _, failures in self._shared.sites)
