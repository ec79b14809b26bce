"""The fixture is the measure of every other test, so its own claims are checked."""

import errno
import fcntl
import os
import signal
import stat
import subprocess
from threading import Thread

import pytest

from harness import ALICE, BOB, MIB, READERS, Child, as_user, assert_contents, wait_until


def test_every_read_is_counted_to_the_byte(source):
    source.write("file", MIB + 5)
    for _ in range(2):
        assert_contents((source.path / "file").read_bytes(), "file", MIB + 5)
    assert source.control.read_bytes == 2 * (MIB + 5)
    assert source.control.calls("open") == 2


@pytest.mark.parametrize("reader", ["private-map", "direct"])
def test_other_ways_of_reading_work(source, reader):
    source.write("file", MIB + 5)
    assert_contents(READERS[reader](source.path / "file"), "file", MIB + 5)


def test_hundreds_of_lookups_in_one_folder_can_hang_at_once(source):
    def look_up_many():
        threads = [Thread(target=(source.path / str(n)).exists) for n in range(300)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    with source.control.hanging("lookup"):
        child = Child(look_up_many)
        source.control.wait_for_waiting(200, "lookup")
    child.result()


def test_a_held_change_is_applied_and_its_caller_can_be_killed(source):
    with source.control.holding("mkdir"):
        child = Child(os.mkdir, source.path / "made")
        source.control.wait_for_waiting(1, "mkdir")
        assert (source.backing / "made").is_dir()
        child.kill()


def test_an_injected_error_comes_as_often_as_asked(source):
    with source.control.failing(errno.EDQUOT, "flush", times=1):
        with pytest.raises(OSError, match="quota"):
            (source.path / "file").write_text("refused")
        (source.path / "file").write_text("taken")


def test_callers_act_as_themselves(source):
    def create():
        os.umask(0o027)
        (source.path / "team/file").write_text("mine")

    team = source.backing / "team"
    team.mkdir()
    os.chown(team, 0, 500)
    team.chmod(0o770)
    with pytest.raises(PermissionError):
        as_user(ALICE, create)
    as_user(ALICE._replace(groups=(500,)), create)
    made = (team / "file").stat()
    assert (made.st_uid, stat.S_IMODE(made.st_mode)) == (ALICE.uid, 0o640)

    subprocess.run(["setfacl", "-Rm", f"u:{BOB.uid}:rx", source.path / "team"], check=True)
    assert as_user(BOB, (source.path / "team/file").read_text) == "mine"
    source.control.root_squash = True
    with pytest.raises(PermissionError):
        (source.path / "team/file").read_text()


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_locks_reach_the_backing_file_and_end_at_close(source, lock):
    def take(folder, flags=0):
        with open(folder / "file", "r+b") as file:
            lock(file, fcntl.LOCK_EX | flags)

    def hold():
        with open(source.path / "file", "r+b") as file:
            lock(file, fcntl.LOCK_EX)
            (source.backing / "held").touch()
            signal.pause()

    source.write("file", 1)
    holder = Child(hold)
    wait_until((source.backing / "held").exists, "the lock to be taken")
    with pytest.raises(BlockingIOError):
        take(source.backing, fcntl.LOCK_NB)
    waiter = Child(take, source.path)
    source.control.wait_for_waiting(1, "flock", "setlk")
    holder.kill()
    waiter.result()
    wait_until(lambda: source.control.open_files == 0, "RELEASE, which ends a flock")
    take(source.path, fcntl.LOCK_NB)


def test_times_are_shifted_and_rounded_on_request(source):
    real = source.write("file", 1).stat()
    source.control.whole_seconds = True
    shown = (source.path / "file").stat()
    assert shown.st_ctime_ns == (real.st_ctime_ns // 10**9 - 60) * 10**9
    assert shown.st_ino == real.st_ino
