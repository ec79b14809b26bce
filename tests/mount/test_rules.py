"""Rules on a live mount, measured at the source."""

import os
import subprocess

import pytest

from harness import (
    ALICE,
    BOB,
    KIB,
    MIB,
    Source,
    as_user,
    assert_contents,
    assert_refused,
    mount_table,
    read_direct,
    wait_until,
)

NAME = "set/file.h5"


def add_rule(mounted, *words):
    mounted.cli("policy", "add", *words, cwd=mounted.path)


def remove_rule(mounted, number):
    mounted.cli("policy", "remove", number, cwd=mounted.path)


def fetched_by_read(source, path, user=ALICE):
    """Reads past the kernel's own cache."""
    before = source.control.read_bytes
    as_user(user, lambda: len(read_direct(path)))
    return source.control.read_bytes - before


@pytest.mark.parametrize(
    ("matching", "other"),
    [
        (f"uid={{{ALICE.uid}}}", f"uid={{{BOB.uid}}}"),
        (f"gid={{{ALICE.gid}}}", "gid={54321}"),
        ("projid={0}", "projid={500}"),
        ("size>{63K}", "size>{64K}"),
        ("mtime<{1d}", "mtime>{1d}"),
        ("fname={*.h5}", "fname={*.tar}"),
        ("path={/set/**}", "path={/se/**}"),
    ],
)
def test_each_key_decides_the_next_open(source, mount, matching, other):
    source.write(NAME, 64 * KIB)
    mounted = mount(source)
    add_rule(mounted, other, "bypass")
    add_rule(mounted, matching, "bypass")
    assert [fetched_by_read(source, mounted / NAME) for _ in range(2)] == [64 * KIB] * 2
    remove_rule(mounted, 2)
    assert fetched_by_read(source, mounted / NAME) == 64 * KIB
    mounted.wait_until_cached(NAME)
    assert fetched_by_read(source, mounted / NAME) == 0


def test_a_bypass_drops_what_is_cached_outlives_a_remount_and_yields_to_a_pin(source, mount):
    source.populate({NAME: MIB, "other": KIB})
    mounted = mount(source)
    mounted.warm()
    add_rule(mounted, "fname={*.h5}", "bypass")
    mounted.wait_for_stats(cached_bytes=KIB)
    mounted.remount()
    assert_refused(mounted.cli("preload", mounted.path, expect=1), NAME, "bypasses")
    mounted.cli("preload", mounted / NAME, "--pin")
    assert fetched_by_read(source, mounted / NAME) == 0


def test_a_pin_rule_protects_cached_data_until_it_is_removed(source, mount):
    source.populate({NAME: MIB, "other": MIB})
    mounted = mount(source)
    mounted.warm()
    add_rule(mounted, "gid={54321}", "bypass")
    add_rule(mounted, "path={/set/**}", "pin")
    mounted.wait_for_stats(pinned_bytes=MIB)
    assert_refused(mounted.cli("evict", mounted / "set", user=ALICE, expect=1), "pinned")
    remove_rule(mounted, 2)
    mounted.wait_for_stats(pinned_bytes=0, cached_bytes=2 * MIB)


def test_the_first_matching_rule_decides(source, mount):
    source.write(NAME, KIB)
    mounted = mount(source)
    add_rule(mounted, "path={/**}", "bypass")
    add_rule(mounted, "fname={*.h5}", "cache", "--first", "--admit-after", "5")
    mounted.warm()
    assert fetched_by_read(source, mounted / NAME) == 0


def test_a_trusted_subtree_is_read_with_no_call_and_the_rest_stays_fresh(source, mount):
    source.populate({"data/set/file": KIB, "data/loose": KIB})
    mounted = mount(source)
    add_rule(mounted, "path={/data/set/**}", "cache", "--revalidate", "never")
    mounted.warm()
    mounted.remount()
    source.control.reset_counts()
    assert_contents((mounted / "data/set/file").read_bytes(), "data/set/file", KIB)
    assert source.control.dataset_calls == 0, source.control.counts()
    assert sorted(os.listdir(mounted / "data")) == ["loose", "set"]
    source.write("data/loose", KIB, version=2)
    source.write("data/new", KIB)
    assert_contents((mounted / "data/loose").read_bytes(), "data/loose", KIB, 2)
    assert (mounted / "data/new").exists()
    wait_until(lambda: "new" in os.listdir(mounted / "data"), "the new name to be listed")


def test_a_stricter_rule_empties_the_kernels_caches(source, mount):
    source.write(NAME, KIB)
    mounted = mount(source, "--revalidate", "never")
    assert mounted.warm(NAME).stat().st_size == KIB
    assert not (mounted / "set/new").exists()
    source.write(NAME, 2 * KIB, version=2)
    source.write("set/new", KIB)
    assert (mounted / NAME).stat().st_size == KIB
    add_rule(mounted, "path={/set/**}", "cache", "--revalidate", "always")
    assert (mounted / NAME).stat().st_size == 2 * KIB
    assert (mounted / "set/new").exists()


@pytest.mark.skipif(
    not mount_table.can_make("xfs"), reason="this needs XFS in the kernel, and mkfs.xfs"
)
def test_projid_is_the_sources_own(workspace, mount):
    source = Source(workspace.disk(320 * MIB, "xfs") / "set")
    source.populate({"ours": KIB, "theirs": KIB})
    subprocess.run(["chattr", "-p", "500", source.path / "theirs"], check=True)
    source.settle()
    mounted = mount(source)
    add_rule(mounted, "projid={500}", "bypass")
    for name in ("theirs", "ours"):
        (mounted / name).read_bytes()
    mounted.wait_until_cached("ours")
    assert not mounted.is_cached("theirs")
