"""The containers of deploy/kubernetes, run by crun: the daemon in one, and jobs in others."""

import hashlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import MIB, User, contents, emberfs, mount_table, wait_until

pytest.importorskip("yaml", reason="python3-yaml is not installed")
from harness import pods

pytestmark = pytest.mark.skipif(not shutil.which("crun"), reason="crun is not installed")

SIZE = 3 * MIB + 17
DATASET = "/mnt/emberfs/data/imagenet"
# Only the example job's supplementary group may read the files.
OWNER = User(0, 2000)

# O_DIRECT, so that no page cache answers in the daemon's place.
READER = f"""
import errno, hashlib, mmap, os, sys
held, buffer = {{}}, mmap.mmap(-1, {4 * MIB})
for line in sys.stdin:
    verb, name = line.split()
    try:
        if verb == "open":
            held[name] = os.open("{DATASET}/" + name, os.O_RDONLY | os.O_DIRECT)
            print("opened by", os.getuid(), flush=True)
        else:
            count = os.preadv(held[name], [buffer], 0)
            print(hashlib.sha256(buffer[:count]).hexdigest(), flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
"""
OPENED = "opened by 1000"


def digest(name):
    return hashlib.sha256(contents(f"imagenet/{name}", SIZE)).hexdigest()


class Deployment:
    """The DaemonSet's pod and the example job, on one node."""

    def __init__(self, node, path):
        self.node = node
        self.path = path
        self.job = pods.pod_of("example-job")

    def stats(self):
        done = emberfs("stats", self.path, "--json", expect=None)
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def start_daemon(self, *options):
        pod = pods.pod_of("daemonset")
        pod["containers"][0]["args"] += options
        daemon = self.node.start(pod, pod["containers"][0])
        wait_until(lambda: daemon.process.poll() is not None or self.stats(), "the mount")
        assert daemon.process.poll() is None, daemon.output()
        return daemon

    def preload(self):
        return self.node.start(self.job, self.job["initContainers"][0])

    def train(self, **changes):
        return self.node.start(self.job, {**self.job["containers"][0], **changes})

    def start_reader(self):
        return self.train(command=["/usr/bin/python3", "-c", READER])


@pytest.fixture
def deployment(workspace, source):
    for name in "abc":
        source.write(f"imagenet/{name}", SIZE, mode=0o640, owner=OWNER)
    mounts = workspace.memory_folder()
    mount_table.attach("--make-shared", mounts)
    sockets = Path("/run/emberfs")
    sockets.mkdir(exist_ok=True)
    folders = {
        "/shared/datasets": source.path,
        "/nvme/emberfs": workspace.folder("cache"),
        "/mnt/emberfs": mounts,
        "/run/emberfs": sockets,
    }
    with pods.Node(workspace, folders) as node:
        yield Deployment(node, mounts / "data")


def test_a_users_container_reads_across_a_worker_kill_and_an_upgrade(
    deployment, source, passthrough
):
    source.write("imagenet/private", SIZE, mode=0o600)
    deployment.start_daemon(*([] if passthrough else ["--no-passthrough"]))
    emberfs("preload", deployment.path / "imagenet/a")
    reader = deployment.start_reader()
    assert [reader.ask(f"open {name}") for name in "abc"] == [OPENED] * 3
    assert (deployment.stats()["passthrough_opens"] > 0) == passthrough

    os.kill(deployment.stats()["worker_pid"], signal.SIGKILL)
    assert [reader.ask(f"read {name}") for name in "ab"] == [digest(name) for name in "ab"]
    wait_until(lambda: deployment.stats().get("worker_restarts") == 1, "a new worker")

    installed = deployment.node.install()
    emberfs("upgrade", deployment.path)
    assert installed.samefile(f"/proc/{deployment.stats()['worker_pid']}/exe")
    assert [reader.ask(f"read {name}") for name in "abc"] == [digest(name) for name in "abc"]
    assert reader.ask("open a") == OPENED
    assert reader.ask("open private") == "EACCES"


def test_after_the_init_container_the_job_fetches_nothing(deployment, source):
    deployment.start_daemon()
    assert deployment.preload().wait() == 0
    (pin,) = json.loads(emberfs("pins", deployment.path, "--json").stdout)["pins"]
    assert (pin["uid"], pin["job"]) == (1000, pods.POD_UID)

    source.control.reset_counts()
    job = deployment.train()
    assert (job.wait(), job.output()) == (0, f"{3 * SIZE}\n")
    assert source.control.read_bytes == 0


def test_the_command_finds_the_daemon_from_a_bind_of_one_dataset(deployment):
    deployment.start_daemon()
    init = deployment.job["initContainers"][0]
    init["volumeMounts"][0].update(mountPath="/dataset", subPath="data/imagenet")
    init.update(command=["emberfs", "preload", "/dataset/b"], args=[])
    assert deployment.preload().wait() == 0
    emberfs("status", deployment.path / "imagenet/b", "--require", "100")
    emberfs("status", deployment.path / "imagenet/a", "--require", "100", expect=3)

    del init["volumeMounts"][1]
    without_socket = deployment.preload()
    assert without_socket.wait() == 4
    assert "share /run/emberfs" in without_socket.output()


def test_the_init_container_holds_a_job_back_from_a_bare_mount_point(deployment):
    deployment.path.mkdir()
    init = deployment.preload()
    assert init.wait() == 4
    assert "not in an emberfs mount" in init.output()


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_a_new_pod_ends_open_files_but_serves_running_containers_warm(deployment, source, ending):
    daemon = deployment.start_daemon("--no-passthrough")
    assert deployment.preload().wait() == 0
    reader = deployment.start_reader()
    assert reader.ask("open a") == OPENED

    if ending == "killed":
        assert daemon.kill() != 0
    else:
        assert daemon.stop() == 0
    assert reader.ask("read a") in ("ENOTCONN", "ECONNABORTED")

    source.control.reset_counts()
    deployment.start_daemon()
    assert reader.ask("open a") == OPENED
    assert reader.ask("read a") == digest("a")
    assert source.control.read_bytes == 0
