"""How many calls on the source a job costs, and which of them it waits for."""

import mmap
import os

import pytest

from harness import ALICE, MIB, as_user, assert_contents, wait_until

SIZE = 5000
# More than it takes for a source to count as distant.
EARLIER = {f"set/{number}": SIZE for number in range(20)}


@pytest.fixture
def distant(source, mount):
    """A trusting mount that has found its source to be a round trip away."""
    source.populate(EARLIER)
    source.write("set/next", SIZE)
    source.write("set/private", SIZE, mode=0o600)
    source.control.kernel_cache_ns = 600 * 10**9
    source.control.set_latency(0.002, "getattr", "listxattr", "getxattr")
    mounted = mount(source, "--revalidate", "never")
    # A reader's own stat could overtake a late check, which would then be quick.
    mounted.cli("preload", *(mounted / name for name in EARLIER))
    await_closes(source)
    return mounted


def read_next(mounted):
    """With no stat, which might have to ask the source."""
    fd = os.open(mounted / "set/next", os.O_RDONLY)
    try:
        return os.read(fd, SIZE)
    finally:
        os.close(fd)


def await_closes(source):
    wait_until(lambda: source.control.open_files == 0, "the source's files to be closed")


@pytest.mark.racing
def test_a_first_read_waits_for_neither_the_acl_nor_the_check_of_the_version(source, distant):
    with source.control.hanging("getattr", "listxattr"):
        assert_contents(read_next(distant), "set/next", SIZE)
        source.control.wait_for_waiting(1, "getattr")
        source.control.wait_for_waiting(1, "listxattr")
    await_closes(source)
    distant.wait_for_stats(cached_files=len(EARLIER) + 1)

    source.control.reset_counts()
    assert_contents((distant / "set/next").read_bytes(), "set/next", SIZE)
    assert source.control.dataset_calls == 0, source.control.counts()


def test_a_file_that_changes_before_the_late_check_is_not_kept(source, distant):
    with source.control.hanging("getattr"):
        assert_contents(read_next(distant), "set/next", SIZE)
        source.write("set/next", SIZE, 2)
    await_closes(source)
    assert_contents((distant / "set/next").read_bytes(), "set/next", SIZE, 2)


def test_the_source_refuses_a_reader_while_the_acl_is_unknown(distant):
    for _ in ("by the source", "by the record"):
        with pytest.raises(PermissionError):
            as_user(ALICE, (distant / "set/private").read_bytes)


@pytest.mark.racing
def test_a_listing_that_is_looked_up_in_parallel_has_each_names_attributes(source, mount):
    sizes = {str(number): number for number in range(60)}
    source.populate(sizes)
    source.control.set_latency(0.001, "lookup")
    mounted = mount(source, "--revalidate", "never")
    assert sorted(as_user(ALICE, os.listdir, mounted.path)) == sorted(sizes)
    assert {name: (mounted / name).stat().st_size for name in sizes} == sizes


@pytest.mark.skipif(mmap.PAGESIZE != 4096, reason="a write is aligned for pages of 4 KiB")
def test_a_mib_is_written_and_fetched_in_one_call(source, mount):
    source.write("old", 4 * MIB)
    mounted = mount(source)
    with open(mounted / "new", "wb", buffering=0) as file, mmap.mmap(-1, 4 * MIB) as aligned:
        assert file.write(aligned) == 4 * MIB
    assert source.control.calls("write") == 4
    mounted.warm("old")
    assert source.control.calls("read") == 4
