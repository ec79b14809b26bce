"""pin, unpin, pins and evict, measured at the source."""

import pytest

from harness import (
    ALICE,
    BOB,
    KIB,
    MIB,
    assert_refused,
    assert_tree,
    emberfs,
    mount_table,
    wait_until,
)

SMALL_CACHE = ("--size", "32M")


def dataset(source, name, mebibytes):
    """Writes that many files of 1 MiB, and returns what assert_tree() should find."""
    written = source.populate({f"{name}/{number}": MIB for number in range(mebibytes)})
    return {path.removeprefix(f"{name}/"): data for path, data in written.items()}


def fetched_by_epoch(source, folder, expected):
    before = source.control.read_bytes
    assert_tree(folder, expected)
    return source.control.read_bytes - before


def pins(mounted, **options):
    return mounted.json("pins", mounted.path, **options)["pins"]


def test_pinned_data_survives_any_pressure_and_a_remount(source, mount):
    kept, flood = dataset(source, "kept", 8), dataset(source, "flood", 40)
    mounted = mount(source, *SMALL_CACHE)
    mounted.cli("policy", "add", "path={/flood/**}", "cache", "--priority", "100", cwd=mounted.path)
    mounted.cli("preload", mounted / "kept", "--pin")
    for _ in ("first mount", "second mount"):
        assert_tree(mounted / "flood", flood)
        mounted.cli("preload", mounted / "flood", expect=3)
        mounted.remount()
    assert fetched_by_epoch(source, mounted / "kept", kept) == 0
    assert [pin["path"] for pin in pins(mounted)] == [str(mounted / "kept")]


def test_a_pin_fetches_nothing_and_protects_what_is_cached_already(source, mount):
    source.populate({"set/warm": MIB, "set/cold": MIB, "settled": MIB})
    mounted = mount(source)
    mounted.warm("set/warm")
    mounted.warm("settled")
    mounted.cli("pin", mounted / "set")
    assert source.control.read_bytes == 2 * MIB
    assert mounted.json("status", mounted.path)["pinned_bytes"] == MIB
    mounted.wait_for_stats(pinned_bytes=MIB)
    mounted.cli("unpin", mounted / "set")
    mounted.wait_for_stats(pinned_bytes=0, cached_bytes=2 * MIB)


def test_a_pinning_preload_protects_a_file_that_was_cached_under_another_name(source, mount):
    (source.backing / "link").hardlink_to(source.write("file", MIB))
    mounted = mount(source)
    mounted.warm("file")
    mounted.cli("preload", mounted / "link", "--pin")
    mounted.wait_for_stats(pinned_bytes=MIB)
    mounted.cli("unpin", mounted / "link")
    mounted.wait_for_stats(pinned_bytes=0)


def test_a_pin_that_cannot_fit_is_refused_and_overlaps_count_once(source, mount):
    dataset(source, "a/inner", 18)
    dataset(source, "b", 17)
    mounted = mount(source, *SMALL_CACHE)
    mounted.cli("pin", mounted / "a/inner")
    mounted.cli("pin", mounted / "a", "--job", "1")
    mounted.cli("pin", mounted / "a", "--job", "2")
    for command in (["pin"], ["preload", "--pin"]):
        assert_refused(mounted.cli(*command, mounted / "b", expect=3), "needs 17", "left for pins")
    assert source.control.read_bytes == 0
    assert mounted.json("unpin", mounted / "a") == {"unpinned": 3}
    mounted.cli("pin", mounted / "b")


def test_a_users_pins_together_stay_within_their_quota(source, mount):
    for name in "ab":
        dataset(source, name, 3)
    mounted = mount(source)
    mounted.cli("policy", "add", "path={/**}", "cache", "--quota-per-user", "4M", cwd=mounted.path)
    mounted.cli("pin", mounted / "a", user=ALICE)
    mounted.cli("pin", mounted / "a/0", user=ALICE)
    assert_refused(mounted.cli("pin", mounted / "b", user=ALICE, expect=3), "need 6", "is 4")
    mounted.cli("pin", mounted / "b", user=BOB)


def test_the_next_dataset_hits_by_its_second_epoch_after_unpin_job(source, mount):
    dataset(source, "old", 24)
    new = dataset(source, "new", 20)
    mounted = mount(source, *SMALL_CACHE)
    mounted.cli("preload", mounted / "old", "--pin", "--job", "41")
    mounted.cli("pin", mounted / "old/0", "--job", "42")
    assert mounted.json("unpin", "--job", "41", cwd=mounted.path) == {"unpinned": 1}
    assert_tree(mounted / "new", new)
    # A remount lets the writes land, and empties the kernel's own cache.
    mounted.remount()
    assert fetched_by_epoch(source, mounted / "new", new) <= 2 * MIB
    assert [pin["job"] for pin in pins(mounted)] == ["42"]


def test_a_lease_ends_unaided_and_pinning_again_replaces_it(source, mount):
    source.populate({"brief": MIB, "lasting": MIB})
    mounted = mount(source)
    mounted.cli("preload", mounted / "brief", mounted / "lasting", "--pin", "--lease", "2h")
    mounted.cli("pin", mounted / "brief", "--lease", "1s")
    mounted.wait_for_stats(pinned_bytes=MIB)
    (pin,) = pins(mounted)
    assert (pin["path"], pin["lease_end"] - pin["created"]) == (str(mounted / "lasting"), 7200)


def test_a_reclassification_that_was_cut_short_is_finished_at_start(source, mount):
    source.write("file", MIB)
    mounted = mount(source)
    mounted.cli("preload", mounted / "file", "--pin")
    mounted.unmount()
    # As after a kill between the change of the pins and that of the data.
    for path in mounted.cache.glob("policy.db*"):
        path.unlink()
    marker = mounted.cache / "policy.db.pending"
    marker.touch()
    mounted.start()
    wait_until(lambda: not marker.exists(), "the reclassification to end")
    mounted.wait_for_stats(cached_bytes=MIB, pinned_bytes=0)


def test_evict_drops_only_its_tree(source, mount, passthrough):
    gone, kept = dataset(source, "gone", 2), dataset(source, "gone-not", 1)
    mounted = mount(source)
    mounted.warm()
    assert_tree(mounted / "gone", gone)
    assert mounted.json("evict", mounted / "gone")["evicted_bytes"] == 2 * MIB
    assert mounted.json("status", mounted / "gone")["cached_bytes"] == 0
    assert fetched_by_epoch(source, mounted / "gone-not", kept) == 0
    assert_tree(mounted / "gone", gone)
    assert_refused(mounted.cli("evict", mounted / "typo", expect=1), "typo", "no such")


def test_only_its_owner_or_root_undoes_a_pin(source, mount):
    source.populate({"set/a": KIB, "set/b": KIB})
    mounted = mount(source)
    mounted.cli("preload", mounted / "set", "--pin", "--job", "7", user=ALICE)
    for arguments in (["unpin"], ["unpin", "--job", "7"], ["evict"]):
        assert_refused(mounted.cli(*arguments, mounted / "set", user=BOB, expect=1), "another user")
    assert_refused(mounted.cli("unpin", mounted / "set/a", user=ALICE, expect=1), "folder above")
    assert mounted.is_cached("set")
    assert mounted.json("evict", mounted / "set/a", user=ALICE)["evicted_bytes"] == KIB
    assert mounted.json("evict", mounted / "set")["evicted_bytes"] == KIB
    assert mounted.json("unpin", mounted / "set") == {"unpinned": 1}


def test_users_pin_evict_and_see_only_what_they_may(source, mount):
    source.write("set/public", KIB)
    source.write("set/private/secret", KIB).parent.chmod(0o700)
    mounted = mount(source)
    mounted.warm()
    assert "cannot read all" in mounted.cli("pin", mounted / "set", user=BOB, expect=1).stderr
    assert mounted.json("evict", mounted / "set", user=BOB)["evicted_bytes"] == KIB
    assert mounted.is_cached("set/private")
    mounted.cli("pin", mounted / "set/private/secret", mounted / "set/public")
    assert [pin["path"] for pin in pins(mounted, user=BOB)] == [str(mounted / "set/public")]
    assert mounted.json("unpin", mounted / "set/private/secret", user=BOB) == {"unpinned": 0}
    assert len(pins(mounted)) == 2


def test_a_user_has_at_most_256_pins(source, mount, workspace):
    names = source.populate({str(number): 0 for number in range(257)})
    # Each pin is synced, which takes no time in memory.
    memory = workspace.folder("memory")
    mount_table.attach("-t", "tmpfs", "tmpfs", memory)
    mounted = mount(source, cache=memory / "cache")
    done = mounted.cli("pin", *(mounted / name for name in names), user=ALICE, expect=1)
    assert_refused(done, "256 pins")
    assert mounted.json("unpin", mounted.path, user=ALICE) == {"unpinned": 256}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["pin", ".", "--lease", "soon"], "soon"),
        (["pin", ".", "--lease", "0"], "--lease"),
        (["pin", ".", "--job", "j" * 129], "128"),
        (["preload", ".", "--job", "1"], "--pin"),
        (["unpin"], "--job"),
    ],
)
def test_wrong_usage_is_named(arguments, named):
    assert_refused(emberfs(*arguments, expect=2), named)
