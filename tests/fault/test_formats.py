"""What earlier versions wrote still opens, and no format changes without its version."""

import json

import pytest

from formats import cache_folder, region
from harness import ALICE, assert_tree

REMEDY = "raise the version, migrate the old one, and run python3 -m formats in tests/"


@pytest.mark.parametrize(
    "sample", sorted(cache_folder.SAMPLES.glob("cache-*")), ids=lambda path: path.name
)
def test_a_stored_cache_opens_with_its_rules_pins_and_data(workspace, mount, passthrough, sample):
    """The source is away, so every name and byte comes from the sample."""
    cache = cache_folder.unpack(sample, workspace.folder("local") / "cache")
    cache_folder.SOURCE.mkdir(exist_ok=True)
    mounted = mount(cache_folder.SOURCE, "--revalidate", "never", cache=cache)
    assert_tree(mounted.path, cache_folder.FILES)
    assert mounted.json("verify", mounted.path)["files"] == len(cache_folder.FILES)
    listed = mounted.cli("policy", "list", cwd=mounted.path).stdout
    assert all(rule[0] in listed for rule in cache_folder.RULES)
    (pin,) = mounted.json("pins", mounted.path)["pins"]
    assert (pin["path"], pin["uid"], pin["job"]) == (str(mounted / "set"), ALICE.uid, "42")
    stats = mounted.stats()
    assert stats["pinned_bytes"] > 0
    assert stats["damaged_files"] == stats["damaged_catalogs"] == stats["policy_damaged"] == 0


def test_no_schema_changes_without_its_version(workspace):
    cache = cache_folder.make(workspace)
    stored = cache_folder.unpack(cache_folder.sample_for(cache), workspace.path / "stored")
    for name in cache_folder.DATABASES:
        assert cache_folder.schema(cache, name) == cache_folder.schema(stored, name), REMEDY


@pytest.mark.heavy
def test_nothing_in_the_region_moves_without_its_version(workspace):
    """A field may be appended, or take a spare's place."""
    stored = json.loads(region.sample_path(workspace.path).read_text())
    assert region.measure(list(stored), workspace.path) == stored, REMEDY
