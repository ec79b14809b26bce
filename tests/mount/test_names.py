"""Names, listings, links and attributes look as they do on the source."""

import errno
import os
import shutil
import stat
import subprocess

import pytest

from harness import (
    ALICE,
    MIB,
    Source,
    as_user,
    assert_contents,
    assert_tree,
    mount_table,
    wait_until,
)

ODD_NAMES = [
    *(" ", "-rf", "...", "a\nb", "tab\t", 'quo"te', "it's", "back\\slash", "100%s", "*?[", "\x01"),
    *("Case", "case", "données-データ", "x" * 255, "'); DROP TABLE files;--"),
    os.fsdecode(b"not-utf8-\xff\xfe"),
]
MODES = pytest.mark.parametrize("mode", ["always", "never"])


def attributes(path):
    fields = "mode ino nlink uid gid size mtime_ns ctime_ns rdev"
    status = path.lstat()
    return {field: getattr(status, f"st_{field}") for field in fields.split()}


def entries(folder):
    """Names, with the inode numbers and types that the listing itself gives."""
    with os.scandir(folder) as listing:
        return sorted(
            (each.name, each.inode(), each.is_symlink(), each.is_dir(follow_symlinks=False))
            for each in listing
        )


@MODES
def test_any_name_works_and_json_still_parses(source, mount, passthrough, mode):
    expected = source.populate({f"{name}/{name}": 100 for name in ODD_NAMES})
    mounted = mount(source, "--revalidate", mode)
    assert_tree(mounted.path, expected)
    mounted.wait_for_stats(cached_files=len(ODD_NAMES))
    mounted.remount()
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == 100 * len(ODD_NAMES)
    assert "données-データ" in str(mounted.json("status", mounted.path, "--list"))
    assert mounted.json("status", *(mounted / name for name in ODD_NAMES), "--require", "100")


def test_a_name_that_is_too_long_is_refused_as_on_the_source(source, mount):
    with pytest.raises(OSError) as caught:
        (mount(source) / ("x" * 256)).stat()
    assert caught.value.errno == errno.ENAMETOOLONG


@pytest.mark.heavy
def test_a_folder_of_200000_entries_lists_whole(workspace, mount, passthrough):
    folder = workspace.memory_folder("mode=755,nr_inodes=0")
    names = sorted(f"sample-{number}" for number in range(200_000))
    for name in names:
        os.mknod(f"{folder}/{name}")
    mounted = mount(Source(folder))
    for _ in ("cold", "warm"):
        same = sorted(os.listdir(mounted)) == names
        assert same


@MODES
def test_every_type_of_file_has_the_attributes_of_the_source(source, mount, passthrough, mode):
    source.write("folder/file", 1234, mode=0o640, owner=ALICE)
    os.utime(source.backing / "folder/file", ns=(1, -5 * 10**17 + 123))
    (source.backing / "link").symlink_to("folder")
    for name, kind in {"fifo": stat.S_IFIFO, "socket": stat.S_IFSOCK, "null": stat.S_IFCHR}.items():
        os.mknod(source.backing / name, kind | 0o644, os.makedev(1, 3))
    mounted = mount(source, "--revalidate", mode)

    for _ in ("cold", "after a remount"):
        assert entries(mounted) == entries(source.path)
        for name in [*os.listdir(source.backing), "folder/file"]:
            assert attributes(mounted / name) == attributes(source.path / name)
        # With -type alone, find trusts d_type.
        found = subprocess.check_output(["find", ".", "-type", "p,s,c"], cwd=mounted, text=True)
        assert sorted(found.split()) == ["./fifo", "./null", "./socket"]
        mounted.remount()


@MODES
def test_symlinks_keep_their_exact_text(source, mount, passthrough, mode):
    source.write("folder/file", 100)
    links = {
        "relative": "./folder//../folder/file",
        "dangling": "/no/such\nplace",
        "looping": "looping",
        "long": "x/" * 500,
    }
    for name, text in links.items():
        os.symlink(text, source.backing / name)
    mounted = mount(source, "--revalidate", mode)

    for _ in ("cold", "after a remount"):
        assert {name: os.readlink(mounted / name) for name in links} == links
        assert_contents((mounted / "relative").read_bytes(), "folder/file", 100)
        with pytest.raises(FileNotFoundError):
            (mounted / "dangling").read_bytes()
        with pytest.raises(OSError, match="Too many levels"):
            (mounted / "looping").read_bytes()
        mounted.remount()


@MODES
def test_hard_links_share_an_inode_number_and_one_copy(source, mount, passthrough, mode):
    os.link(source.write("folder/first", 2 * MIB), source.backing / "second")
    mounted = mount(source, "--revalidate", mode)
    mounted.warm("folder/first")
    assert_contents((mounted / "second").read_bytes(), "folder/first", 2 * MIB)
    assert attributes(mounted / "second") == attributes(mounted / "folder/first")
    assert (mounted / "second").stat().st_nlink == 2
    assert source.control.read_bytes == mounted.stats()["cached_bytes"] == 2 * MIB


def test_submounts_with_equal_inode_numbers_stay_apart(workspace, mount, passthrough):
    source = Source(workspace.memory_folder())
    for name in ("one", "two", "one/inner"):
        (source.path / name).mkdir()
        mount_table.attach("-t", "tmpfs", "tmpfs", source.path / name)
    expected = source.populate({"one/inner/file": 5000, "two/file": 5000, "one/file": 5000})
    mounted = mount(source)
    mounted.warm()

    for _ in ("as it is", "after a remount"):
        assert_tree(mounted.path, expected)
        numbers = subprocess.check_output(["find", mounted, "-printf", "%i\n"]).split()
        assert len(set(numbers)) == len(numbers) == 7
        mounted.remount()


@MODES
def test_extended_attributes_are_those_of_the_source(source, mount, mode):
    values = {"user.label": b"cat", "user.empty": b"", "user.binary": bytes(range(256))}
    backing = source.write("file", 1)
    for name, value in values.items():
        os.setxattr(backing, name, value)
    path = mount(source, "--revalidate", mode) / "file"
    assert {name: os.getxattr(path, name) for name in os.listxattr(path)} == values
    with pytest.raises(OSError) as caught:
        os.getxattr(path, "user.absent")
    assert caught.value.errno == errno.ENODATA


def test_statfs_describes_the_source(workspace, mount):
    mounted = mount(workspace.memory_folder("size=48m"))
    # A source that takes over a second to answer is shown as empty meanwhile.
    wait_until(lambda: os.statvfs(mounted).f_blocks, "the source's figures")
    shown = os.statvfs(mounted)
    assert shown.f_blocks * shown.f_frsize == 48 * MIB
    assert shown.f_flag & os.ST_NOSUID
    assert shown.f_flag & os.ST_NODEV


def test_setuid_programs_and_device_nodes_take_no_effect(workspace, mount, passthrough):
    def effective_uid(folder):
        return int(subprocess.check_output([folder / "id", "-u"]))

    folder = workspace.memory_folder()
    os.chmod(shutil.copy("/usr/bin/id", folder), 0o4755)
    os.mknod(folder / "null", stat.S_IFCHR | 0o644, os.makedev(1, 3))
    assert (folder / "null").read_bytes() == b""
    mounted = mount(folder)

    for _ in ("cold", "warm"):
        assert as_user(ALICE, effective_uid, mounted.path) == ALICE.uid
        with pytest.raises(PermissionError):
            (mounted / "null").read_bytes()
        mounted.warm("id")


@pytest.mark.parametrize(("option", "flag"), [("noexec", os.ST_NOEXEC), ("ro", os.ST_RDONLY)])
def test_the_mount_takes_restrictions_from_the_source(workspace, mount, option, flag):
    assert os.statvfs(mount(workspace.memory_folder(option))).f_flag & flag
