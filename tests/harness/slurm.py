"""A real Slurm cluster on loopback. Each node has a mount namespace of its own."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from . import mount_table
from .processes import User
from .product import PUBLIC_BUILD, identity, program
from .waiting import wait_until

LIMIT_SECONDS = 180
# The supplementary group comes from the user database, as it does on a real node.
TEAM = 41100
MEMBER = User(41011, 41011, (TEAM,))
NOTES = Path("/run/emberfs-slurm")

_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=600
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
PlugStackConfig={folder}/plugstack.conf
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PrologFlags=Alloc,DeferBatch
MessageTimeout=100
TCPTimeout=100
BatchStartTimeout=600
PrologEpilogTimeout=600
SlurmdTimeout=600
UnkillableStepTimeout=600
PartitionName=all Nodes=ALL Default=YES State=UP
"""
_NODE = "NodeName={name} NodeHostname={name} NodeAddr=127.0.0.1 Port={port} CPUs=2\n"
_ENTER_NODE = """
name=$1 notes=$2 data=$3 own=$4
shift 4
mount --no-mtab -t tmpfs -o mode=700 tmpfs "$notes"
mount --no-mtab --bind "$own" "$data"
for other; do umount --no-mtab --lazy "$other"; done
exec slurmd -D -N "$name"
"""


class Cluster:
    """A context. `mounts` gives each node's name its Mount, which it sees as `data`."""

    def __init__(self, workspace, mounts):
        self.folder = workspace.folder("slurm")
        self.data = workspace.folder("data")
        self.mounts = mounts
        self._daemons = {}
        self._undo = contextlib.ExitStack()
        self._environment = {
            **os.environ,
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "SLURM_CONF": str(self.folder / "slurm.conf"),
        }

    def __enter__(self):
        with contextlib.ExitStack() as self._undo:
            self._prepare_machine()
            self._start()
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def _prepare_machine(self):
        # getaddrinfo() finds no IPv4 address on a machine that has only 127.0.0.1.
        subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
        NOTES.mkdir(exist_ok=True)
        for name, lines in {
            "passwd": f"member:x:{MEMBER.uid}:{MEMBER.gid}::/:/bin/sh\n",
            "group": f"member:x:{MEMBER.gid}:\nteam:x:{TEAM}:member\n",
        }.items():
            real = Path("/etc", name)
            (self.folder / name).write_text(real.read_text() + lines)
            mount_table.attach("--bind", self.folder / name, real)
            self._undo.callback(mount_table.detach, real)

    def configure_plugin(self, preload_timeout=f"{LIMIT_SECONDS}s"):
        """Holds from the next prolog. `required` makes Slurm punish any failure."""
        built = PUBLIC_BUILD / "deploy/slurm"
        draft = self.folder / "plugstack.draft"
        draft.write_text(
            f"required {built}/spank_emberfs.so agent={built}/slurm-agent emberfs={program()} "
            f"preload_timeout={preload_timeout} end_timeout={LIMIT_SECONDS}s lease=2h\n"
        )
        draft.replace(self.folder / "plugstack.conf")

    def _start(self):
        nodes = [_NODE.format(name=name, port=7001 + i) for i, name in enumerate(self.mounts)]
        rest = _CONFIGURATION.format(host=socket.gethostname().split(".")[0], folder=self.folder)
        (self.folder / "slurm.conf").write_text("".join(nodes) + rest)
        self.configure_plugin()
        key = self.folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge_socket = self.folder / "munge.socket"
        self._launch("munged", "munged", "-F", "--force", f"--socket={munge_socket}", *files)
        self.wait(munge_socket.exists, "munged")
        self._launch("slurmctld", "slurmctld", "-D")
        log = self.folder / "slurmctld.log"
        self.wait(lambda: b"Running as primary" in log.read_bytes(), "slurmctld")
        for name, mount in self.mounts.items():
            enter = ["unshare", "-m", "sh", "-ec", _ENTER_NODE, "sh"]
            others = [other.path for other in self.mounts.values() if other is not mount]
            self._launch(name, *enter, name, NOTES, self.data, mount.path, *others)
        self.wait_until_idle()

    def _launch(self, name, *command):
        with open(self.folder / f"{name}.log", "wb") as log:
            daemon = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._environment
            )
        self._daemons[name] = daemon
        self._undo.callback(daemon.wait)
        self._undo.callback(daemon.kill)

    def logs(self):
        logs = {name: self.folder / f"{name}.log" for name in self._daemons}
        return "".join(
            f"\n--- {name}\n{path.read_text(errors='replace')[-4000:]}"
            for name, path in logs.items()
        )

    def wait(self, condition, what):
        return wait_until(condition, what, self.logs, LIMIT_SECONDS)

    def run(self, *command, user=MEMBER, cwd="/"):
        """Gives the output and errors of a Slurm command that must succeed."""
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=self._environment,
            cwd=cwd,
            timeout=LIMIT_SECONDS,
            check=False,
            **identity(user),
        )
        assert done.returncode == 0, done.stdout + self.logs()
        return done.stdout

    def wait_until_idle(self):
        """Returns once every epilog has ended. A drained node never gets there."""

        def is_idle():
            if self.run("squeue", "--noheader"):
                return False
            states = self.run("sinfo", "--noheader", "--Node", "--format=%T").split()
            assert not any("drain" in state for state in states), self.logs()
            return states == ["idle"] * len(self.mounts)

        self.wait(is_idle, "idle nodes")

    def notes(self):
        """What the plugin keeps on the nodes."""
        roots = [Path(f"/proc/{self._daemons[name].pid}/root") for name in self.mounts]
        return [path.name for root in roots for path in (root / NOTES.relative_to("/")).iterdir()]
