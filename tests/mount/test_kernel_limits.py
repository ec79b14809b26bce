"""What docs/consistency.md says of the cases that the kernel rules out."""

import ctypes
import errno
import mmap
import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from harness import ALICE, BOB, KIB, as_user, contents
from harness.locking import SHARED, lock

NAME = "file"
SIZE = 4 * KIB


@pytest.fixture
def warm(source, mount, passthrough):
    source.write(NAME, SIZE)
    return mount(source).warm(NAME)


def error_of(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return error.errno
    return None


def test_only_a_reader_can_reopen_a_passthrough_file_through_proc(warm, passthrough):
    with open(warm, "rb") as held:
        again = f"/proc/self/fd/{held.fileno()}"
        with open(again, "rb") as reader:
            assert reader.read() == contents(NAME, SIZE)
        refusal = error_of(lambda: os.close(os.open(again, os.O_WRONLY)))
        assert refusal == (errno.ESTALE if passthrough else None)
        os.close(os.open(warm, os.O_WRONLY))


def test_a_mapping_whose_descriptor_is_closed_keeps_its_passthrough_version(warm, passthrough):
    # Python's own mmap keeps a duplicate of the descriptor.
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    size, offset = ctypes.c_size_t(SIZE), ctypes.c_long(0)
    with open(warm, "rb") as file:
        address = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), offset)
    try:
        old, new = contents(NAME, SIZE), contents(NAME, SIZE, 2)
        assert ctypes.string_at(address, SIZE) == old
        with open(warm, "r+b") as file:
            file.write(new)
        # The write is still mirrored if it overtakes the release, which is asynchronous.
        assert ctypes.string_at(address, SIZE) in ((old, new) if passthrough else (new,))
    finally:
        libc.munmap(ctypes.c_void_p(address), size)


@pytest.mark.parametrize("kind", ["flock", "fcntl"])
@pytest.mark.parametrize("earlier_call", [os.fstat, os.fsync], ids=["fstat", "fsync"])
def test_a_passthrough_file_that_another_node_changed_cannot_be_locked(
    source, warm, passthrough, earlier_call, kind
):
    with open(warm, "rb", buffering=0) as held:
        assert held.read() == contents(NAME, SIZE)
        earlier_call(held.fileno())
        source.write(NAME, SIZE, version=2)
        assert error_of(lock, held, kind, SHARED) == (errno.ESTALE if passthrough else None)
        assert os.pread(held.fileno(), SIZE, 0) == contents(NAME, SIZE, 1 if passthrough else 2)


def test_an_older_descriptor_knows_its_new_owner_after_a_stat(plain_source, mount, passthrough):
    plain_source.write(NAME, SIZE)
    path = mount(plain_source).warm(NAME)

    def remove_acl(fd):
        return as_user(ALICE, error_of, os.removexattr, fd, "system.posix_acl_access")

    with open(path, "rb") as held, open(path, "r+b"):
        os.chown(path, ALICE.uid, ALICE.gid)
        assert remove_acl(held.fileno()) == (errno.EPERM if passthrough else None)
        assert os.fstat(held.fileno()).st_uid == ALICE.uid
        assert remove_acl(held.fileno()) is None


def test_a_program_runs_only_for_those_who_may_also_read_it(plain_source, mount):
    shutil.copy("/bin/true", plain_source.path)
    program = mount(plain_source) / "true"
    for mode, error in {0o755: None, 0o711: errno.EACCES, 0o744: errno.EACCES}.items():
        program.chmod(mode)
        assert as_user(ALICE, error_of, subprocess.run, [program]) == error


@pytest.mark.parametrize(("folder_mode", "error"), [(0o755, None), (0o700, errno.EACCES)])
def test_a_stranger_gets_a_fifo_or_socket_with_no_peer(plain_source, mount, folder_mode, error):
    folder = mount(plain_source) / "folder"
    folder.mkdir(folder_mode)
    os.chown(folder, ALICE.uid, ALICE.gid)
    os.mkfifo(folder / "fifo", 0o600)
    assert as_user(BOB, error_of, os.open, folder / "fifo", os.O_RDWR) == error

    def connect():
        socket.socket(socket.AF_UNIX).connect(str(folder / "socket"))

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "socket"))
        server.listen()
        (folder / "socket").chmod(0o600)
        assert as_user(BOB, error_of, connect) == (error or errno.ECONNREFUSED)


def test_a_fifo_is_not_joined_to_the_sources(plain_source, mount):
    os.mkfifo(plain_source.path / "fifo")
    with open(mount(plain_source) / "fifo", "r+b", buffering=0):
        flags = os.O_WRONLY | os.O_NONBLOCK
        assert error_of(os.open, plain_source.path / "fifo", flags) == errno.ENXIO


def test_o_tmpfile_is_refused_so_that_libraries_fall_back(plain_source, mount):
    mounted = mount(plain_source)
    assert error_of(os.open, mounted, os.O_TMPFILE | os.O_RDWR) == errno.EOPNOTSUPP
    with tempfile.TemporaryFile(dir=mounted, buffering=0) as file:
        file.write(b"scratch")
        assert os.pread(file.fileno(), 10, 0) == b"scratch"
        assert os.listdir(plain_source.path) == []
