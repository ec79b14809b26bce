"""Changes made by another node, in each --revalidate mode."""

import errno
import mmap
import os

import pytest

from harness import MIB, READERS, assert_contents, read_mapped, version_of, wait_until

SIZE = 2 * MIB + 100
NEW_SIZES = {"same-size": SIZE, "longer": SIZE + MIB + 1, "shorter": 5000}


def assert_version(path, size, version, readers=READERS):
    for reader in readers:
        assert_contents(READERS[reader](path), path.name, size, version)


@pytest.mark.parametrize("how", ["in-place", "by-rename", "while-unmounted"])
def test_the_next_open_sees_a_rewritten_file(source, mount, passthrough, how):
    cases = {
        f"{change}-{reader}": (size, reader)
        for change, size in NEW_SIZES.items()
        for reader in ("read", "shared-map")
    }
    source.populate(dict.fromkeys(cases, SIZE))
    mounted = mount(source)
    mounted.warm()
    if how == "while-unmounted":
        mounted.unmount()
        for name, (size, _) in cases.items():
            source.write(name, size, 2)
        mounted.start()

    for name, (size, reader) in cases.items():
        if how != "while-unmounted":
            assert_version(mounted / name, SIZE, 1, [reader])
            (source.write if how == "in-place" else source.replace)(name, size, 2)
        assert_version(mounted / name, size, 2, [reader])
        with open(mounted / name, "rb") as file:
            assert os.fstat(file.fileno()).st_size == size


def test_a_rewrite_that_restores_size_and_mtime_is_seen(source, mount, passthrough):
    before = source.write("file", SIZE).stat()
    path = mount(source).warm("file")
    assert_version(path, SIZE, 1)
    os.utime(source.write("file", SIZE, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_version(path, SIZE, 2)


def test_rewrites_within_one_second_of_a_coarse_clock_are_seen(source, mount, passthrough):
    source.control.clock_shift_seconds = 0
    source.control.whole_seconds = True
    mounted = mount(source)
    for version in range(1, 9):
        source.write("file", 5000, version)
        assert_version(mounted / "file", 5000, version)


def test_a_new_open_sees_the_new_version_while_the_old_is_held(source, mount, passthrough):
    source.write("file", SIZE)
    path = mount(source).warm("file")
    with open(path, "rb") as old:
        assert_contents(old.read(), "file", SIZE)
        source.write("file", SIZE, 2)
        assert_version(path, SIZE, 2)


@pytest.mark.parametrize("state", ["cold", "warm"])
def test_a_mapping_keeps_its_version_when_another_is_renamed_over(
    source, mount, passthrough, state
):
    source.write("file", 6 * MIB)
    mounted = mount(source)
    if state == "warm":
        mounted.warm()
    with (
        open(mounted / "file", "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as old,
    ):
        assert version_of(old[:16]) == 1
        source.replace("file", 5 * MIB, 2)
        assert_contents(read_mapped(mounted / "file"), "file", 5 * MIB, 2)
        assert_contents(old[:], "file", 6 * MIB, 1)


def test_a_version_that_the_source_has_lost_gives_an_error_not_a_blend(source, mount, passthrough):
    source.write("file", 16 * MIB)
    mounted = mount(source)
    with open(mounted / "file", "rb", buffering=0) as file:
        source.replace("file", 16 * MIB, 2)
        # NFS forgets a replaced file. A reopen by name would succeed, and find version 2.
        with source.control.failing(errno.ESTALE, "read", times=1):
            try:
                data = os.pread(file.fileno(), 4096, 12 * MIB)
            except OSError as error:
                assert error.errno in (errno.ESTALE, errno.EIO)
            else:
                assert_contents(data, "file", 4096, 1, 12 * MIB)
    assert_version(mounted / "file", 16 * MIB, 2, ["read"])


def test_a_missing_path_is_visible_as_soon_as_it_is_created(source, mount, passthrough):
    mounted = mount(source)
    for name in ("file", "folder/file"):
        assert not (mounted / name).exists()
        source.write(name, 100)
        assert_contents((mounted / name).read_bytes(), name, 100)


def test_a_removed_file_cannot_be_opened_though_it_is_cached(source, mount, passthrough):
    backing = source.write("file", 100)
    path = mount(source).warm("file")
    path.read_bytes()
    backing.unlink()
    with pytest.raises(FileNotFoundError):
        path.read_bytes()


@pytest.mark.parametrize("mode", ["always", "1s"])
def test_attributes_listings_and_data_catch_up_by_themselves(source, mount, mode):
    source.write("file", 100)
    mounted = mount(source, "--revalidate", mode)
    mounted.warm()
    assert os.listdir(mounted) == ["file"]
    assert (mounted / "file").stat().st_size == 100
    source.write("file", 200, 2)
    source.write("other", 1)
    wait_until(lambda: (mounted / "file").stat().st_size == 200, "the new size")
    wait_until(lambda: sorted(os.listdir(mounted)) == ["file", "other"], "the new listing")
    assert_version(mounted / "file", 200, 2)


@pytest.mark.parametrize("mode", ["never", "1h"])
def test_a_trusted_tree_stands_still_until_it_is_refreshed(source, mount, passthrough, mode):
    source.populate({"set/changed": SIZE, "set/removed": 10, "set/kept": SIZE})
    mounted = mount(source, "--revalidate", mode)
    mounted.warm()
    source.write("set/changed", 300, 2)
    source.write("set/added", 10)
    (source.backing / "set/removed").unlink()
    assert sorted(os.listdir(mounted / "set")) == ["changed", "kept", "removed"]
    assert_contents((mounted / "set/changed").read_bytes(), "set/changed", SIZE, 1)

    source.control.reset_counts()
    mounted.cli("refresh", mounted / "set")
    assert sorted(os.listdir(mounted / "set")) == ["added", "changed", "kept"]
    assert not (mounted / "set/removed").exists()
    assert_contents((mounted / "set/changed").read_bytes(), "set/changed", 300, 2)
    assert_contents((mounted / "set/kept").read_bytes(), "set/kept", SIZE)
    assert source.control.read_bytes == 300
