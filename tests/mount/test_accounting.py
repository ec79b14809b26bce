"""`stats --by`: whom the reads count for, and who may see that."""

import os
import subprocess

from harness import ALICE, BOB, KIB, MIB, assert_refused, emberfs, read_direct, wait_until
from harness.product import identity

SIZE = 8 * KIB
COUNTERS = "open_hits open_partials open_misses hit_bytes miss_bytes".split()
COUNTERS += ["passthrough_opens", "passthrough_bytes"]


def rows(mounted, by, user=None):
    report = mounted.json("stats", mounted.path, "--by", by, user=user)
    assert report["by"] == by
    return {row["name"]: row for row in report["rows"]}


def opens(mounted, by, user=None):
    counts = {
        name: row["open_hits"] + row["open_partials"] + row["open_misses"]
        for name, row in rows(mounted, by, user).items()
    }
    return {name: count for name, count in counts.items() if count}


def read_as_job(mounted, job, name, user):
    """On a very slow machine an open goes on without its job, so this reads until one counts."""
    before = opens(mounted, "job").get(job, 0)

    def counted():
        command = ["/bin/cat", mounted / name]
        subprocess.check_output(command, env={"SLURM_JOB_ID": job}, **identity(user))
        return opens(mounted, "job").get(job, 0) > before

    wait_until(counted, f"a read to count for job {job}")


def test_the_rows_of_each_kind_add_up_to_the_mount(source, mount, passthrough):
    source.populate({"a/file": SIZE, "b/deep/file": 2 * SIZE, "loose": SIZE})
    mounted = mount(source)
    for name in ("a/file", "b/deep/file", "loose"):
        read_direct(mounted / name)
    mounted.wait_for_stats(cached_files=3)
    for _ in range(3):
        read_direct(mounted / "a/file")

    datasets = rows(mounted, "dataset")
    assert list(datasets) == ["/a", "/b", "/"]
    assert [row["miss_bytes"] for row in datasets.values()] == [SIZE, 2 * SIZE, SIZE]
    assert [row["hit_ratio"] for row in datasets.values()] == [0.75, 0, 0]
    stats = mounted.stats()
    for by in ("dataset", "uid", "job"):
        found = rows(mounted, by).values()
        for key in COUNTERS:
            assert sum(row[key] for row in found) == stats[key], (by, key)


def test_a_dataset_is_the_deepest_folder_that_a_rule_pin_or_preload_names(source, mount):
    folders = ["ruled", "ruled/pinned", "preloaded", "ruled-not"]
    source.populate({f"top/{folder}/in/file": SIZE for folder in folders})
    mounted = mount(source)
    mounted.cli("policy", "add", "path={/top/ruled/**}", "cache", cwd=mounted.path)
    mounted.cli("pin", mounted / "top/ruled/pinned")
    mounted.cli("preload", mounted / "top/preloaded", "--pin", "--job", "warm-up")
    mounted.cli("unpin", mounted / "top/preloaded")
    for folder in folders:
        read_direct(mounted / f"top/{folder}/in/file")
    names = ["/top/ruled", "/top/ruled/pinned", "/top/preloaded", "/top"]
    assert opens(mounted, "dataset") == dict.fromkeys(names, 1)
    assert rows(mounted, "job")["warm-up"]["preloaded_bytes"] == SIZE


def test_a_user_sees_only_their_own_reads_and_root_sees_all(source, mount):
    source.populate({"shared/file": SIZE, "secret/file": SIZE})
    mounted = mount(source)
    read_as_job(mounted, "11", "secret/file", ALICE)
    read_as_job(mounted, "11", "shared/file", ALICE)
    alone = opens(mounted, "dataset")
    for by in ("dataset", "uid", "job"):
        assert rows(mounted, by, BOB) == {}

    read_as_job(mounted, "22", "shared/file", BOB)
    own = opens(mounted, "dataset", BOB)
    assert list(own) == ["/shared"]
    assert list(rows(mounted, "uid", BOB)) == [str(BOB.uid)]
    assert "11" not in rows(mounted, "job", BOB)
    assert "22" in rows(mounted, "job", BOB)
    assert opens(mounted, "dataset") == {**alone, "/shared": alone["/shared"] + own["/shared"]}
    assert set(rows(mounted, "uid")) == {str(ALICE.uid), str(BOB.uid)}
    assert {"11", "22"} <= set(rows(mounted, "job"))


def test_counts_and_an_open_file_keep_their_rows_across_a_worker_kill(source, mount):
    source.write("set/file", MIB)
    mounted = mount(source)
    with open(mounted / "set/file", "rb") as file:
        mounted.kill_worker()
        assert len(file.read()) == MIB
    datasets = rows(mounted, "dataset")
    assert list(datasets) == ["/set"]
    assert datasets["/set"]["open_misses"] == 1
    assert datasets["/set"]["hit_bytes"] + datasets["/set"]["miss_bytes"] >= MIB


def test_the_table_is_aligned_and_escapes_names(source, mount):
    names = ["plain", "red\x1b[31m\n" + os.fsdecode(b"\xff")]
    source.populate({f"{names[0]}/file": MIB, f"{names[1]}/file": 1})
    mounted = mount(source)
    for name in names:
        read_direct(mounted / name / "file")
    heading, *lines = mounted.cli("stats", mounted.path, "--by", "Dataset").stdout.splitlines()
    column = heading.index("DATASET")
    assert [line[column:] for line in lines] == ["/plain", r"/red\x1b[31m\x0a\xff"]


def test_an_unknown_breakdown_is_refused():
    assert_refused(emberfs("stats", "--by", "user", expect=2), "dataset, uid or job")
