"""A temporary folder that owns what a test starts and mounts, and checks how it all ends."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from . import mount_table
from .contents import MIB
from .mount import Mount
from .processes import Child, daemons, kill
from .source import CountingSource, Source
from .waiting import wait_until

SANITIZER_VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


class Workspace:
    """A context. After limit_seconds it aborts its FUSE mounts, since no signal frees a caller
    that is stuck in one. `default_options` go to every mount that it makes."""

    def __init__(self, limit_seconds=3600):
        self.path = Path(tempfile.mkdtemp(prefix="emberfs-")).resolve()
        self.path.chmod(0o755)
        self.default_options = []
        self._numbers = itertools.count(1)
        self._mounts = []
        self._fixtures = []
        self._earlier_daemons = set(daemons())
        self._earlier_environment = {name: os.environ.get(name, "") for name in SANITIZER_VARIABLES}
        self._reports = self.folder("reports")
        self._reports.chmod(0o1777)
        self._watchdog = threading.Timer(limit_seconds, mount_table.abort_beneath, [self.path])
        self._watchdog.daemon = True

    def __enter__(self):
        for name, value in self._earlier_environment.items():
            os.environ[name] = f"{value}:log_path={self._reports}/report"
        self._watchdog.start()
        return self

    def folder(self, stem, owner=None):
        """A new, empty folder."""
        path = self.path / f"{stem}-{next(self._numbers)}"
        path.mkdir()
        if owner:
            os.chown(path, owner.uid, owner.gid)
        return path

    def plain_source(self):
        return Source(self.folder("source"))

    def counting_source(self, backing=None):
        """Its `path` also serves as a faulty cache disk."""
        source = CountingSource(self.folder("source"), backing or self.folder("backing"))
        self._fixtures.append(source)
        source.start()
        return source

    def memory_folder(self, options="mode=755"):
        """A tmpfs, where very many files are made and cleared quickly."""
        path = self.folder("memory")
        mount_table.attach("-t", "tmpfs", "-o", options, "tmpfs", path)
        return path

    def disk(self, size_bytes=64 * MIB, kind="ext4", mkfs_options=()):
        """A small filesystem on a loop device. Its image is the returned path with ".img"."""
        path = self.folder("disk")
        image = path.with_suffix(".img")
        with open(image, "wb") as file:
            file.truncate(size_bytes)
        subprocess.run([f"mkfs.{kind}", "-q", *mkfs_options, image], check=True)
        mount_table.attach("-o", "loop", image, path)
        return path

    def mount(self, source, *options, cache=None, path=None, user=None, **launch):
        """Mounts a Source or a folder. cache=False leaves --cache out; launch goes to Popen."""
        made = Mount(
            getattr(source, "path", source),
            path or self.folder("mount", user),
            self.folder("local", user) / "cache" if cache is None else cache,
            [*self.default_options, *options],
            self.path / f"daemon-{next(self._numbers)}.log",
            user,
            launch,
        )
        self._mounts.append(made)
        made.start()
        return made

    def _new_daemons(self):
        return set(daemons()) - self._earlier_daemons

    def _end_gracefully(self):
        for fixture in self._fixtures:
            fixture.control.heal()
        children = list(Child.unfinished)
        for child in children:
            child.signal(signal.SIGKILL)
        for child in children:
            child.wait()
        for mount in reversed(self._mounts):
            if mount.process:
                mount.unmount()
        wait_until(lambda: not self._new_daemons(), "every daemon to end", self._new_daemons)

    def _end_by_force(self):
        mount_table.abort_beneath(self.path)
        for pid in self._new_daemons():
            kill(pid)
        for mount in self._mounts:
            if mount.process:
                mount.process.kill()
                mount.process.wait()
        for fixture in self._fixtures:
            fixture.stop()
        for entry in reversed(mount_table.beneath(self.path)):
            with contextlib.suppress(OSError):
                mount_table.detach(entry.path)

    def _show_logs(self):
        """pytest prints this only for a test that failed."""
        for mount in self._mounts:
            if log := mount.log():
                print(f"--- the log of {mount.path}\n{log[-20000:]}", file=sys.stderr)

    def _check_reports(self):
        reports = [path.read_text(errors="replace") for path in self._reports.iterdir()]
        if reports:
            raise AssertionError("a sanitizer reported:\n" + "\n".join(reports))

    def __exit__(self, *_):
        with contextlib.ExitStack() as last_first:
            last_first.callback(shutil.rmtree, self.path, ignore_errors=True)
            last_first.callback(os.environ.update, self._earlier_environment)
            last_first.callback(self._watchdog.cancel)
            last_first.callback(self._check_reports)
            last_first.callback(self._show_logs)
            last_first.callback(self._end_by_force)
            self._end_gracefully()
