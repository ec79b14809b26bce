"""Cache files, databases and whole cache folders that are damaged or removed, mounted or not."""

import contextlib
import itertools
import json
import shutil
import sqlite3

import pytest

from harness import (
    ALICE,
    KIB,
    MIB,
    assert_refused,
    assert_tree,
    damage,
    emberfs,
    read_range,
    wait_until,
)

SIZES = {"set/large": 2 * MIB + 5, "set/small": 9 * KIB}
RULE = ("path={/set/**}", "cache", "--priority", "7")
HARMS = [damage.flip, damage.truncate, damage.remove, damage.replace]

mounted_or_not = pytest.mark.parametrize("is_mounted", [True, False], ids=["mounted", "unmounted"])


@pytest.fixture
def expected(source):
    return source.populate(SIZES)


@pytest.fixture
def warm(source, mount, expected):
    """warm(*options) gives a mount with all files cached, the large one first."""

    def make(*options):
        mounted = mount(source, *options)
        for name in expected:
            mounted.warm(name)
        return mounted

    return make


@contextlib.contextmanager
def meanwhile(mounted, is_mounted):
    if not is_mounted:
        mounted.unmount()
    yield
    if not is_mounted:
        mounted.start()


def assert_recovers(source, mounted, expected):
    """The bytes are right, all is cached again for good, and no other file is left."""
    assert_tree(mounted.path, expected)
    mounted.warm()
    assert_tree(mounted.path, expected)
    wait_until(lambda: len(damage.data_files(mounted.cache)) == len(expected), "orphans to go")
    mounted.remount()
    source.control.reset_counts()
    assert_tree(mounted.path, expected)
    assert mounted.json("verify", mounted.path)["cached_bytes"] == sum(SIZES.values())
    assert source.control.read_bytes == 0


def change_database(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def add_rule(mounted, *rule):
    mounted.cli("policy", "add", *rule, cwd=mounted.path)


def rules(mounted):
    return mounted.cli("policy", "list", cwd=mounted.path).stdout


@mounted_or_not
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_cache_file_is_fetched_again(
    source, warm, expected, passthrough, harm, is_mounted
):
    mounted = warm()
    with meanwhile(mounted, is_mounted):
        harm(damage.data_files(mounted.cache)[0])
    assert_tree(mounted.path, expected)
    # The daemon may have read the sound file that it still had open.
    if is_mounted and not passthrough and harm in (damage.remove, damage.replace):
        mounted.cli("verify", mounted.path, expect=None)
    mounted.wait_for_stats(damaged_files=1)
    assert_recovers(source, mounted, expected)
    assert mounted.log().count("fetched again") == 1


def test_without_passthrough_even_rot_never_reaches_a_reader(source, warm, expected):
    mounted = warm("--no-passthrough")
    damage.rot(damage.data_files(mounted.cache)[0])
    assert_tree(mounted.path, expected)
    assert mounted.stats()["damaged_files"] == 1


def test_verify_finds_rot_in_a_file_that_is_open(source, warm, expected, passthrough):
    mounted = warm()
    assert mounted.json("verify", cwd=mounted.path)["cached_bytes"] == sum(SIZES.values())
    with open(mounted / "set/large", "rb"):
        assert mounted.stats()["passthrough_opens"] == passthrough
        damage.rot(damage.data_files(mounted.cache)[0])
        done = mounted.cli("verify", mounted / "set", "--json", expect=1)
        assert_refused(done, mounted / "set/large", "damaged")
        found = json.loads(done.stdout)
        assert (found["files"], found["damaged_files"]) == (2, 1)
        assert found["cached_bytes"] == SIZES["set/small"]
        assert_tree(mounted.path, expected)
    assert_recovers(source, mounted, expected)


@pytest.mark.racing
def test_the_scrub_finds_rot_in_a_file_that_is_open(source, warm, expected, passthrough):
    mounted = warm("--scrub", "1s")
    with open(mounted / "set/large", "rb"):
        damage.rot(damage.data_files(mounted.cache)[0])
        mounted.wait_for_stats(damaged_files=1)
        wait_until(lambda: mounted.stats()["scrubbed_bytes"] > 0, "scrubbed bytes")
        assert_tree(mounted.path, expected)
    assert_recovers(source, mounted, expected)


def test_a_user_verifies_only_what_they_may_read(source, warm):
    (source.backing / "set/large").chmod(0o600)
    mounted = warm()
    damage.rot(damage.data_files(mounted.cache)[0])
    found = mounted.json("verify", mounted.path, user=ALICE)
    assert (found["files"], found["bytes"]) == (1, SIZES["set/small"])
    assert_refused(mounted.cli("verify", mounted / "set/large", user=ALICE, expect=1), "denied")
    assert_refused(mounted.cli("verify", mounted / "typo", expect=1), "typo", "no such")
    assert mounted.stats()["damaged_files"] == 0


@pytest.mark.parametrize(
    ("harm", "is_mounted"),
    [(damage.truncate, False), *itertools.product([damage.remove, damage.replace], [False, True])],
)
def test_a_lost_catalog_takes_its_data_along_and_leaves_the_rules(
    source, warm, expected, passthrough, harm, is_mounted
):
    mounted = warm()
    add_rule(mounted, *RULE)
    with meanwhile(mounted, is_mounted):
        harm(mounted.cache / "catalog.db")
    mounted.wait_for_stats(damaged_catalogs=1, cached_bytes=0)
    wait_until(lambda: not damage.data_files(mounted.cache), "the data to be reclaimed")
    assert_recovers(source, mounted, expected)
    assert mounted.log().count("fetched again") == 1
    assert RULE[0] in rules(mounted)


@pytest.mark.parametrize(("table", "column"), [("copies", "sums"), ("names", "record")])
def test_a_catalog_with_a_damaged_column_name_is_rebuilt(source, warm, expected, table, column):
    mounted = warm()
    with meanwhile(mounted, False):
        change_database(mounted.cache / "catalog.db", f"ALTER TABLE {table} RENAME {column} TO x")
    mounted.wait_for_stats(damaged_catalogs=1, cached_bytes=0)
    assert_recovers(source, mounted, expected)


def test_a_wrong_bit_in_the_catalog_does_not_pass_holes_for_data(source, mount, passthrough):
    expected = source.populate({"large": 8 * MIB})
    mounted = mount(source)
    read_range(mounted / "large", 5 * MIB, KIB)
    wait_until(lambda: mounted.stats()["cached_bytes"] > 0, "a part to be cached")
    with meanwhile(mounted, False):
        change_database(mounted.cache / "catalog.db", "UPDATE copies SET present = x'ff'")
    assert_tree(mounted.path, expected)
    mounted.wait_for_stats(damaged_catalogs=1)


@pytest.mark.parametrize("harm", [damage.truncate, damage.replace])
def test_a_damaged_policy_database_is_kept_aside_and_reported(source, warm, expected, harm):
    mounted = warm()
    add_rule(mounted, *RULE)
    with meanwhile(mounted, False):
        harm(mounted.cache / "policy.db")
        damaged = (mounted.cache / "policy.db").read_bytes()
    assert mounted.stats()["policy_damaged"] == 1
    assert (mounted.cache / "policy.db.damaged1").read_bytes() == damaged
    assert RULE[0] not in rules(mounted)
    add_rule(mounted, *RULE)
    assert_recovers(source, mounted, expected)
    assert RULE[0] in rules(mounted)
    assert mounted.log().count("ALL RULES AND PINS ARE OFF") == 1


@pytest.mark.parametrize("harm", [damage.remove, damage.replace])
def test_a_policy_database_lost_while_mounted_is_written_anew(warm, harm):
    mounted = warm()
    add_rule(mounted, *RULE)
    harm(mounted.cache / "policy.db")
    mounted.cli("pin", mounted / "set/small")
    assert mounted.stats()["policy_damaged"] == 1
    mounted.kill_worker()
    assert RULE[0] in rules(mounted)
    assert len(mounted.json("pins", mounted.path)["pins"]) == 1
    assert mounted.log().count("written anew") == 1


def test_a_cache_folder_removed_while_mounted_comes_back_with_its_rules(
    source, warm, expected, passthrough
):
    mounted = warm()
    add_rule(mounted, *RULE)
    # The daemon puts files back meanwhile, so the folder itself may or may not go.
    shutil.rmtree(mounted.cache, ignore_errors=True)
    wait_until(lambda: mounted.stats()["damaged_catalogs"] > 0, "the loss to be noticed")
    mounted.wait_for_stats(cached_bytes=0)
    wait_until((mounted.cache / "emberfs-marker").exists, "a new marker")
    wait_until(lambda: mounted.stats()["disks"][0]["state"] == "ok", "the disk to be in use")
    assert_recovers(source, mounted, expected)
    assert RULE[0] in rules(mounted)


@pytest.mark.parametrize("name", ["", "emberfs-marker"], ids=["folder", "marker"])
def test_a_cache_that_lost_its_marker_begins_anew(source, warm, expected, name):
    mounted = warm()
    with meanwhile(mounted, False):
        (damage.flip if name else shutil.rmtree)(mounted.cache / name)
    assert_recovers(source, mounted, expected)


@pytest.mark.parametrize("name", ["emberfs-marker", "catalog.db", "policy.db"])
def test_a_newer_format_is_refused_by_name_and_left_alone(source, warm, name):
    mounted = warm()
    add_rule(mounted, *RULE)
    mounted.unmount()
    path = mounted.cache / name
    if path.suffix:
        change_database(path, "PRAGMA user_version = 99")
    else:
        path.write_bytes(path.read_bytes().replace(b"format ", b"format 9", 1))
    before = path.read_bytes()
    done = emberfs("mount", source.path, mounted.path, "--cache", mounted.cache, expect=1)
    assert_refused(done, path if path.suffix else mounted.cache, "newer")
    assert path.read_bytes() == before
    assert len(damage.data_files(mounted.cache)) == len(SIZES)
