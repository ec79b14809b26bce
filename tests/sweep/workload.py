"""Steps that can be repeated, on a daemon in which any one call may fail."""

import contextlib
import errno
import os
import shutil
import subprocess

from harness import KIB, MIB, assert_same, contents, mount_table, wait_until
from harness.isolation import build_folder
from harness.protocol import ask, line
from harness.waiting import LIMIT_SECONDS

from .plan import Plan

SIZES = {"set/small": 5 * KIB, "set/large": 2 * MIB + 5, "pinned/file": 9 * KIB}
FILLERS = {f"fill/{number}": MIB for number in range(8)}
# No room for a handle is ENFILE, and the kernel may report any failed page as EIO.
NO_MEMORY = (errno.ENOMEM, errno.ENFILE, errno.EIO)


class Workload:
    def __init__(self, workspace, kind):
        self.source = workspace.counting_source()
        self.expected = self.source.populate(SIZES | FILLERS)
        self.path = workspace.folder("mount")
        self.cache = workspace.memory_folder() / "cache"
        self.plan = Plan(workspace.path / "plan", kind, self.cache)
        self.log_path = workspace.path / "log"
        self.options = []
        self.process = None
        self.version = 0
        self.steps = [
            *(self.read_cold, self.read_warm, self.write, self.rename, self.overfill),
            *(self.change_rules, self.pin, self.stats),
        ]

    def log(self):
        return self.log_path.read_text(errors="replace")

    def request(self, name, **fields):
        """The result. A command may fail, and without memory even its error may be lost."""
        answer = ask(self, line(name, **fields))
        assert answer or self.plan.kind == "allocation", f"{name} had no answer"
        return answer.get("result")

    @contextlib.contextmanager
    def job(self):
        """Trouble with the cache never reaches a job, but a lack of memory may."""
        try:
            yield
        except OSError as error:
            if self.plan.kind != "allocation" or error.errno not in NO_MEMORY:
                raise

    def empty_cache(self):
        shutil.rmtree(self.cache, ignore_errors=True)

    def mount(self):
        """Leaves `process` None if the mount is refused."""
        command = [build_folder() / "tests/sweep/emberfsd-failing", self.source.path, self.path]
        command += ["--foreground", "--cache", self.cache, "--size", "8M", *self.options]
        environment = os.environ | {"EMBERFS_SWEEP_PLAN": str(self.plan.path)}
        environment["ASAN_OPTIONS"] += ":handle_abort=1"
        with open(self.log_path, "wb") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment)

        def has_settled():
            with contextlib.suppress(OSError, AttributeError):
                if ask(self, line("stats")):
                    return True
            return self.process.poll() is not None

        wait_until(has_settled, "the mount to serve or be refused", self.log)
        if self.process.poll() is not None:
            assert self.process.returncode == 1 and self.log(), "a refusal must give its reason"
            assert not mount_table.find(self.path)
            self.process = None

    def unmount(self):
        mount_table.detach(self.path)
        assert self.process.wait(LIMIT_SECONDS) == 0
        self.process = None

    def abandon(self):
        if self.process:
            self.process.terminate()

    def check(self, *names):
        for name in names:
            with self.job():
                assert_same((self.path / name).read_bytes(), self.expected[name], name)

    def check_folder(self):
        """After a change, failed or not, the mount shows what the source holds."""
        with self.job():
            assert sorted(os.listdir(self.path)) == sorted(os.listdir(self.source.backing))
        for path in self.source.backing.glob("written*"):
            self.expected[path.name] = path.read_bytes()
            self.check(path.name)

    def read_cold(self):
        self.request("evict", path="/set")
        self.check(*SIZES)

    def read_warm(self):
        self.request("preload", path="/set")
        self.request("refresh", path="/set")
        self.check(*SIZES)

    def write(self):
        self.version += 1
        data = contents("written", 20 * KIB, self.version)
        with self.job():
            (self.path / "written").write_bytes(data)
            assert_same((self.source.backing / "written").read_bytes(), data)
        self.check_folder()

    def rename(self):
        self.write()
        self.request("preload", path="/written")
        with self.job():
            (self.path / "written-before").unlink(missing_ok=True)
            if (self.source.backing / "written").exists():
                (self.path / "written").rename(self.path / "written-before")
        self.check_folder()

    def overfill(self):
        for name in FILLERS:
            self.request("preload", path=f"/{name}")
        self.check(*list(FILLERS)[::4])

    def change_rules(self):
        self.request("policy-import", text="fname={written*} cache --on-write --quota 1M\n")
        added = self.request("policy-add", text="path={/set/**}&size>{1M} bypass")
        self.request("policy-explain", path="/set/large")
        self.check("set/large")
        if added:
            self.request("policy-remove", id=added["id"])

    def pin(self):
        self.request("unpin", path="/", job="7")
        self.request("pin", path="/pinned", job="7", lease_seconds=3600)
        self.request("pins")
        self.check("pinned/file")

    def stats(self):
        self.request("status", path="/set", list=True)
        return self.request("stats")
