"""What a change means to those who hold the file open."""

import contextlib
import mmap
import os
from pathlib import Path

import pytest

from harness import MIB, assert_contents, assert_same, contents
from harness.changes import DATA_CHANGES, SIZE, furnish, outcome, write_at

pytestmark = pytest.mark.usefixtures("passthrough", "revalidate")


def read_held(file):
    return os.pread(file.fileno(), 4 * MIB, 0)


def descriptor_path(file):
    return Path(f"/proc/self/fd/{file.fileno()}")


@pytest.mark.parametrize("state", ["cold", "warm"])
def test_holders_see_every_change_of_data(source, mount, passthrough, state):
    for name in DATA_CHANGES:
        furnish(source.backing / name)
    mounted = mount(source)
    if state == "warm":
        mounted.warm()
        mounted.remount()

    for name, change in DATA_CHANGES.items():
        with contextlib.ExitStack() as stack:
            paths = [mounted / name / link for link in ("file", "linked")]
            files = [stack.enter_context(open(path, "rb")) for path in paths]
            mapping = stack.enter_context(mmap.mmap(files[0].fileno(), 0, prot=mmap.PROT_READ))
            for data in (mapping[:], *map(read_held, files)):
                assert_contents(data, "file", SIZE)

            change(mounted / name)
            expected = (source.backing / name / "file").read_bytes()
            assert_same(mapping[: len(expected)], expected[:SIZE], f"{name}, mapped")
            for file in files:
                assert_same(read_held(file), expected, f"{name}, read")
                assert os.fstat(file.fileno()).st_size == len(expected), name
    if state == "warm" and passthrough:
        assert mounted.stats()["passthrough_opens"] >= 2 * len(DATA_CHANGES)


def test_a_holder_follows_one_writer_after_another(source, mount):
    backing = source.write("file", SIZE)
    mounted = mount(source)
    with contextlib.ExitStack() as stack:
        holders = []
        for version in range(2, 5):
            holders.append(stack.enter_context(open(mounted.warm("file"), "rb")))
            write_at(mounted / "file", 0, contents("file", version * SIZE, version))
            for holder in holders:
                assert_contents(read_held(holder), "file", version * SIZE, version)
    assert_contents(backing.read_bytes(), "file", 4 * SIZE, 4)


@pytest.mark.parametrize("last_change", ["write", "truncate"])
def test_a_holder_gets_no_blend_if_another_node_writes_between_two_writers(
    source, mount, passthrough, last_change
):
    if not passthrough:
        pytest.skip("only a passthrough holder has a file of its own that writes are repeated in")
    backing = source.write("file", SIZE)
    path = mount(source).warm("file")
    with open(path, "rb") as holder:
        write_at(path, 0, b"first")
        write_at(source.path / "file", 0, contents("file", 2 * SIZE, 2))
        if last_change == "write":
            write_at(path, 10, b"second")
        else:
            os.truncate(path, SIZE + 1)
        assert_same(read_held(holder), backing.read_bytes())


@pytest.mark.parametrize("loss", ["unlink", "rename-over", "rename-parent", "remove-parent"])
@pytest.mark.parametrize("state", ["cold", "warm"])
def test_open_files_outlive_their_name(source, mount, state, loss):
    source.populate({"set/read": 2 * MIB, "set/written": SIZE})
    mounted = mount(source)
    folder = mounted.warm("set") if state == "warm" else mounted / "set"
    with open(folder / "read", "rb") as reader, open(folder / "written", "r+b") as writer:
        if loss == "rename-parent":
            folder.rename(mounted / "moved")
        for name in () if loss == "rename-parent" else ("read", "written"):
            if loss == "rename-over":
                (folder / "draft").write_bytes(b"another")
                (folder / "draft").rename(folder / name)
            else:
                (folder / name).unlink()
        if loss == "remove-parent":
            folder.rmdir()

        assert_contents(read_held(reader), "set/read", 2 * MIB)
        os.pwrite(writer.fileno(), b"new", 0)
        writer.truncate(10)
        os.fsync(writer.fileno())
        assert read_held(writer) == b"new" + contents("set/written", 7, offset=3)
        for file, size in ((reader, 2 * MIB), (writer, 10)):
            os.fchmod(file.fileno(), 0o600)
            status = os.fstat(file.fileno())
            assert (status.st_size, status.st_mode & 0o777) == (size, 0o600)
            assert status.st_nlink == (loss == "rename-parent")
    if loss == "rename-over":
        for name in ("read", "written"):
            assert (folder / name).read_bytes() == b"another"
            assert (source.backing / "set" / name).stat().st_mode & 0o777 != 0o600


@pytest.mark.parametrize("state", ["cold", "warmed-since", "warm"])
def test_a_reopen_through_proc_reads_the_held_file(source, mount, state):
    names = ("kept", "unlinked", "replaced")
    source.populate(dict.fromkeys((*names, "other"), SIZE))
    mounted = mount(source)
    for name in names:
        path = mounted.warm(name) if state == "warm" else mounted / name
        with open(path, "rb") as held:
            if state == "warmed-since":
                mounted.warm(name)
            if name == "unlinked":
                path.unlink()
            elif name == "replaced":
                (mounted / "other").rename(path)
            for _ in range(2):
                assert_contents(descriptor_path(held).read_bytes(), name, SIZE)


@pytest.mark.parametrize("name", ["kept", "unlinked"])
def test_a_writer_through_proc_is_refused_only_on_a_passthrough_descriptor(
    source, mount, passthrough, name
):
    """The kernel would hand that writer the cache file, and has no name to look up again."""
    backing = source.write("file", SIZE)
    path = mount(source).warm("file")
    old = contents("file", SIZE)
    with open(path, "rb") as held, open(backing, "rb") as truth:
        if name == "unlinked":
            path.unlink()
        result = outcome(write_at, descriptor_path(held), 0, b"new")
        assert result == ("ESTALE" if passthrough else 3)
        for file in (held, truth):
            assert_same(read_held(file), old if passthrough else b"new" + old[3:])


def test_an_unlinked_scratch_file_can_be_reopened_for_writing(source, mount):
    path = mount(source) / "scratch"
    with open(path, "w+b", buffering=0) as held:
        path.unlink()
        held.write(b"a first and longer text")
        descriptor_path(held).write_bytes(b"second")
        assert read_held(held) == descriptor_path(held).read_bytes() == b"second"
