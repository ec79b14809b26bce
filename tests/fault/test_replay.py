"""The worker is killed just before, or just after, a change reaches the source."""

import fcntl
import os
import stat

import pytest

from harness import ALICE, KIB, MIB, Child, as_user, assert_same, contents
from harness.changes import (
    ALL_CHANGES,
    MISTAKES,
    append,
    assert_same_tree,
    furnish,
    outcome,
    write_at,
)
from harness.locking import KINDS, UNLOCKED, Locker

# The fixture's operation at which each change is caught.
CAUGHT_AT = {
    "write": "overwrite write-past-the-end write-mapped append",
    "setattr": "truncate-down truncate-up chmod",
    "fallocate": "punch-hole",
    "create": "create create-for-reading",
    "mknod": "mkfifo",
    "mkdir": "mkdir",
    "symlink": "symlink",
    "link": "link",
    "unlink": "unlink unlink-one-of-two",
    "rmdir": "rmdir rmdir-full",
    "rename": "rename rename-over rename-folder rename-noreplace exchange exchange-with-folder "
    "rename-over-full",
    "setxattr": "setxattr replace-xattr setxattr-taken",
    "removexattr": "removexattr removexattr-missing",
}
EXCLUSIVE = os.O_WRONLY | os.O_CREAT | os.O_EXCL

each_moment = pytest.mark.parametrize("moment", ["hanging", "holding"], ids=["before", "after"])


def killed_during(mounted, control, moment, operation, call, meanwhile=None, user=None):
    """The outcome of call(), whose worker dies while the source has the operation in hand."""
    with getattr(control, moment)(operation):
        child = Child(outcome, call, user=user)
        control.wait_for_waiting(1, operation)
        if meanwhile:
            meanwhile()
        mounted.kill_worker()
    return child.result()


@each_moment
@pytest.mark.parametrize("operation", CAUGHT_AT)
def test_a_change_is_made_once(workspace, source, mount, operation, moment):
    mounted = mount(source, "--revalidate", "never")
    model = workspace.folder("model")
    for name in CAUGHT_AT[operation].split():
        change = {**ALL_CHANGES, **MISTAKES}[name]
        furnish(model / name)
        furnish(mounted / name)
        assert_same_tree(mounted / name, model / name)

        def call(change=change, name=name):
            return change(mounted / name)

        result = killed_during(mounted, source.control, moment, operation, call)
        assert result == outcome(change, model / name), name
        assert_same_tree(source.backing / name, model / name)
        assert_same_tree(mounted / name, model / name)


@pytest.mark.parametrize("name", ["append", "exchange", "unlink"])
def test_a_change_that_the_source_makes_after_the_kill_is_made_once(workspace, source, mount, name):
    operation = next(key for key, names in CAUGHT_AT.items() if name in names.split())
    model = workspace.folder("model")
    furnish(model)
    furnish(source.backing)
    mounted = mount(source)
    source.control.unkillable = 1
    change = ALL_CHANGES[name]
    result = killed_during(
        mounted, source.control, "hanging", operation, lambda: change(mounted.path)
    )
    assert result == change(model)
    assert_same_tree(source.backing, model)


@each_moment
def test_the_creator_of_a_read_only_file_can_write_it(source, mount, moment):
    source.backing.chmod(0o777)
    mounted = mount(source)

    def create():
        return os.write(os.open(mounted / "new", EXCLUSIVE, 0o444), b"new")

    assert killed_during(mounted, source.control, moment, "create", create, user=ALICE) == 3
    assert stat.S_IMODE((source.backing / "new").stat().st_mode) == 0o444
    assert as_user(ALICE, (mounted / "new").read_bytes) == b"new"


@pytest.mark.parametrize(
    ("operation", "make"),
    [
        ("create", lambda path: write_at(path, 0, b"ours", EXCLUSIVE | os.O_TRUNC)),
        ("mkdir", os.mkdir),
        ("symlink", lambda path: path.symlink_to("ours")),
        ("link", lambda path: os.link(path.with_name("file"), path)),
    ],
)
def test_a_name_that_another_node_took_is_not_mistaken_for_ours(source, mount, operation, make):
    source.write("file", 1)
    mounted = mount(source)
    theirs = source.backing / "new"
    result = killed_during(
        *(mounted, source.control, "hanging", operation),
        lambda: make(mounted / "new"),
        meanwhile=lambda: theirs.write_bytes(b"theirs"),
    )
    assert (result, theirs.read_bytes()) == ("EEXIST", b"theirs")


@each_moment
@pytest.mark.parametrize("their_size", [3, 5, 2 * MIB + 3])
def test_appends_of_another_node_neither_hide_nor_double_ours(source, mount, moment, their_size):
    log = source.write("log", 100)
    first, theirs = log.read_bytes(), b"t" * their_size
    mounted = mount(source)
    with open(mounted / "log", "ab", buffering=0) as file:
        append(log, theirs)
        result = killed_during(
            *(mounted, source.control, moment, "write"),
            lambda: file.write(b"ours\n"),
            meanwhile=lambda: append(log, theirs),
        )
    assert result == 5
    middle = theirs + b"ours\n" if moment == "hanging" else b"ours\n" + theirs
    assert_same(log.read_bytes(), first + theirs + middle)


def test_an_append_that_was_cut_short_is_completed(source, mount):
    log, data = source.write("log", 0), contents("log", 20 * KIB)
    mounted = mount(source)
    result = killed_during(
        *(mounted, source.control, "holding", "write"),
        lambda: append(mounted / "log", data),
        meanwhile=lambda: os.truncate(log, 8 * KIB),
    )
    assert result == len(data)
    assert_same(log.read_bytes(), data)


@each_moment
@pytest.mark.parametrize("kind", KINDS)
def test_a_lock_is_taken_kept_and_given_up_across_kills(source, mount, kind, moment):
    backing = source.write("file", 1)
    mounted = mount(source)
    holder, waiter = (Locker(mounted / "file", kind) for _ in range(2))
    other_node = Locker(source.path / backing.name, kind)
    operation = "flock" if kind == "flock" else "setlk"

    assert killed_during(mounted, source.control, moment, operation, holder.lock) is True
    assert not other_node.lock()
    waiter.begin_waiting()
    mounted.kill_worker()
    assert not other_node.lock()
    assert not waiter.has_answer()
    holder.lock(UNLOCKED)
    assert waiter.answer() is True
    assert not holder.lock()
    assert killed_during(mounted, source.control, moment, operation, lambda: waiter.lock(UNLOCKED))
    assert other_node.lock()


@each_moment
def test_a_half_read_folder_gives_each_name_once(source, mount, moment):
    names = sorted(f"{'long' * 50}-{number}" for number in range(400))
    source.populate(dict.fromkeys(names, 0))
    mounted = mount(source)
    listed = killed_during(
        mounted, source.control, moment, "readdir", lambda: sorted(os.listdir(mounted))
    )
    assert listed == names
    with os.scandir(mounted) as listing:
        first = next(listing)
        assert (
            killed_during(mounted, source.control, moment, "unlink", lambda: os.unlink(first))
            is None
        )
        assert sorted(entry.name for entry in [first, *listing]) == names


@each_moment
def test_a_file_that_loses_its_name_in_a_kill_stays_open_and_locked(source, mount, moment):
    data = source.write("file", 9 * KIB).read_bytes()
    mounted = mount(source)
    with open(mounted / "file", "r+b", buffering=0) as file, open(mounted / "file", "rb") as other:
        fcntl.flock(file, fcntl.LOCK_EX)
        unlink = (mounted / "file").unlink
        assert killed_during(mounted, source.control, moment, "unlink", unlink) is None
        mounted.kill_worker()
        os.pwrite(file.fileno(), b"new", 0)
        assert_same(other.read(), b"new" + data[3:])
        assert os.fstat(file.fileno()).st_nlink == 0
        assert outcome(fcntl.flock, other, fcntl.LOCK_SH | fcntl.LOCK_NB) == "EAGAIN"


@each_moment
def test_a_reader_of_a_cached_file_sees_writes_across_kills(source, mount, passthrough, moment):
    backing = source.write("file", MIB)
    mounted = mount(source)
    path = mounted.warm("file")
    with open(path, "rb") as reader:
        assert mounted.stats()["passthrough_opens"] == passthrough
        for operation, change in [
            ("write", lambda: write_at(path, 5, b"new")),
            ("write", lambda: append(path, b"more")),
            ("setattr", lambda: os.truncate(path, 9 * KIB)),
        ]:
            result = killed_during(mounted, source.control, moment, operation, change)
            assert not isinstance(result, str)
            assert_same(os.pread(reader.fileno(), 2 * MIB, 0), backing.read_bytes())
    assert backing.stat().st_size == 9 * KIB
