"""Several --cache disks share the data, and each stands alone."""

import pytest

from harness import MIB, assert_tree

FILES = 18


def held_bytes(cache):
    return sum(path.stat().st_size for path in cache.glob("emberfs-data/*/*"))


def use(mounted, caches):
    mounted.unmount()
    mounted.cache = None
    mounted.options = ["--size", "96M", *(word for each in caches for word in ("--cache", each))]
    mounted.start()


@pytest.fixture
def caches(workspace):
    return [workspace.disk(64 * MIB) / "cache" for _ in range(4)]


@pytest.fixture
def expected(source):
    return source.populate({f"data/{number}": MIB for number in range(FILES)})


@pytest.fixture
def mounted(source, mount, caches, expected):
    """Three disks with a rule, a pin and the data."""
    made = mount(source, cache=caches[0])
    use(made, caches[:3])
    made.cli("policy", "add", "fname={*.log}", "bypass", made.path)
    made.cli("pin", made / "data")
    # One at a time, so that each is placed in view of all before it.
    for name in expected:
        made.warm(name)
    return made


def assert_policy_is_kept(mounted):
    assert "*.log" in mounted.cli("policy", "list", mounted.path).stdout
    assert "/data" in mounted.cli("pins", mounted.path).stdout


def test_disks_fill_evenly_and_a_new_one_costs_nothing(source, mounted, caches, expected):
    shares = [held_bytes(cache) for cache in caches[:3]]
    assert sum(shares) == FILES * MIB
    assert max(shares) - min(shares) <= 2 * MIB
    use(mounted, [caches[3], *caches[:3]])
    source.control.reset_counts()
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == 0
    assert_policy_is_kept(mounted)


@pytest.mark.parametrize("removed", range(3))
def test_removing_a_disk_costs_only_its_own_data(source, mounted, caches, expected, removed):
    use(mounted, [cache for cache in caches[:3] if cache != caches[removed]])
    source.control.reset_counts()
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == held_bytes(caches[removed])
    assert_policy_is_kept(mounted)
    mounted.wait_for_stats(pinned_bytes=FILES * MIB)
