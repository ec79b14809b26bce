"""What systemd sees of emberfs: messages, log lines, the unit and the generator's drop-ins."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import emberfs
from harness.product import program
from harness.waiting import LIMIT_SECONDS


@pytest.fixture(params=["path", "abstract"])
def manager(request, workspace):
    """A socket in the service manager's place, and the environment that names it."""
    name = str(workspace.path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name if request.param == "path" else f"\0{name}")
        listener.settimeout(LIMIT_SECONDS)
        spelt = name if request.param == "path" else f"@{name}"
        yield listener, {**os.environ, "NOTIFY_SOCKET": spelt, "WATCHDOG_USEC": "200000"}


def drain(listener):
    messages = []
    listener.setblocking(False)
    try:
        while True:
            messages.append(listener.recv(100))
    except BlockingIOError:
        listener.settimeout(LIMIT_SECONDS)
    return messages


def test_the_keeper_reports_and_feeds_the_watchdog_through_an_upgrade(plain_source, mount, manager):
    listener, environment = manager
    mounted = mount(plain_source, env=environment)
    assert listener.recv(100) == b"READY=1"
    worker = mounted.stats()["worker_pid"]
    assert b"NOTIFY_SOCKET" not in Path(f"/proc/{worker}/environ").read_bytes()

    # The keeper now waits for a worker that does not end.
    os.kill(worker, signal.SIGSTOP)
    try:
        mounted.process.send_signal(signal.SIGHUP)
        drain(listener)
        assert [listener.recv(100) for _ in range(5)] == [b"WATCHDOG=1"] * 5
    finally:
        os.kill(worker, signal.SIGCONT)
    mounted.wait_for_stats(upgrades=1)

    mounted.process.terminate()
    while (message := listener.recv(100)) != b"STOPPING=1":
        assert message == b"WATCHDOG=1"
    assert mounted.process.wait(LIMIT_SECONDS) == 0
    mounted.process = None


def test_a_mount_from_within_another_service_tells_its_manager_nothing(
    workspace, plain_source, manager
):
    listener, environment = manager
    path = workspace.folder("mount")
    emberfs("mount", plain_source.path, path, "--cache", workspace.path / "cache", env=environment)
    emberfs("unmount", path)
    assert drain(listener) == []


def test_lines_for_the_journal_have_a_priority_and_no_name(workspace):
    log = workspace.path / "journal"
    with open(log, "w") as stream:
        status = os.fstat(stream.fileno())
        for inode in (status.st_ino, status.st_ino + 1):
            environment = {**os.environ, "JOURNAL_STREAM": f"{status.st_dev}:{inode}"}
            daemon = program().parents[1] / "daemon/emberfsd"
            subprocess.run([daemon, "--colour"], stderr=stream, env=environment, check=False)
    in_journal, redirected = log.read_text().splitlines()
    assert in_journal.startswith("<3>unknown option")
    assert redirected.startswith("emberfs: unknown option")


@pytest.fixture
def generate(workspace):
    """Runs the generator with these files as all of /etc. Gives its log, and each unit's lines."""

    def run(files):
        etc, output = workspace.folder("etc"), workspace.folder("units")
        for name, text in files.items():
            (etc / name).parent.mkdir(parents=True, exist_ok=True)
            (etc / name).write_text(text)
        script = 'mount --no-mtab --bind "$0" /etc && exec "$@"'
        generator = program().parents[1] / "systemd/emberfs-generator"
        command = ["unshare", "--mount", "sh", "-c", script, etc, generator, output, output, output]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        drop_ins = output.glob("*.d/*.conf")
        return done.stderr, {at.parent.stem: at.read_text().splitlines()[2:] for at in drop_ins}

    return run


def requiring(*paths):
    return [f'RequiresMountsFor="{path}"' for path in paths]


def test_the_generator_orders_units_and_fstab_lines_after_their_mounts(generate):
    log, units = generate(
        {
            "emberfs/a-b.conf": "[mount]\nsource=/shared/a\nmountpoint=/mnt/a\ncache=/old\n",
            "emberfs/a-b.conf.d/disks.conf": "[mount]\ncache=/ssd/100% \\ full\ncache=/nvme*/c\n",
            "emberfs/bad.conf": "[mount]\nszie=1G\n",
            "emberfs/plain.conf": "[mount]\nsource=/shared/b\nmountpoint=/mnt/b\n",
            "fstab": "/dev/a /nvme0 xfs nofail\n/dev/b /home xfs defaults\n"
            "/shared/c /mnt/my-data\\040set/ emberfs _netdev,cache=/ssd/c 0 0\n"
            "none /mnt/d fuse.emberfs config=/etc/emberfs/plain.conf\n",
        }
    )
    assert "/etc/emberfs/bad.conf:2" in log
    assert units == {
        "emberfs@a-b.service": [
            *requiring("/shared/a", r"/ssd/100%% \\ full"),
            "After=nvme0.mount",
            *requiring("/mnt/a"),
        ],
        "emberfs@plain.service": requiring("/shared/b", "/var/cache/emberfs", "/mnt/b"),
        r"mnt-my\x2ddata\x20set.mount": requiring("/shared/c", "/ssd/c"),
        "mnt-d.mount": requiring("/shared/b", "/var/cache/emberfs"),
    }


def test_the_generator_needs_no_files(generate):
    assert generate({}) == ("", {})
