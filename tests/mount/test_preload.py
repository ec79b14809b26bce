"""What a preload's exit code promises: room, shards, lists, symlinks and pins."""

import pytest

from harness import ALICE, KIB, MIB, assert_refused, assert_tree, read_tree

SMALL_CACHE = ("--size", "32M")


def dataset(source, name, count, size=MIB):
    source.populate({f"{name}/{number}": size for number in range(count)})
    return read_tree(source.backing / name)


def cached(mounted):
    listed = mounted.cli("status", mounted.path, "--list").stdout.splitlines()
    return {path.removeprefix(f"{mounted.path}/") for path in listed}


def add_rule(mounted, *words):
    mounted.cli("policy", "add", *words, cwd=mounted.path)


def test_a_full_cache_gives_up_other_data_and_not_the_datasets_oldest(source, mount):
    expected = dataset(source, "set", 20)
    dataset(source, "other", 20)
    mounted = mount(source, *SMALL_CACHE)
    mounted.cli("preload", *(mounted / f"set/{number}" for number in range(0, 20, 3)))
    mounted.warm("other")
    source.control.reset_counts()
    mounted.warm("set")
    assert_tree(mounted / "set", expected)
    assert source.control.read_bytes == 13 * MIB


def test_a_trusting_mount_needs_no_source_after_a_preload(source, mount):
    expected = dataset(source, "set", 10, KIB)
    mounted = mount(source, "--revalidate", "never")
    mounted.warm()
    source.control.reset_counts()
    assert_tree(mounted / "set", expected)
    assert source.control.read_bytes == mounted.stats()["miss_bytes"] == 0
    before = mounted.stats()["source_meta_ops"]
    mounted.warm()
    assert mounted.stats()["source_meta_ops"] == before


@pytest.mark.parametrize("obstacle", ["size", "pin", "priority", "quota"])
def test_what_cannot_fit_fetches_and_evicts_nothing(source, mount, obstacle):
    dataset(source, "old", 14)
    for half in "ab":
        dataset(source, f"new/{half}", 18 if obstacle == "size" else 10)
    mounted = mount(source, *SMALL_CACHE)
    if obstacle == "priority":
        add_rule(mounted, "path={/old/**}", "cache", "--priority", "5")
    if obstacle == "quota":
        add_rule(mounted, "path={/new/**}", "cache", "--quota", "15M")
    mounted.cli("preload", mounted / "old", *(["--pin"] if obstacle == "pin" else []))
    done = mounted.cli("preload", mounted / "new/a", mounted / "new/b", expect=3)
    assert_refused(done, "needs 36.0 MiB" if obstacle == "size" else "needs 20.0 MiB", " has ")
    assert source.control.read_bytes == 14 * MIB
    assert mounted.is_cached("old")


def test_partial_copies_what_fits_and_a_repeat_keeps_it(source, mount):
    dataset(source, "set", 40)
    mounted = mount(source, *SMALL_CACHE)
    assert_refused(mounted.cli("preload", mounted.path, "--partial", expect=3), "needs 40.0 MiB")
    first = cached(mounted)
    assert 20 <= len(first) < 32
    assert source.control.read_bytes == len(first) * MIB
    mounted.cli("preload", mounted.path, "--partial", expect=3)
    assert len(first - cached(mounted)) <= 2  # The catalog has grown.


def test_a_running_preload_keeps_its_room_and_its_files_from_readers(source, mount):
    dataset(source, "set", 16)
    dataset(source, "flood", 24)
    mounted = mount(source, *SMALL_CACHE)
    mounted.warm("set")
    source.write("set/slow", 3 * MIB)
    mounted.cli("preload", mounted / "set", "--rate", "1", "--detach")
    mounted.wait_for_stats(cached_bytes=17 * MIB)
    assert_refused(mounted.cli("preload", mounted / "flood", expect=3), "other preloads")
    add_rule(mounted, "path={/flood/**}", "cache", "--priority", "5")
    for _ in range(2):
        read_tree(mounted / "flood")
    assert mounted.json("status", mounted / "set")["cached_bytes"] == 17 * MIB


def test_shards_are_disjoint_cover_all_and_are_the_same_on_another_mount(source, mount):
    names = {f"set/{name}" for name in dataset(source, "set", 30, KIB)}
    mounted, other = mount(source), mount(source)
    shards = []
    for index in range(3):
        mounted.cli("preload", mounted / "set", "--shard", f"{index}/3")
        shards.append(cached(mounted))
        mounted.cli("evict", mounted.path)
    assert all(shards)
    assert sorted(name for shard in shards for name in shard) == sorted(names)
    other.cli("preload", other.path, "--shard", "1/3")
    assert cached(other) == shards[1]


@pytest.mark.parametrize("part", [["--shard", "0/2"], ["--from-file", "-"]])
def test_a_pin_of_a_part_protects_just_that_part(source, mount, part):
    dataset(source, "set", 16, 4 * KIB)
    mounted = mount(source)
    size = mounted.json("preload", mounted / "set", "--pin", *part, input="1\n2\n")["bytes"]
    assert 0 < size < 64 * KIB
    mounted.remount()
    mounted.warm()
    assert mounted.json("status", mounted.path)["pinned_bytes"] == size
    mounted.wait_for_stats(pinned_bytes=size)
    mounted.cli("unpin", mounted / "set")
    mounted.wait_for_stats(pinned_bytes=0)


def test_symlinks_in_the_mount_are_followed_and_pinned_and_loops_end(source, mount):
    source.populate({"blobs/a": 4 * KIB, "blobs/unused": KIB, "more/b": 8 * KIB})
    snapshot = source.backing / "snapshot"
    snapshot.mkdir()
    links = {"a": "../blobs/a", "again": "a", "more": "../more", "here": ".", "loop": "loop"}
    for name, text in {**links, "out": "/etc", "dangling": "nothing"}.items():
        (snapshot / name).symlink_to(text)
    source.settle()
    mounted = mount(source)
    assert mounted.json("preload", mounted / "snapshot", "--pin")["files"] == 2
    assert cached(mounted) == {"blobs/a", "more/b"}
    mounted.wait_for_stats(pinned_bytes=12 * KIB)
    mounted.cli("unpin", mounted / "snapshot")
    mounted.wait_for_stats(pinned_bytes=0)


def test_lists_are_read_as_people_make_them(source, mount, workspace):
    source.populate(dict.fromkeys(["set/a b", "set/é", "set/c", "set/unlisted"], KIB))
    mounted = mount(source)
    names = ["./a b", str(mounted / "set/é"), "", str(source.path / "set/c"), "  ", "a b"]
    path = workspace.path / "list"
    for separator, encoding in [
        ("\n", "utf-8"),
        ("\r\n", "utf-8-sig"),
        ("\0", "utf-8"),
        ("\r\n", "utf-16"),
    ]:
        path.write_bytes(separator.join(names).encode(encoding))
        assert mounted.json("preload", mounted / "set", "--from-file", path)["files"] == 3
        assert cached(mounted) == {"set/a b", "set/é", "set/c"}
        mounted.cli("evict", mounted.path)


def test_a_list_far_larger_than_a_request_from_status_warms_the_same_files(source, mount):
    folder = "/".join(["long" * 50] * 10)
    dataset(source, folder, 100, 1)
    mounted = mount(source)
    mounted.cli("preload", mounted.path, "--shard", "0/2")
    before, listed = cached(mounted), mounted.cli("status", mounted.path, "--list").stdout
    mounted.cli("evict", mounted.path)
    mounted.cli("preload", "--from-file", "-", input=listed * 5)
    assert len(listed) > 64 * KIB
    assert cached(mounted) == before


def test_bad_lists_and_options_are_named(source, mount):
    source.write("file", KIB)
    source.write("secret", KIB, mode=0o600)
    mounted = mount(source)
    for options, listed, code, words in [
        ([], "file\r\n/elsewhere\r\n", 1, "line 2"),
        ([], "\n", 1, "names no file"),
        ([], "file\nmissing\n", 1, "missing: no such file"),
        ([], "file\nsecret\n", 1, "secret: permission denied"),
        (["--shard", "2/2"], "file", 2, "--shard"),
        (["--rate", "0"], "file", 2, "--rate"),
    ]:
        command = ["preload", mounted.path, "--from-file", "-", *options]
        assert_refused(mounted.cli(*command, input=listed, user=ALICE, expect=code), words)


def test_two_preloads_of_one_dataset_share_their_room(source, mount):
    dataset(source, "set", 20)
    mounted = mount(source, *SMALL_CACHE)
    mounted.cli("preload", mounted.path, "--rate", "1", "--detach")
    mounted.wait_for_stats(cached_bytes=MIB)
    mounted.warm()
    assert source.control.read_bytes == 20 * MIB


def test_a_cold_file_takes_five_calls_besides_its_read(source, mount):
    """A stat, its xattrs, an access check, the open, and a stat after the read."""
    dataset(source, "set", 100, KIB)
    mounted = mount(source)
    mounted.warm()
    assert mounted.stats()["source_meta_ops"] < 6 * 100
