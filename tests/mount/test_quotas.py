"""What a rule's action and options do to cached data."""

import os

import pytest

from harness import ALICE, BOB, MIB, as_user, assert_tree, read_tree, wait_until


def add_rule(mounted, *words):
    mounted.cli("policy", "add", *words, mounted.path)


def fill(source, folder, count):
    source.populate({f"{folder}/{number}": MIB for number in range(count)})
    return read_tree(source.backing / folder)


def cold_bytes(source, mounted, folder):
    """What reading the folder takes from the source, with no help from the kernel's cache."""
    mounted.remount()
    source.control.reset_counts()
    assert_tree(mounted / folder, read_tree(source.backing / folder))
    return source.control.read_bytes


def press(mounted, folder):
    for _ in range(4):
        read_tree(mounted / folder)
    mounted.cli("preload", mounted / folder, "--partial", expect=None)


def test_a_new_bypass_drops_what_is_cached_and_keeps_nothing(source, mount):
    fill(source, "a", 2)
    fill(source, "a.b", 1)
    mounted = mount(source)
    mounted.warm()
    add_rule(mounted, "path={/a/**}", "bypass")
    assert mounted.stats()["cached_bytes"] == MIB
    read_tree(mounted / "a")
    assert cold_bytes(source, mounted, "a") >= 2 * MIB
    assert cold_bytes(source, mounted, "a.b") == 0


@pytest.mark.parametrize("words", [["pin"], ["cache", "--priority", "5"]])
def test_protected_data_survives_pressure_after_a_restart(source, mount, words):
    fill(source, "kept", 4)
    fill(source, "other", 24)
    mounted = mount(source, "--size", "16M")
    mounted.warm("kept")
    add_rule(mounted, "path={/kept/**}", *words)
    mounted.remount()
    press(mounted, "other")
    assert mounted.stats()["pinned_bytes"] == (4 * MIB if words == ["pin"] else 0)
    assert cold_bytes(source, mounted, "kept") == 0


def test_a_rule_stays_within_its_quota(source, mount):
    fill(source, "a", 8)
    mounted = mount(source)
    add_rule(mounted, "path={/a/**}", "cache", "--quota", "3M")
    press(mounted, "a")
    mounted.remount()
    wait_until(lambda: mounted.stats()["cached_bytes"], "the catalog to load")
    assert mounted.stats()["cached_bytes"] <= 3 * MIB
    assert cold_bytes(source, mounted, "a") >= 5 * MIB


def test_one_tenant_cannot_flush_another(source, mount):
    fill(source, "alice", 3)
    fill(source, "bob", 24)
    mounted = mount(source, "--size", "16M")
    add_rule(mounted, "path={/**}", "cache", "--quota-per-user", "4M")
    as_user(ALICE, lambda: len(read_tree(mounted / "alice")))
    mounted.remount()
    as_user(BOB, lambda: [len(read_tree(mounted / "bob")) for _ in range(5)])
    assert mounted.stats()["cached_bytes"] <= 7 * MIB
    assert cold_bytes(source, mounted, "alice") == 0


def test_a_file_is_admitted_at_its_third_open(source, mount, revalidate):
    fill(source, "a", 1)
    mounted = mount(source)
    add_rule(mounted, "path={/a/**}", "cache", "--admit-after", "3")
    for _ in range(2):
        read_tree(mounted / "a")
        assert not mounted.is_cached("a")
    read_tree(mounted / "a")
    assert cold_bytes(source, mounted, "a") == 0


def test_unread_data_expires(source, mount):
    fill(source, "brief", 2)
    fill(source, "lasting", 1)
    mounted = mount(source)
    mounted.warm()
    add_rule(mounted, "path={/brief/**}", "cache", "--expire", "1s")
    mounted.wait_for_stats(cached_bytes=MIB)
    assert cold_bytes(source, mounted, "lasting") == 0


@pytest.mark.parametrize("recorded", [False, True])
def test_evict_finds_data_under_its_new_name(source, mount, recorded):
    for folder in ("ä/deep", "ä.b", "single"):
        fill(source, folder, 1)
    mounted = mount(source)
    mounted.warm()
    if recorded:
        mounted.remount()
    os.rename(mounted / "ä", mounted / "new")
    os.rename(mounted / "single/0", mounted / "new/0")
    mounted.cli("evict", mounted / "new")
    mounted.wait_for_stats(cached_bytes=MIB)
    assert cold_bytes(source, mounted, "ä.b") == 0


def test_a_folder_is_pinned_while_its_name_matches(source, mount):
    fill(source, "a", 2)
    mounted = mount(source)
    add_rule(mounted, "path={/kept/**}", "pin")
    mounted.warm()
    os.rename(mounted / "a", mounted / "kept")
    mounted.wait_for_stats(pinned_bytes=2 * MIB)
    os.rename(mounted / "kept", mounted / "a")
    mounted.wait_for_stats(pinned_bytes=0, cached_bytes=2 * MIB)
