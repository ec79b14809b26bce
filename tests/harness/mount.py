"""One emberfs mount, with its daemon in the foreground and its log in a file."""

import json
import os
import signal
import subprocess

from . import mount_table
from .processes import kill
from .product import emberfs, identity, program
from .waiting import LIMIT_SECONDS, wait_until


class Mount:
    """`mount / name` is a path in it. A test that makes the worker restart by other means than
    kill_worker() sets `expected_restarts`, to None if any number will do."""

    def __init__(self, source_path, path, cache, options, log_path, user=None, launch=None):
        self.source_path = source_path
        self.path = path
        self.cache = cache
        self.options = list(options)
        self.user = user
        self.launch = launch or {}
        self.log_path = log_path
        self.process = None
        self.expected_restarts = 0

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    def start(self):
        command = [program(), "mount", self.source_path, self.path, "--foreground"]
        command += ["--cache", self.cache] if self.cache else []
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(
                [*command, *map(str, self.options)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **identity(self.user),
                **self.launch,
            )
        self.expected_restarts = 0
        wait_until(self._serves, f"{self.path} to serve", self.log)

    def _serves(self):
        if self.process.poll() is not None:
            status, self.process = self.process.returncode, None
            raise AssertionError(f"the daemon ended with {status}: {self.log()}")
        return mount_table.find(self.path) and self._try_stats()

    def _try_stats(self):
        done = self.cli("stats", self.path, "--json", expect=None)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def unmount(self, *options):
        """Also checks that the worker never died by itself, and that the daemon ends well."""
        restarts = self.stats()["worker_restarts"]
        self.cli("unmount", self.path, *options)
        status = self.process.wait(LIMIT_SECONDS)
        self.process = None
        assert status == 0, f"the daemon ended with {status}"
        assert self.expected_restarts in (None, restarts), f"{restarts} restarts of the worker"

    def remount(self):
        self.unmount()
        self.start()

    def kill_worker(self, number=signal.SIGKILL):
        """Returns once the next worker answers."""
        old = self.stats()["worker_pid"]
        os.kill(old, number)
        if self.expected_restarts is not None:
            self.expected_restarts += 1
        wait_until(
            lambda: (stats := self._try_stats()) and stats["worker_pid"] != old,
            "a new worker",
            self.log,
        )

    def kill_daemon(self):
        """Kills the keeper and the worker, which leaves a dead mount behind."""
        worker = self.stats()["worker_pid"]
        self.process.kill()
        kill(worker)
        self.process.wait(LIMIT_SECONDS)
        self.process = None

    def log(self):
        return self.log_path.read_text(errors="backslashreplace")

    def cli(self, *arguments, **options):
        """Runs emberfs, as the mount's owner unless another user is given."""
        return emberfs(*arguments, **{"user": self.user, **options})

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def stats(self):
        return self.json("stats", self.path)

    def wait_for_stats(self, **wanted):
        """Returns the first stats in which these keys have these values."""

        def matching():
            stats = self.stats()
            return stats if wanted.items() <= stats.items() else None

        return wait_until(matching, wanted, self.stats)

    def is_cached(self, name=""):
        done = self.cli("status", self / name, "--require", "100", expect=None)
        assert done.returncode in (0, 3), done.stderr
        return done.returncode == 0

    def wait_until_cached(self, name=""):
        wait_until(lambda: self.is_cached(name), f"{self / name} to be cached", self.stats)

    def warm(self, name=""):
        """Returns once the file or tree is whole on the cache's disk."""
        self.cli("preload", self / name)
        return self / name
