"""`emberfs upgrade`, on a private copy of the programs."""

import os
import shutil

import pytest

import harness.mount
from harness import ALICE, MIB, Child, assert_contents, assert_refused
from harness.isolation import build_folder
from harness.locking import Locker


@pytest.fixture
def installed(workspace, monkeypatch):
    """The daemon that the test's mounts run."""
    folder = workspace.folder("bin")
    for program in ("tools/emberfs", "daemon/emberfsd"):
        shutil.copy(build_folder() / program, folder)
    monkeypatch.setattr(harness.mount, "program", lambda: folder / "emberfs")
    return folder / "emberfsd"


def install(path, data):
    draft = path.with_name("draft")
    draft.write_bytes(data)
    draft.chmod(0o755)
    draft.rename(path)


def running_inode(mounted):
    return os.stat(f"/proc/{mounted.stats()['worker_pid']}/exe").st_ino


def test_files_and_locks_stay_open_under_a_new_binary(installed, source, mount, passthrough):
    source.populate({"warm": MIB, "cold": MIB})
    mounted = mount(source)
    holder, rival = (Locker(mounted / "cold", "fcntl") for _ in range(2))
    assert holder.lock()
    with open(mounted.warm("warm"), "rb") as warm:
        install(installed, installed.read_bytes())
        assert running_inode(mounted) != installed.stat().st_ino
        with source.control.hanging("read"):
            reader = Child((mounted / "cold").read_bytes)
            source.control.wait_for_waiting(1, "read")
            assert "now runs version" in mounted.cli("upgrade", mounted.path).stdout
        assert running_inode(mounted) == installed.stat().st_ino
        assert_contents(warm.read(), "warm", MIB)
    assert_contents(reader.result(), "cold", MIB)
    assert not rival.lock()
    mounted.wait_until_cached("warm")
    assert mounted.stats()["upgrades"] == 1


@pytest.mark.parametrize(
    ("data", "reason"),
    [(None, "No such file"), (b"rubbish", "format"), (b"#!/bin/sh\nexit 7\n", "code 7")],
)
def test_the_old_binary_stays_if_the_new_cannot_start(installed, source, mount, data, reason):
    sound = installed.read_bytes()
    mounted = mount(source)
    old = running_inode(mounted)
    with open(mounted / "file", "w+b", buffering=0) as file:
        installed.unlink()
        if data:
            install(installed, data)
        assert_refused(mounted.cli("upgrade", mounted.path, expect=1), "old binary stays", reason)
        assert (running_inode(mounted), mounted.stats()["upgrades"]) == (old, 0)
        file.write(b"kept")
    assert (source.backing / "file").read_bytes() == b"kept"
    install(installed, sound)
    mounted.cli("upgrade", mounted.path)


def test_other_users_may_not_upgrade(source, mount):
    mounted = mount(source)
    worker = mounted.stats()["worker_pid"]
    assert_refused(mounted.cli("upgrade", mounted.path, user=ALICE, expect=1), "owner")
    assert mounted.stats()["worker_pid"] == worker
