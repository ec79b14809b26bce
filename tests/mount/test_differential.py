"""Random calls give the same results on a mount as in a plain folder. See docs/testing.md."""

import os

import pytest

from differential import Comparison, plant
from harness import MIB, Child, Source, isolation, mount_table, read_tree

SEEDS = [int(seed) for seed in os.environ.get("EMBERFS_DIFFERENTIAL_SEEDS", "1").split()]
OPERATIONS = int(os.environ.get("EMBERFS_DIFFERENTIAL_OPERATIONS", "2000"))
ROUND_OPERATIONS = 500
LIMIT_SECONDS = 300 + OPERATIONS // 10
CACHE_BYTES = 8 * MIB
BALLAST = {f"ballast/{number}": 3 * MIB for number in range(3)}


def compare(seed, plain, source, mounted, passthrough):
    comparison = Comparison(seed, plain, mounted / "tree", source.path / "tree", passthrough)
    for done in range(0, OPERATIONS, ROUND_OPERATIONS):
        # Reads alone would also fill and evict, but not for certain within a short run.
        preload = mounted.cli("preload", mounted / "tree", "--partial", expect=None)
        assert preload.returncode in (0, 3), preload.stderr
        comparison.compare_trees()
        for step in range(min(ROUND_OPERATIONS, OPERATIONS - done)):
            if step == ROUND_OPERATIONS // 2:
                for name in BALLAST:
                    mounted.cli("preload", mounted / name)
            comparison.step()
    comparison.compare_trees()
    return comparison.successes


@pytest.mark.timeout(LIMIT_SECONDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_calls_match_a_plain_folder(workspace, mount, passthrough, revalidate, seed):
    disk = workspace.disk(256 * MIB, mkfs_options=["-b", "4096"])
    mount_table.attach("-o", "remount,nobarrier", disk)
    source = Source(disk / "source")
    source.populate(BALLAST)
    for root in (disk / "plain", source.path / "tree"):
        plant(root, seed)
    clock_ahead = isolation.build_folder() / "tests/differential/clock-ahead.so"
    environment = {**os.environ, "LD_PRELOAD": str(clock_ahead)}
    mounted = mount(source, "--size", CACHE_BYTES, env=environment)

    read_tree(mounted.warm("tree"))
    child = Child(compare, seed, disk / "plain", source, mounted, passthrough)
    successes = child.result(limit_seconds=LIMIT_SECONDS)

    stats = mounted.stats()
    print(dict(successes), stats)
    assert successes.total() > OPERATIONS / 3
    assert stats["open_hits"] > 0
    assert stats["evicted_bytes"] > 0
    assert stats["passthrough_opens" if passthrough else "hit_bytes"] > 0
