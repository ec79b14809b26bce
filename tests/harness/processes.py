"""Running functions in other processes and as other users, and watching processes."""

import contextlib
import mmap
import os
import pickle
import signal
import tempfile
import traceback
from pathlib import Path
from typing import ClassVar, NamedTuple

from .waiting import wait_until


class User(NamedTuple):
    uid: int
    gid: int
    groups: tuple = ()


ROOT = User(0, 0)
ALICE = User(41001, 41001)
BOB = User(41002, 41002)
# fusermount3 serves only users who have a name.
NOBODY = User(65534, 65534)


class Child:
    """function(*arguments), running in a fork. The workspace kills one that is left over."""

    unfinished: ClassVar = set()

    def __init__(self, function, *arguments, user=None):
        self._outcome = tempfile.TemporaryFile()
        self._status = None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                pickle.dump(self._run(function, arguments, user), self._outcome)
                self._outcome.flush()
                os._exit(0)
            finally:
                os._exit(1)
        Child.unfinished.add(self)

    @staticmethod
    def _run(function, arguments, user):
        try:
            if user:
                os.setgroups(user.groups)
                os.setgid(user.gid)
                os.setuid(user.uid)
            return function(*arguments), None, None
        except BaseException as error:
            # pytest's own failures are no Exception, and cannot be pickled.
            sent = error if isinstance(error, Exception) else AssertionError(str(error))
            return None, sent, traceback.format_exc()

    def finished(self):
        if self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
                Child.unfinished.discard(self)
        return self._status is not None

    def wait(self, **limit):
        """The exit code, or minus the signal that ended it."""
        wait_until(self.finished, f"process {self.pid} to end", **limit)
        return self._status

    def result(self, **limit):
        """Returns what the function returned, or raises what it raised."""
        status = self.wait(**limit)
        assert status == 0, f"process {self.pid} ended with {status}"
        self._outcome.seek(0)
        value, error, trace = pickle.load(self._outcome)
        if error:
            raise error from RuntimeError(trace)
        return value

    def signal(self, number):
        if not self.finished():
            os.kill(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()


class Crowd:
    """A context in which `count` processes each call step(index, round) again and again.
    Leaving it raises what any of them raised."""

    def __init__(self, count, step, user=None):
        self._rounds = memoryview(mmap.mmap(-1, 8 * count)).cast("q")
        self._stopped = mmap.mmap(-1, 1)
        self._children = [Child(self._repeat, step, index, user=user) for index in range(count)]

    def _repeat(self, step, index):
        while not self._stopped[0]:
            step(index, self._rounds[index])
            self._rounds[index] += 1

    def advance(self, rounds=2):
        """Waits until each has ended this many more rounds. The second began after this call."""
        goals = [done + rounds for done in self._rounds]

        def reached():
            for child in self._children:
                if child.finished():
                    child.result()
            return all(done >= goal for done, goal in zip(self._rounds, goals))

        wait_until(reached, f"rounds {goals}", self._rounds.tolist)

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        self._stopped[0] = 1
        if not error_type:
            for child in self._children:
                child.result()


def as_user(user, function, *arguments):
    return Child(function, *arguments, user=user).result()


def in_parallel(count, function):
    """The results of function(0) to function(count - 1), each run in a process of its own."""
    children = [Child(function, index) for index in range(count)]
    return [child.result() for child in children]


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def daemons():
    """The pids of the emberfs daemons in this runner's mount namespace."""
    ours = os.readlink("/proc/thread-self/ns/mnt")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program = os.path.basename(os.readlink(process / "exe"))
            if program.startswith("emberfsd") and os.readlink(process / "ns/mnt") == ours:
                found.append(int(process.name))
    return found
