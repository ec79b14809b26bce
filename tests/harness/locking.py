"""Linux's three kinds of file lock, and a process that takes them on request."""

import fcntl
import multiprocessing
import os
import struct
from pathlib import Path

from .processes import Child
from .waiting import LIMIT_SECONDS, wait_until

KINDS = ("flock", "fcntl", "ofd")
SHARED, EXCLUSIVE, UNLOCKED = fcntl.F_RDLCK, fcntl.F_WRLCK, fcntl.F_UNLCK
_FLOCK_OPERATIONS = {SHARED: fcntl.LOCK_SH, EXCLUSIVE: fcntl.LOCK_EX, UNLOCKED: fcntl.LOCK_UN}
_COMMANDS = {
    "fcntl": (fcntl.F_SETLK, fcntl.F_SETLKW),
    "ofd": (fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW),
}
_STRUCT_FLOCK = struct.Struct("hhqqi4x")


def lock(fd, kind, mode=EXCLUSIVE, wait=False, start=0, length=0):
    """Whether it was granted."""
    try:
        if kind == "flock":
            fcntl.flock(fd, _FLOCK_OPERATIONS[mode] | (0 if wait else fcntl.LOCK_NB))
        else:
            fcntl.fcntl(fd, _COMMANDS[kind][wait], _STRUCT_FLOCK.pack(mode, 0, start, length, 0))
    except BlockingIOError:
        return False
    return True


def obstacle(fd):
    """The mode, start and length of a lock that F_GETLK finds in the way, or None."""
    found = fcntl.fcntl(fd, fcntl.F_GETLK, _STRUCT_FLOCK.pack(EXCLUSIVE, 0, 0, 0, 0))
    mode, _, start, length, _ = _STRUCT_FLOCK.unpack(found)
    return None if mode == UNLOCKED else (mode, start, length)


def _is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "S"


class Locker:
    """A process that has the file open as `fd`."""

    def __init__(self, path, kind, flags=os.O_RDWR):
        self._kind = kind
        self._pipe, theirs = multiprocessing.Pipe()
        self.child = Child(self._serve, theirs)
        theirs.close()
        self.fd = self.call(os.open, path, flags)

    @staticmethod
    def _serve(pipe):
        while True:
            function, arguments, options = pipe.recv()
            pipe.send("begun")
            try:
                pipe.send(function(*arguments, **options))
            except (OSError, KeyboardInterrupt) as error:
                pipe.send(error)

    def _begin(self, function, *arguments, **options):
        self._pipe.send((function, arguments, options))
        self.answer()

    def has_answer(self):
        return self._pipe.poll()

    def answer(self):
        assert self._pipe.poll(LIMIT_SECONDS), f"process {self.child.pid} does not answer"
        value = self._pipe.recv()
        if isinstance(value, OSError):
            raise value
        return value

    def call(self, function, *arguments, **options):
        self._begin(function, *arguments, **options)
        return self.answer()

    def lock(self, mode=EXCLUSIVE, **options):
        return self.call(lock, self.fd, self._kind, mode, **options)

    def begin_waiting(self, **options):
        """Returns once it waits for an exclusive lock. answer() gives the outcome."""
        self._begin(lock, self.fd, self._kind, wait=True, **options)
        wait_until(lambda: _is_asleep(self.child.pid), "the waiter to sleep")
        assert not self.has_answer(), "the lock was not held"

    def close(self):
        self.call(os.close, self.fd)
