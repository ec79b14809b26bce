"""Folders that stand in for the shared filesystem."""

import contextlib
import os
import signal
import subprocess
import time

from . import mount_table
from .contents import MIB, contents
from .control import Control
from .isolation import build_folder
from .waiting import wait_until

# emberfs does not keep a file that changed less than two seconds ago.
SETTLE_SECONDS = 2.1


class Source:
    """emberfs mounts `path`. Files are made and changed in `backing`, as another node would."""

    def __init__(self, path, backing=None):
        self.path = path
        self.backing = backing or path

    def write(self, name, size, version=1, mode=None, owner=None):
        """Creates or rewrites a file in place, with contents(name, size, version)."""
        return self._write(self.backing / name, name, size, version, mode, owner)

    def replace(self, name, size, version):
        """Renames a new file over the name."""
        draft = self._write(self.backing / f"{name}.draft", name, size, version)
        return draft.rename(self.backing / name)

    def populate(self, sizes):
        """Writes {name: size}, and returns what assert_tree() should find."""
        return {name: self.write(name, size).read_bytes() for name, size in sizes.items()}

    def write_sparse(self, name, size, offsets, piece_bytes):
        """A file of holes, but for a piece of its contents at each offset."""
        with open(self.backing / name, "wb") as file:
            file.truncate(size)
            for offset in offsets:
                os.pwrite(file.fileno(), contents(name, piece_bytes, offset=offset), offset)

    @staticmethod
    def _write(path, name, size, version, mode=None, owner=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        before_ns = path.stat().st_ctime_ns if path.exists() else None
        with open(path, "wb") as file:
            file.writelines(
                contents(name, min(MIB, size - offset), version, offset)
                for offset in range(0, size, MIB)
            )
        # Before Linux 6.13, two changes within a clock tick get the same time.
        while path.stat().st_ctime_ns == before_ns:
            os.utime(path)
        if owner:
            os.chown(path, owner.uid, owner.gid)
        if mode is not None:
            path.chmod(mode)
        return path

    def settle(self):
        """Waits until every file written so far is old enough to be kept."""
        time.sleep(SETTLE_SECONDS)


class CountingSource(Source):
    """The FUSE fixture over a folder. `control` counts and steers it.

    Its clock is a minute behind, so a new file is kept at once. With
    `control.clock_shift_seconds = 0` it is read through for its first two seconds.
    """

    def __init__(self, path, backing):
        super().__init__(path, backing)
        self._control_path = path.with_suffix(".control")
        self._process = None
        self.control = Control.create(self._control_path)
        self.control.clock_shift_seconds = 60

    def start(self):
        program = build_folder() / "tests/fixture/fixture-source"
        self.control.ready = 0
        self._process = subprocess.Popen([program, self.backing, self.path, self._control_path])
        wait_until(lambda: self.control.ready or self._process.poll(), "the fixture to mount")
        assert self.control.ready, "the fixture did not start"

    def stop(self):
        """Takes the source away, and leaves its bare mount point. Open files on it fail."""
        if self._process:
            if mount_table.find(self.path):
                mount_table.detach(self.path)
            self._process.kill()
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def stopped(self):
        """Meanwhile no call is served, and none is still changing `backing`."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def settle(self):
        time.sleep(max(0, SETTLE_SECONDS - self.control.clock_shift_seconds))
