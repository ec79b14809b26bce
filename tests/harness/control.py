"""The fixture's control file. tests/fixture/control.h has the layout and each field's meaning."""

import contextlib
import ctypes
import mmap

from .waiting import wait_until

METADATA = (
    *("lookup", "getattr", "readlink", "access", "statfs", "getxattr", "listxattr"),
    *("opendir", "readdir", "open"),
)
DATA = ("read", "lseek")
CHANGES = (
    *("write", "fallocate", "flush", "fsync", "fsyncdir", "create", "mknod", "mkdir", "symlink"),
    *("link", "unlink", "rmdir", "rename", "setattr", "setxattr", "removexattr"),
)
LOCKS = ("getlk", "setlk", "flock")
EVERYTHING = (*METADATA, *DATA, *CHANGES, *LOCKS, "release")


def _numbers(names):
    return [(name, ctypes.c_int64) for name in names.split()]


class _Operation(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char * 16),
        *_numbers("calls waiting latency_ns hang hold error errors_left"),
    ]


class Control(ctypes.Structure):
    """Counts and switches are plain attributes. A method given no operation takes them all."""

    _fields_ = [
        *_numbers("ready dataset_calls read_bytes written_bytes open_files"),
        *_numbers("concurrent_reads most_concurrent_reads bytes_per_second kernel_cache_ns"),
        *_numbers("clock_shift_seconds whole_seconds root_squash unkillable page_cache"),
        ("operations", _Operation * len(EVERYTHING)),
    ]

    @classmethod
    def create(cls, path):
        with open(path, "w+b") as file:
            file.truncate(ctypes.sizeof(cls))
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def _select(self, names):
        by_name = {operation.name.decode(): operation for operation in self.operations}
        return [by_name[name] for name in names or EVERYTHING]

    def _set(self, names, field, value):
        for operation in self._select(names):
            setattr(operation, field, value)

    @contextlib.contextmanager
    def _while_set(self, names, field, value):
        self._set(names, field, value)
        try:
            yield
        finally:
            self._set(names, field, 0)

    def calls(self, *names):
        return sum(operation.calls for operation in self._select(names))

    def counts(self):
        """The calls of each operation that has had any."""
        return {each.name.decode(): each.calls for each in self.operations if each.calls}

    def reset_counts(self):
        self._set((), "calls", 0)
        self.dataset_calls = self.read_bytes = self.written_bytes = self.most_concurrent_reads = 0

    def waiting(self, *names):
        return sum(operation.waiting for operation in self._select(names))

    def wait_for_waiting(self, count, *names):
        wait_until(lambda: self.waiting(*names) >= count, f"{count} waiting calls", self.counts)

    def set_latency(self, seconds, *names):
        self._set(names, "latency_ns", round(seconds * 1e9))

    def hanging(self, *names):
        """Within this context, the calls wait before they are applied."""
        return self._while_set(names, "hang", 1)

    def holding(self, *names):
        """Within this context, the calls are applied but not answered."""
        return self._while_set(names, "hold", 1)

    def failing(self, error, *names, times=2**62):
        """Within this context, the first `times` calls of each operation give this errno."""
        self._set(names, "errors_left", times)
        return self._while_set(names, "error", error)

    def heal(self):
        """Ends every hang, hold, error and delay."""
        for field in ("hang", "hold", "error", "latency_ns"):
            self._set((), field, 0)
        self.bytes_per_second = 0
