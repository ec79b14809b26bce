"""What stays in a cache that is too small, measured at the source."""

import contextlib
import mmap
import os
import random
import subprocess
import time

import pytest

from harness import KIB, MIB, assert_contents, in_parallel, isolation, read_direct, wait_until

CACHE_BYTES = 48 * MIB
FILE_BYTES = 512 * KIB
IDLE_SECONDS = 30 * 60


class Job:
    """Reads a dataset of its own, in a new order each epoch."""

    def __init__(self, source, name, total_bytes, file_bytes=FILE_BYTES):
        self.source = source
        self.file_bytes = file_bytes
        self.names = [f"{name}/{number}" for number in range(int(total_bytes) // file_bytes)]
        self.random = random.Random(1)
        for file_name in self.names:
            (source.backing / name).mkdir(exist_ok=True)
            source.write_sparse(file_name, file_bytes, [0, file_bytes - KIB], KIB)

    def epoch(self, mounted):
        """Returns the share of hits. The kernel's own pages are dropped, so that they hide none."""
        before = self.source.control.read_bytes
        self.random.shuffle(self.names)
        for name in self.names:
            with open(mounted / name, "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                data = file.read()
            assert_contents(data[:KIB], name, KIB)
            assert_contents(data[-KIB:], name, KIB, offset=self.file_bytes - KIB)
        fetched = self.source.control.read_bytes - before
        let_writes_end(mounted, self.source)
        return 1 - fetched / (len(self.names) * self.file_bytes)


def let_writes_end(mounted, source):
    """`status` counts what is on its way to the disk, and `stats` only what has arrived."""
    # Neither counts what awaits the check of its version, which keeps the source's file open.
    wait_until(lambda: source.control.open_files == 0, "the source's files to be closed")
    wait_until(
        lambda: (
            mounted.json("status", mounted.path)["cached_bytes"] == mounted.stats()["cached_bytes"]
        ),
        "the writes to end",
        mounted.stats,
    )
    # Reads within one millisecond have no order.
    time.sleep(0.002)


def await_loading(mounted, source):
    """Admission is by the rule only once the catalog is loaded, which a write waits for."""
    name = f"probe-{len(list(source.backing.iterdir()))}"
    source.write(name, 1)
    mounted.warm(name)


@pytest.fixture
def mounted(source, mount, passthrough):
    made = mount(source, "--size", CACHE_BYTES)
    await_loading(made, source)
    return made


def remount(mounted, source):
    mounted.remount()
    await_loading(mounted, source)


@pytest.mark.heavy
@pytest.mark.parametrize("file_bytes", [FILE_BYTES, 3 * MIB])
def test_half_of_a_dataset_twice_the_cache_stays(source, mounted, file_bytes):
    job = Job(source, "data", 2 * CACHE_BYTES, file_bytes)
    job.epoch(mounted)
    for _ in range(4):
        before = mounted.stats()
        assert job.epoch(mounted) >= 0.45
        after = mounted.stats()
        written = sum(after[key] - before[key] for key in ("cached_bytes", "evicted_bytes"))
        assert written < 0.05 * CACHE_BYTES


@pytest.mark.heavy
def test_a_scan_leaves_the_working_set(source, mounted):
    job = Job(source, "work", 0.75 * CACHE_BYTES)
    job.epoch(mounted)
    Job(source, "scan", 3 * CACHE_BYTES, 4 * MIB).epoch(mounted)
    assert job.epoch(mounted) >= 0.9


@pytest.mark.parametrize("remounts", [False, True], ids=["mounted", "remounted"])
def test_the_next_dataset_is_in_by_its_fourth_epoch(source, mounted, remounts):
    Job(source, "old", CACHE_BYTES).epoch(mounted)
    job = Job(source, "new", 0.75 * CACHE_BYTES)
    for _ in range(3):
        job.epoch(mounted)
        if remounts:
            remount(mounted, source)
    assert job.epoch(mounted) >= 0.9


def test_the_next_dataset_displaces_the_last_on_every_disk(workspace, source, mount):
    mounted = mount(source, "--cache", workspace.folder("second"), "--size", CACHE_BYTES)
    Job(source, "old", CACHE_BYTES).epoch(mounted)
    job = Job(source, "new", 0.75 * CACHE_BYTES)
    for _ in range(3):
        job.epoch(mounted)
    assert job.epoch(mounted) >= 0.9


def test_after_an_idle_time_the_next_dataset_is_in_by_its_second_epoch(source, mounted):
    Job(source, "old", CACHE_BYTES).epoch(mounted)
    mounted.launch["env"] = {
        **os.environ,
        "LD_PRELOAD": str(isolation.build_folder() / "tests/differential/clock-ahead.so"),
        "CLOCK_AHEAD_SECONDS": str(IDLE_SECONDS + 60),
    }
    remount(mounted, source)
    job = Job(source, "new", 0.75 * CACHE_BYTES)
    job.epoch(mounted)
    assert job.epoch(mounted) >= 0.9


@pytest.mark.heavy
def test_files_read_from_the_kernels_pages_stay_also_after_a_remount(source, mounted):
    used = Job(source, "used", 0.25 * CACHE_BYTES)
    used.epoch(mounted)
    Job(source, "old", CACHE_BYTES).epoch(mounted)
    for name in used.names:
        (mounted / name).read_bytes()
    remount(mounted, source)
    job = Job(source, "new", 0.4 * CACHE_BYTES)
    for _ in range(3):
        job.epoch(mounted)
    assert job.epoch(mounted) >= 0.9
    assert used.epoch(mounted) >= 0.9


@pytest.mark.heavy
def test_the_hot_extents_of_a_huge_file_get_in_and_stay(source, mounted):
    size = 3 * CACHE_BYTES
    offsets = range(size - 4 * MIB, 2 * CACHE_BYTES, -4 * MIB)
    source.write_sparse("huge", size, offsets, 4 * KIB)

    def fetched_for_hot_pages():
        before = source.control.read_bytes
        fd = os.open(mounted / "huge", os.O_RDONLY | os.O_DIRECT)
        with open(fd, "rb", buffering=0), mmap.mmap(-1, 4 * KIB) as page:
            for offset in offsets:
                os.preadv(fd, [page], offset)
                assert_contents(page[:], "huge", 4 * KIB, offset=offset)
        let_writes_end(mounted, source)
        return source.control.read_bytes - before

    read_direct(mounted / "huge")
    let_writes_end(mounted, source)
    for _ in range(4):
        fetched_for_hot_pages()
    read_direct(mounted / "huge")
    assert fetched_for_hot_pages() == 0


@pytest.mark.racing
def test_many_readers_of_ten_times_the_size_stay_within_it(workspace, source, mount, passthrough):
    limit = 16 * MIB
    job = Job(source, "data", 8 * limit, MIB)
    huge = Job(source, "huge", 2 * limit, 2 * limit)
    disk = workspace.disk(256 * MIB)

    def used_bytes():
        status = os.statvfs(disk)
        return (status.f_blocks - status.f_bfree) * status.f_frsize

    empty_bytes = used_bytes()
    mounted = mount(source, "--size", limit, cache=disk / "cache")

    def read_share(number):
        # Three reads in a row have each file displace another.
        most = 0
        for name in 3 * job.names[number::32] if number else huge.names + job.names[::32]:
            assert_contents(read_direct(mounted / name)[:KIB], name, KIB)
            most = max(most, used_bytes())
        return most

    with contextlib.ExitStack() as stack:
        held = {name: stack.enter_context(open(mounted.warm(name), "rb")) for name in job.names[:4]}
        most = max(in_parallel(32, read_share))
        for name, file in held.items():
            assert_contents(file.read(KIB), name, KIB)
    assert most - empty_bytes <= 1.02 * limit + 8 * MIB
    assert mounted.stats()["evicted_bytes"] > 0


def test_no_replayed_trace_is_three_points_below_lru():
    program = isolation.build_folder() / "tests/bench/replay"
    table = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    assert len(rows) == 11
    for name, ours, lru, optimum, _ in rows:
        assert max(float(ours), float(lru)) <= float(optimum), name
        if not name.endswith("epochs 2 and 3"):
            assert float(ours) >= float(lru) - 3, name
