"""Writing through to kernel NFS. Results are read from the server's own disk."""

import errno
import fcntl
import mmap
import os

import pytest

from harness import (
    ALICE,
    KIB,
    MIB,
    Child,
    as_user,
    assert_contents,
    assert_same,
    contents,
    in_parallel,
    wait_until,
)

SIZE = 70 * KIB + 1
both_modes = pytest.mark.parametrize("mode", ["always", "never"])


def assert_agree(source, folder, name, expected):
    assert_same((source.backing / name).read_bytes(), expected, "on the server")
    assert_same((folder / name).read_bytes(), expected, "through the mount")
    assert (folder / name).stat().st_size == len(expected)


@both_modes
def test_the_server_has_each_change_once_close_returns(source, mounted, folder):
    path = folder / "file"
    data = contents("file", MIB + 5)
    path.write_bytes(data)
    assert_agree(source, folder, "file", data)

    data = contents("file", SIZE, 2)
    mounted.warm(path).write_bytes(data)
    assert_agree(source, folder, "file", data)
    os.truncate(path, 100)
    os.truncate(path, 5000)
    assert_agree(source, folder, "file", data[:100].ljust(5000, b"\0"))


def test_a_reader_of_a_warm_file_sees_a_write(source, mounted, folder):
    source.write("file", SIZE, mode=0o666)
    with open(mounted.warm(folder / "file"), "rb", buffering=0) as reader:
        assert_contents(reader.read(), "file", SIZE)
        with open(folder / "file", "r+b") as writer:
            writer.write(contents("file", 2 * SIZE, 2))
        assert_contents(os.pread(reader.fileno(), MIB, 0), "file", 2 * SIZE, 2)


def test_appends_from_two_processes_all_arrive(source, folder):
    lines = [[f"{index} {turn:02}\n".encode() for turn in range(15)] for index in range(2)]
    (folder / "log").touch()

    def append(index):
        with open(folder / "log", "ab", buffering=0) as log:
            for line in lines[index]:
                log.write(line)

    in_parallel(2, append)
    written = (folder / "log").read_bytes()
    assert sorted(written.splitlines(keepends=True)) == lines[0] + lines[1]
    assert_agree(source, folder, "log", written)


@both_modes
def test_a_checkpoint_renamed_over_a_warm_one_replaces_it(source, mounted, folder):
    source.write("model", SIZE, owner=ALICE)
    path = mounted.warm(folder / "model")

    def save():
        with open(path, "rb") as old:
            (folder / "draft").write_bytes(contents("model", 5000, 2))
            (folder / "draft").rename(path)
            assert_agree(source, folder, "model", contents("model", 5000, 2))
            assert_contents(old.read(), "model", SIZE)

    as_user(ALICE, save)
    wait_until(lambda: os.listdir(source.backing) == ["model"], "no .nfs file to be left")


@both_modes
@pytest.mark.parametrize("access", ["rb", "r+b"])
def test_an_unlinked_file_serves_its_holder_and_leaves_nothing(source, folder, access):
    def use_and_remove():
        (folder / "scratch").mkdir()
        path = folder / "scratch/file"
        path.write_bytes(contents("file", SIZE))
        with open(path, access, buffering=0) as file:
            path.unlink()
            assert not path.exists()
            version = 2 if file.writable() else 1
            if file.writable():
                file.write(contents("file", SIZE, version))
            assert_contents(os.pread(file.fileno(), MIB, 0), "file", SIZE, version)
            assert os.fstat(file.fileno()).st_size == SIZE
        # RELEASE is asynchronous, and so is the client's removal of the .nfs file.
        wait_until(lambda: not os.listdir(source.backing / "scratch"), "no .nfs file to be left")
        (folder / "scratch").rmdir()

    as_user(ALICE, use_and_remove)
    assert os.listdir(source.backing) == []


@both_modes
def test_a_folder_can_be_removed_right_after_its_file_is_closed(source, folder):
    """What `rm -r` and every temporary folder do. The daemon must not hold the file still."""

    def use_and_remove():
        for turn in range(6):
            (folder / "scratch").mkdir()
            path = folder / "scratch/file"
            path.write_bytes(b"data")
            if turn % 2:
                assert path.read_bytes() == b"data"
            path.unlink()
            (folder / "scratch").rmdir()

    as_user(ALICE, use_and_remove)
    assert os.listdir(source.backing) == []


def test_writes_to_a_shared_mapping_reach_the_server(source, folder):
    data = contents("file", SIZE)

    def write():
        with open(os.open(folder / "file", os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            file.truncate(SIZE)
            with mmap.mmap(file.fileno(), SIZE) as mapping:
                mapping[:] = data
                mapping.flush()
                assert_agree(source, folder, "file", data)

    as_user(ALICE, write)


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=["flock", "fcntl"])
def test_a_lock_has_one_holder_among_mounts_and_the_server(source, mounts, folder, lock):
    source.write("lock", 10, mode=0o666)
    others = [source.path / "lock", *(each / folder.name / "lock" for each in mounts.values())]

    def take(path, flags=0):
        with open(path, "r+b") as file:
            try:
                lock(file, fcntl.LOCK_EX | flags)
            except OSError as error:
                assert error.errno in (errno.EAGAIN, errno.EACCES)
                return False
            return True

    def is_locked_on_the_server():
        # The server keeps either kind of lock as an fcntl lock.
        with open(source.backing / "lock", "rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return False

    with open(folder / "lock", "r+b") as held:
        lock(held, fcntl.LOCK_EX)
        waiter = Child(take, others[-1], user=ALICE)
        assert is_locked_on_the_server()
        mounts["always"].kill_worker()
        for path in others:
            assert not as_user(ALICE, take, path, fcntl.LOCK_NB), path
        assert not waiter.finished()
        lock(held, fcntl.LOCK_UN)
        assert waiter.result()
    wait_until(lambda: not is_locked_on_the_server(), "the waiter's close to end its lock")
