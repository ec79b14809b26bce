"""--emberfs-preload on a real Slurm with two nodes, each with its own source, mount and cache."""

import contextlib
import os
import re
import shutil
import time

import pytest

from harness import KIB, ROOT, Workspace, is_sanitized, isolation
from harness.slurm import MEMBER, TEAM, Cluster

NODES = ("node1", "node2")
FILES = 3
FILE_BYTES = 256 * KIB
SUMMARY = (
    r"emberfs: job (\d+) on (\w+): opens: (\d+) hit, (\d+) partial, (\d+) missed; "
    r"read: .+ from the cache, (.+) from the source\n"
)

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("slurm")]


@pytest.fixture(scope="module")
def running_cluster():
    if not (isolation.build_folder() / "deploy/slurm/spank_emberfs.so").exists():
        pytest.skip("the plugin was not built: install libslurm-dev and set the build up again")
    if not shutil.which("sbatch"):
        pytest.skip("Slurm is not installed")
    if is_sanitized():
        pytest.skip("Slurm cannot load a plugin that needs a sanitizer's runtime")
    with Workspace() as workspace:
        backing = workspace.folder("backing")
        sources = {node: workspace.counting_source(backing) for node in NODES}
        mounts = {node: workspace.mount(source) for node, source in sources.items()}
        # Every job has a mount without a daemon in sight, which must disturb none of them.
        dead = workspace.mount(workspace.plain_source())
        dead.kill_daemon()
        with Cluster(workspace, mounts) as cluster:
            cluster.workspace, cluster.sources, cluster.dead = workspace, sources, dead
            yield cluster


@pytest.fixture
def cluster(running_cluster):
    """Every test also proves that no node drains, and that no pin or note is left."""
    cluster = running_cluster
    cluster.home = cluster.workspace.folder("home", MEMBER)
    for source in cluster.sources.values():
        source.control.reset_counts()
    yield cluster
    cluster.run("scancel", f"--user={MEMBER.uid}", user=ROOT)
    cluster.wait_until_idle()
    assert pins(cluster) == [[], []], cluster.logs()
    assert cluster.notes() == []


def dataset(cluster, name, group=TEAM):
    """A folder that only root and the group may read, by the path that jobs use."""
    source = cluster.sources["node1"]
    for number in range(FILES):
        source.write(f"{name}/{number}", FILE_BYTES)
    os.chown(source.backing / name, 0, group)
    os.chmod(source.backing / name, 0o750)
    return cluster.data / name


def pins(cluster):
    return [mount.json("pins", mount.path)["pins"] for mount in cluster.mounts.values()]


def fetched(cluster):
    return [source.control.read_bytes for source in cluster.sources.values()]


@contextlib.contextmanager
def sources_hanging(cluster):
    first, second = (source.control for source in cluster.sources.values())
    with first.hanging("read"), second.hanging("read"):
        yield


def submit(cluster, values, then="true"):
    """Returns the id of a job on both nodes, which runs `then` after finish()."""
    script = cluster.home / "job"
    script.write_text(
        f"#!/bin/sh -e\nsrun true\ntouch started\nuntil [ -e go ]; do sleep 0.1; done\n{then}\n"
        "echo the job ran\n"
    )
    options = [f"--emberfs-preload={value}" for value in values]
    command = ["sbatch", "--parsable", "--nodes=2", "--output=output", *options, script]
    return cluster.run(*command, cwd=cluster.home).split()[-1]


def start(cluster, *arguments):
    job = submit(cluster, *arguments)
    cluster.wait((cluster.home / "started").exists, "the job to start")
    return job


def finish(cluster):
    (cluster.home / "go").touch()
    cluster.wait_until_idle()
    output = (cluster.home / "output").read_text(errors="replace")
    assert "the job ran\n" in output
    return output


def assert_once_a_node(output, pattern):
    said = re.findall(rf"emberfs: job \d+ on (\w+): {pattern}", output)
    assert sorted(said) == list(NODES), output


def assert_summarized(cluster, output, job, script_node=None):
    """Compares with the daemons' rows, since on a busy machine an open may go to no job."""
    expected = []
    for node, mount in cluster.mounts.items():
        rows = mount.json("stats", mount.path, "--by", "job")["rows"]
        row = next((row for row in rows if row["name"] == job), {})
        opens = [row.get(key, 0) for key in ("open_hits", "open_partials", "open_misses")]
        if any(opens) or node == script_node:
            expected.append((job, node, *map(str, opens)))
    assert sorted(line[:5] for line in re.findall(SUMMARY, output)) == expected, output


def test_a_batch_job_finds_its_data_warm_and_pinned_on_both_nodes(cluster):
    paths = [dataset(cluster, name) for name in ("train", "test", "with, a comma")]
    (cluster.home / "link").symlink_to(paths[1])
    values = [f"{paths[0]},link", str(paths[2]).replace(",", r"\,")]
    job = start(cluster, values, f"srun cat {paths[0]}/0 {paths[0]}/1 {paths[1]}/2 | wc -c")

    warm = fetched(cluster)
    assert min(warm) >= len(paths) * FILES * FILE_BYTES, cluster.logs()
    for held in pins(cluster):
        assert sorted(os.path.basename(pin["path"]) for pin in held) == sorted(
            path.name for path in paths
        )
        assert {(pin["job"], pin["uid"]) for pin in held} == {(job, MEMBER.uid)}
        assert all(time.time() < pin["lease_end"] < time.time() + 7300 for pin in held)

    output = finish(cluster)
    assert f"{2 * FILES * FILE_BYTES}\n" in output
    assert fetched(cluster) == warm
    assert_summarized(cluster, output, job, script_node="node1")
    assert all(line[3:] == ("0", "0", "0 B") for line in re.findall(SUMMARY, output))
    assert "failed" not in output


def test_cancelling_a_job_releases_its_pins(cluster):
    job = start(cluster, [dataset(cluster, "cancelled")])
    assert [len(held) for held in pins(cluster)] == [1, 1]
    cluster.run("scancel", job)
    cluster.wait_until_idle()
    assert pins(cluster) == [[], []]


def test_cancelling_a_job_during_its_preload_releases_its_pins(cluster):
    with sources_hanging(cluster):
        job = submit(cluster, [dataset(cluster, "interrupted")])
        cluster.wait(lambda: all(pins(cluster)), "a pin on each node")
        cluster.run("scancel", job)
    cluster.wait_until_idle()
    assert pins(cluster) == [[], []]


def test_the_summary_counts_misses_over_all_steps(cluster):
    cold = dataset(cluster, "cold")
    steps = f"cat {cold}/0 >copy; srun --nodes=1 --ntasks=1 --relative=0 cksum {cold}/1"
    job = start(cluster, [dataset(cluster, "warm")], steps)
    assert_summarized(cluster, finish(cluster), job, script_node="node1")


@pytest.mark.parametrize("command", ["srun", "salloc"])
def test_interactive_commands_take_the_option(cluster, command):
    path = dataset(cluster, command)
    step = ["srun"] if command == "salloc" else []
    read = ["sh", "-c", f"echo id=$SLURM_JOB_ID; cksum {path}/0"]
    output = cluster.run(command, "--nodes=2", f"--emberfs-preload={path}", *step, *read)
    assert min(fetched(cluster)) >= FILES * FILE_BYTES
    assert_summarized(cluster, output, re.search(r"id=(\d+)", output)[1])


def test_a_job_without_the_option_is_left_alone(cluster):
    assert "emberfs" not in cluster.run("srun", "--nodes=2", "true")


def test_bad_paths_and_a_dead_daemon_are_reported_and_spoil_nothing_else(cluster):
    bad = [cluster.dead / "data", cluster.data / "missing", "/etc", dataset(cluster, "secret", 0)]
    start(cluster, [*bad, dataset(cluster, "good")])
    for held in pins(cluster):
        assert [os.path.basename(pin["path"]) for pin in held] == ["good"]
    assert all(mount.is_cached("good") for mount in cluster.mounts.values())
    assert not any(mount.is_cached("secret") for mount in cluster.mounts.values())
    output = finish(cluster)
    for path in bad:
        assert_once_a_node(output, f"preload failed for {re.escape(str(path))}: .+")


def test_the_value_is_only_ever_data(cluster):
    mark = cluster.home / "mark"
    odd = dataset(cluster, "$(touch x); `y` '\"%s%n* \nz")
    values = [f"$(touch {mark})", f"; touch {mark}", "--help", "a\nforged\x1b[2J", "", ",,"]
    start(cluster, [*values, os.fsdecode(b"\xff"), "x" * 9000, "y" * 20000, odd])
    assert all(mount.is_cached(odd.name) for mount in cluster.mounts.values())
    output = finish(cluster)
    assert not mark.exists()
    assert not re.search(r"(\n|on node.: )forged", output)
    assert "\x1b" not in output
    assert_once_a_node(output, "preload failed for .*/--help: ")


def test_a_job_starts_at_the_time_limit_when_the_source_hangs(cluster):
    path = dataset(cluster, "stuck")
    cluster.configure_plugin(preload_timeout="1s")
    try:
        with sources_hanging(cluster):
            start(cluster, [path])
    finally:
        cluster.configure_plugin()
    assert_once_a_node(finish(cluster), "preload failed: not done within preload_timeout=1s")
