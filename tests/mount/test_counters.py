"""What `stats` reports, against known workloads and the source's own counts."""

import pytest

from harness import KIB, MIB, assert_tree, read_direct, read_range, wait_until

SMALL = {f"small/{number}": 8 * KIB for number in range(5)}
SMALL_BYTES = sum(SMALL.values())


def test_a_new_mount_reports_every_key(source, mount):
    stats = mount(source, "--size", "64M").stats()
    zero = "open_hits open_partials open_misses hit_bytes miss_bytes passthrough_opens "
    zero += "passthrough_bytes source_read_bytes cached_bytes cached_files pinned_bytes "
    zero += "evicted_bytes worker_restarts"
    assert {key: stats[key] for key in zero.split()} == dict.fromkeys(zero.split(), 0)
    assert stats["hit_ratio"] is None
    assert stats["capacity_bytes"] == 64 * MIB
    assert stats["source_state"] in ("ok", "slow")
    assert len(stats["disks"]) == 1
    assert {"source_meta_ops", "used_bytes", "version", "worker_pid"} <= stats.keys()


def test_hits_and_misses_match_a_known_workload(source, mount, passthrough):
    source.populate(SMALL)
    mounted = mount(source)
    for name in SMALL:
        read_direct(mounted / name)
    cold = mounted.wait_for_stats(cached_files=5, miss_bytes=SMALL_BYTES)
    assert (cold["open_misses"], cold["open_hits"], cold["hit_ratio"]) == (5, 0, 0)

    for name in [*SMALL] * 3:
        read_direct(mounted / name)
    warm = mounted.wait_for_stats(hit_ratio=0.75)
    assert (warm["open_misses"], warm["open_partials"], warm["open_hits"]) == (5, 0, 15)
    assert warm["hit_bytes"] + warm["passthrough_bytes"] == 3 * SMALL_BYTES
    assert warm["passthrough_bytes"] == warm["passthrough_opens"] * 8 * KIB
    assert warm["source_read_bytes"] == warm["cached_bytes"] == SMALL_BYTES


def test_opening_a_partly_cached_file_counts_as_partial(source, mount):
    source.write("file", 16 * MIB)
    mounted = mount(source)
    read_range(mounted / "file", 9 * MIB + 100 * KIB, 1)
    wait_until(lambda: mounted.stats()["cached_bytes"], "an extent to be kept")
    open(mounted / "file", "rb").close()
    stats = mounted.stats()
    assert (stats["open_misses"], stats["open_partials"], stats["open_hits"]) == (1, 1, 0)
    assert stats["cached_files"] == 0


def test_source_read_bytes_is_what_the_source_delivered(source, mount, passthrough):
    source.populate({**SMALL, "read": 5 * MIB + 1, "begun": 24 * MIB, "preloaded": 3 * MIB + 7})
    mounted = mount(source)
    mounted.warm("preloaded")
    read_range(mounted / "begun", 0, 3 * MIB)
    for name in [*SMALL, "read"]:
        (mounted / name).read_bytes()
    wait_until(
        lambda: mounted.stats()["source_read_bytes"] == source.control.read_bytes > 11 * MIB,
        "the two counts to agree",
        lambda: (mounted.stats(), source.control.read_bytes),
    )
    assert mounted.stats()["source_meta_ops"] > 0


def test_whole_files_go_by_passthrough_or_stats_says_why_not(source, mount, passthrough):
    expected = source.populate(SMALL)
    mounted = mount(source)
    mounted.warm()
    assert_tree(mounted.path, expected)
    stats = mounted.stats()
    assert stats["passthrough"] is passthrough
    if passthrough:
        assert (stats["passthrough_opens"], stats["hit_bytes"]) == (5, 0)
    else:
        assert stats["passthrough_opens"] == 0
        assert "--no-passthrough" in stats["passthrough_reason"]


def test_stats_says_why_io_uring_is_off(source, mount):
    stats = mount(source, "--no-io-uring").stats()
    assert stats["io_uring"] is False
    assert "--no-io-uring" in stats["io_uring_reason"]


@pytest.mark.parametrize("command", ["stats", "status"])
def test_reports_for_people_have_units(source, mount, command):
    source.write("file", 3 * MIB)
    mounted = mount(source)
    mounted.warm()
    assert "MiB" in mounted.cli(command, mounted.path).stdout
