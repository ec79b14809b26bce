"""Nobody gets more through the mount than from the source, and the daemon stays beneath it."""

import contextlib
import errno
import os
import socket
import subprocess

import pytest

from harness import ALICE, BOB, Child, as_user, assert_contents, contents, wait_until
from harness.changes import RENAME_EXCHANGE, rename

SIZE = 5003


@pytest.fixture(params=["always", "never"])
def serve(request, mount, passthrough):
    return lambda source: mount(source, "--revalidate", request.param)


def give_folder(source, name, bits):
    path = source.backing / name
    path.mkdir(exist_ok=True)
    os.chown(path, ALICE.uid, ALICE.gid)
    path.chmod(bits)


def is_refused(action, *arguments):
    try:
        as_user(BOB, action, *arguments)
    except PermissionError:
        return True
    return False


def assert_closed(path):
    """Attributes that were public may be shown until the kernel has dropped the name."""
    assert is_refused(path.read_bytes)
    assert is_refused(os.truncate, path, 0)
    wait_until(lambda: is_refused(os.stat, path), "the kernel to drop the name")
    assert len(as_user(ALICE, path.read_bytes)) == SIZE
    assert is_refused(os.stat, path)


def test_a_private_file_is_closed_cold_warm_and_remounted(source, serve):
    os.setxattr(source.write("file", SIZE, mode=0o600, owner=ALICE), "user.note", b"secret")
    mounted = serve(source)
    path = mounted / "file"

    def assert_private():
        assert is_refused(path.read_bytes)
        assert is_refused(os.getxattr, path, "user.note")
        return [
            (done.returncode, done.stdout, done.stderr)
            for command in (["status", "--list"], ["status", "--json"], ["refresh", "--json"])
            for target in (path, mounted.path)
            for done in [mounted.cli(*command, target, user=BOB, expect=None)]
        ]

    mounted.cli("preload", path, user=BOB, expect=1)
    told_cold = assert_private()
    assert source.control.read_bytes == 0
    mounted.warm("file")
    for change in (lambda: None, mounted.remount):
        change()
        assert as_user(ALICE, os.getxattr, path, "user.note") == b"secret"
        with open(path, "rb") as held:
            assert_contents(held.read(), "file", SIZE)
            assert assert_private() == told_cold
        assert mounted.is_cached("file")


def test_commands_answer_alike_for_hidden_and_missing_names(source, serve):
    source.write("home/present", SIZE)
    (source.backing / "home/linked").symlink_to("/elsewhere")
    give_folder(source, "home", 0o700)
    mounted = serve(source)
    mounted.warm("home/present")
    for command in ("status", "refresh", "preload"):
        answers = set()
        for name in ("present", "missing", "linked"):
            done = mounted.cli(command, mounted / "home" / name, user=BOB, expect=1)
            answers.add((done.stdout + done.stderr).replace(f"home/{name}", ""))
        assert len(answers) == 1
        assert "permission denied" in answers.pop()


def bar_by_acl(folder):
    subprocess.run(["setfacl", "-m", f"u:{BOB.uid}:-", folder], check=True)


@pytest.mark.parametrize("close", [lambda path: path.chmod(0o700), bar_by_acl], ids=["mode", "acl"])
def test_closing_a_folder_hides_the_names_that_the_kernel_holds(source, serve, close):
    names = ["home/file", "home/inner/file"]
    for name in names:
        source.write(name, SIZE, mode=0o666)
    give_folder(source, "home", 0o755)
    mounted = serve(source)
    for name in names:
        assert_contents(as_user(BOB, mounted.warm(name).read_bytes), name, SIZE)
    as_user(ALICE, close, mounted / "home")
    for name in names:
        assert_closed(mounted / name)
    assert is_refused(os.listdir, mounted / "home")


@pytest.mark.parametrize(("moved", "file"), [("inner/file", "file"), ("inner", "inner/file")])
def test_moving_into_a_private_folder_hides_a_name_that_the_kernel_holds(
    source, serve, moved, file
):
    source.write("open/inner/file", SIZE, mode=0o666)
    for name, bits in [("open", 0o755), ("open/inner", 0o755), ("home", 0o700)]:
        give_folder(source, name, bits)
    mounted = serve(source)
    as_user(BOB, mounted.warm("open/inner/file").read_bytes)
    old = mounted / "open" / moved
    as_user(ALICE, old.rename, mounted / "home" / old.name)
    assert_closed(mounted / "home" / file)


def test_a_held_name_and_anothers_descriptor_open_no_closed_folder(source, serve):
    backing = source.write("home/file", SIZE, mode=0o666)
    os.setxattr(backing, "user.note", b"hers")
    mounted = serve(source)
    with open(mounted / "home/file", "r+b"):
        as_user(BOB, os.stat, mounted / "home/file")
        give_folder(source, "home", 0o700)
        assert is_refused(os.truncate, mounted / "home/file", 0)
        assert is_refused(os.setxattr, mounted / "home/file", "user.note", b"his")
    assert backing.stat().st_size == SIZE


def ask_once_closed(source, serve, ask):
    """Bob holds a warm file, whose mode then changes elsewhere and whose folder is closed."""
    backing = source.write("home/file", SIZE, mode=0o644)
    os.setxattr(backing, "user.note", b"hers")
    give_folder(source, "home", 0o755)
    mounted = serve(source)
    mounted.warm("home/file")

    def hold_and_ask():
        os.seteuid(BOB.uid)
        fd = os.open(mounted / "home/file", os.O_RDONLY)
        os.seteuid(0)
        backing.chmod(0o646)
        (mounted / "home").chmod(0o700)
        os.seteuid(BOB.uid)
        return ask(fd)

    return Child(hold_and_ask).result()


@pytest.mark.parametrize(
    ("ask", "answer"),
    [(lambda fd: os.getxattr(fd, "user.note"), b"hers"), (os.listxattr, ["user.note"])],
    ids=["get", "list"],
)
def test_an_open_files_xattrs_outlive_the_closing_of_its_folder(source, serve, ask, answer):
    assert ask_once_closed(source, serve, ask) == answer


def test_an_open_files_mode_stays_fresh_once_its_folder_is_closed(source, mount, passthrough):
    def await_mode(fd):
        return wait_until(lambda: os.fstat(fd).st_mode & 0o777 == 0o646, "the new mode")

    assert ask_once_closed(source, mount, await_mode)


def test_a_trusted_fstat_opens_nothing_once_the_folder_is_closed(source, mount, passthrough):
    def stat_and_count_opens(fd):
        os.pread(fd, 1, 0)  # Makes the kernel ask for the attributes again.
        opens = source.control.calls("open")
        return os.fstat(fd).st_size, source.control.calls("open") - opens

    def serve(source):
        return mount(source, "--revalidate", "never")

    assert ask_once_closed(source, serve, stat_and_count_opens) == (SIZE, 0)


def test_a_holder_sees_a_new_owner_once_the_folder_is_closed(source, serve):
    source.write("home/file", SIZE, mode=0o644)
    mounted = serve(source)
    path = mounted.warm("home/file")

    def hold_and_stat():
        os.seteuid(BOB.uid)
        fd = os.open(path, os.O_RDONLY)
        os.seteuid(0)
        # A writer gives the name another node than the holder's.
        with open(path, "r+b") as writer:
            os.fchown(writer.fileno(), ALICE.uid, ALICE.gid)
        path.parent.chmod(0o700)
        os.seteuid(BOB.uid)
        return os.fstat(fd).st_uid

    assert Child(hold_and_stat).result() == ALICE.uid


def test_a_link_stays_open_once_it_is_exchanged_with_one_that_is_then_hidden(source, serve):
    os.link(source.write("public", SIZE, mode=0o644), source.backing / "other")
    give_folder(source, "home", 0o700)
    mounted = serve(source)
    public, other = mounted.warm("public"), mounted / "other"
    # The writer puts the two names on different nodes, so the kernel passes the exchange on.
    with open(other, "rb"), open(public, "r+b"):
        public.stat()
        rename(other, public, RENAME_EXCHANGE)
        other.rename(mounted / "home/other")
        assert_contents(as_user(BOB, public.read_bytes), "public", SIZE)


def test_a_folder_swapped_for_a_symlink_leads_the_daemon_nowhere(workspace, source, serve):
    outside = workspace.plain_source()
    secret = outside.write("file", SIZE, version=2)
    before = secret.stat()
    source.write("folder/file", SIZE)
    mounted = serve(source)
    os.stat(mounted / "folder/file")
    # The descriptor keeps the kernel from following the link by itself.
    folder = os.open(mounted / "folder", os.O_RDONLY)
    try:
        (source.backing / "folder").rename(source.backing / "aside")
        (source.backing / "folder").symlink_to(outside.path)
        for action in (
            lambda: os.close(os.open("file", os.O_RDONLY, dir_fd=folder)),
            lambda: os.close(os.open("file", os.O_WRONLY | os.O_TRUNC, dir_fd=folder)),
            lambda: os.close(os.open("new", os.O_WRONLY | os.O_CREAT, dir_fd=folder)),
            lambda: os.mkdir("new", dir_fd=folder),
            lambda: os.chmod("file", 0o666, dir_fd=folder),
            lambda: os.link("file", mounted / "linked", src_dir_fd=folder),
            lambda: os.rename("file", mounted / "taken", src_dir_fd=folder),
            lambda: os.unlink("file", dir_fd=folder),
            lambda: os.chmod(folder, 0o777),
        ):
            with pytest.raises(OSError) as refusal:
                action()
            assert refusal.value.errno in (errno.ESTALE, errno.ENOENT, errno.ENOTDIR, errno.ENOTSUP)
    finally:
        os.close(folder)
    mounted.cli("preload", mounted / "folder/file", expect=1)
    assert source.control.read_bytes == 0
    assert os.listdir(outside.path) == ["file"]
    assert secret.stat().st_ctime_ns == before.st_ctime_ns
    assert outside.path.stat().st_mode & 0o777 == 0o755


def test_a_refused_change_leaves_the_file_cached(source, serve):
    source.write("file", SIZE, mode=0o600, owner=ALICE)
    mounted = serve(source)
    path = mounted.warm("file")
    for action in (lambda: os.truncate(path, 0), lambda: os.utime(path, (1, 1))):
        assert is_refused(action)
        assert mounted.is_cached("file")


def test_an_open_file_never_becomes_the_one_that_took_its_name_and_number(workspace, serve):
    # A new ext4 gives a freed inode number to the next file.
    source = workspace.plain_source()
    source.path = source.backing = workspace.disk()
    backing = source.write("file", SIZE, mode=0o666)
    source.settle()
    mounted = serve(source)
    path = mounted.warm("file")

    def read_after_replacement():
        os.seteuid(BOB.uid)
        with open(path, "rb", buffering=0) as held:
            with open(path, "ab") as writer:
                writer.write(b"more")
            os.stat(path)
            os.seteuid(0)
            mounted.stats()  # gives the writer's descriptor time to close
            backing.unlink()
            source.write("file", SIZE, version=2, mode=0o600, owner=ALICE)
            os.seteuid(BOB.uid)
            return held.read()

    assert as_user(None, read_after_replacement) == contents("file", SIZE) + b"more"


def test_a_private_fifo_or_socket_is_not_reached_by_others(plain_source, serve):
    give_folder(plain_source, "home", 0o755)
    mounted = serve(plain_source)
    fifo, address = mounted / "home/fifo", str(mounted / "home/socket")

    def connect():
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(address) == 0

    def take():
        return os.read(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), 100)

    with contextlib.ExitStack() as stack:
        as_user(ALICE, os.mkfifo, fifo, 0o600)
        pipe = stack.enter_context(open(fifo, "r+b", buffering=0))
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(address)
        server.listen()
        os.chown(address, ALICE.uid, ALICE.gid)

        pipe.write(b"secret")
        assert as_user(BOB, take) == b""
        assert not as_user(BOB, connect)
        assert as_user(BOB, os.stat, fifo).st_uid == ALICE.uid
        assert as_user(ALICE, take) == b"secret"
        assert as_user(ALICE, connect)

        os.chmod(fifo, 0o666)
        os.chmod(address, 0o666)
        pipe.write(b"public")
        assert as_user(BOB, take) == b"public"
        assert as_user(BOB, connect)


def test_the_catalog_is_reached_by_descriptor_and_not_by_name(workspace, source, mount):
    # A user who owns a folder above the cache could redirect a name.
    # SQLite cannot open one this long, so here any use of it shows.
    cache = workspace.folder("local").joinpath(*["long" * 50] * 3)
    source.write("file", SIZE)
    mounted = mount(source, cache=cache)
    mounted.warm("file")
    mounted.remount()
    assert mounted.is_cached("file")
