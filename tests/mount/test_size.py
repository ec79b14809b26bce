"""--size bounds all that the cache takes on its disk."""

import contextlib
import os
import shutil

import pytest

from harness import MIB, assert_tree, wait_until


def used_bytes(disk):
    status = os.statvfs(disk)
    return (status.f_blocks - status.f_bfree) * status.f_frsize


@pytest.mark.racing
def test_reading_more_than_fits_stays_within_the_size(workspace, source, mount, passthrough):
    expected = source.populate({f"{number}": MIB + number for number in range(48)})
    disk = workspace.disk(128 * MIB)
    empty_bytes = used_bytes(disk)
    mounted = mount(source, "--size", "16M", cache=disk / "cache")
    for _ in range(2):
        assert_tree(mounted.path, expected)
        assert used_bytes(disk) - empty_bytes <= 16 * MIB * 1.02 + 8 * MIB
    wait_until(
        lambda: (
            4 * MIB < (stats := mounted.stats())["cached_bytes"] <= stats["used_bytes"] <= 16 * MIB
        ),
        "the cache to be used, within its size",
        mounted.stats,
    )


def test_a_smaller_size_at_the_next_mount_shrinks_the_cache(source, mount):
    expected = source.populate({f"{number}": MIB for number in range(24)})
    mounted = mount(source)
    mounted.warm()
    mounted.options += ["--size", "8M"]
    mounted.remount()

    def on_disk_bytes():
        total = 0
        for path in mounted.cache.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_blocks * 512
        return total

    wait_until(lambda: on_disk_bytes() <= 9 * MIB, "the cache to shrink", on_disk_bytes)
    assert_tree(mounted.path, expected)


def test_a_size_larger_than_the_disk_is_clamped_with_a_warning(workspace, source, mount):
    mounted = mount(source, "--size", "1T", cache=workspace.disk(64 * MIB) / "cache")
    assert 16 * MIB < mounted.stats()["capacity_bytes"] <= 64 * MIB
    assert "size" in mounted.log()


def test_the_default_size_is_most_of_the_free_space(workspace, source, mount):
    disk = workspace.disk(64 * MIB)
    free_bytes = shutil.disk_usage(disk).free
    capacity_bytes = mount(source, cache=disk / "cache").stats()["capacity_bytes"]
    assert capacity_bytes == pytest.approx(0.8 * free_bytes, rel=0.1)
