"""Prepares the programs and a folder, then runs the rows in namespaces of their own."""

import argparse
import importlib.util
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import chart, datasets, memory, report, scale, training
from .machine import MIB, Bench, BenchError, describe, run
from .results import Results, load
from .rounds import PAGE_CACHES, measure_cold, measure_warm
from .rows import ROWS, WARM_SUBJECTS
from .work import fio

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("EMBERFS_TOOLS", ROOT / "build-tools")).resolve()
PROGRAMS = "tools/emberfs daemon/emberfsd tests/bench/read-files tests/fixture/fixture-source"
ROW_NAMES = [*(row.name for row in ROWS), "memory", "training"]
MOST_TRAINING_ROUNDS = 3
ISOLATE = "unshare --net --mount --pid --fork --mount-proc --kill-child".split()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures emberfs in paired, interleaved rounds. Use an idle machine: "
        "this drops the whole machine's page cache.",
        epilog="Example: sudo tests/bench/run sequential random --subject emberfs --folder /nvme",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROW_NAMES)} (default: all), or scale")
    add("--subject", action="append", choices=WARM_SUBJECTS, help="repeatable (default: all)")
    add("--page-cache", action="append", choices=PAGE_CACHES, help="of warm rows (default: both)")
    add("--no-drop", action="store_true", help="never drop the page cache, and measure only warm")
    add("--rounds", type=int, default=5, help="(default: %(default)s)")
    add("--seconds", type=float, default=0.3, help="of the shortest runs (default: %(default)s)")
    add("--size-mib", type=int, default=1024, help="scales every dataset (default: %(default)s)")
    add("--folder", type=Path, default="/var/tmp", help="on the disk to use (default: %(default)s)")
    add("--build", type=Path, help="made with -Dtests=true (default: install packages and build)")
    add("--json", action="store_true", help="print one object instead of tables")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--save", type=Path, metavar="FILE", help="also write the JSON there")
    add("--chart", type=Path, metavar="FILE", help="also draw the warm rows there, as SVG")
    add("--load", type=Path, metavar="FILE", help="show saved JSON, and measure nothing")
    add("--isolated-in", type=Path, help=argparse.SUPPRESS)
    scale.add_arguments(parser)
    arguments = parser.parse_intermixed_args()

    def refuse(reason: str) -> None:
        parser.exit(2, f"{parser.prog}: {reason}\n")

    for name in arguments.rows:
        if name not in [*ROW_NAMES, "scale"]:
            refuse(f"there is no row {name!r}; see --help for the list")
    if arguments.rounds < 1 or arguments.size_mib < 2 or not 0 < arguments.seconds <= 600:
        refuse("--rounds must be 1 or more, --size-mib 2 or more, and --seconds above 0, up to 600")
    if arguments.no_drop and "dropped" in (arguments.page_cache or ()):
        refuse("--no-drop contradicts --page-cache dropped; give one of them")
    for path in (arguments.save, arguments.chart):
        if path and (path.is_dir() or not path.parent.is_dir()):
            refuse(f"cannot write {path}; name a file in a folder that exists")
    return arguments


def make_build() -> Path:
    build = ROOT / "build-bench"
    run(ROOT / "tools/install-packages", "build", "test")
    if not (build / "build.ninja").exists():
        run("meson", "setup", build, ROOT, "-Dtests=true")
    run("ninja", "-C", build, *PROGRAMS.split())
    return build


def run_isolated(arguments: argparse.Namespace) -> int:
    if os.geteuid() != 0:
        raise BenchError("mounting and dropping the page cache take root; run this with sudo")
    if not arguments.folder.is_dir():
        raise BenchError(f"{arguments.folder} is not a folder; give --folder one that exists")
    if arguments.folder.resolve().is_relative_to("/run"):
        raise BenchError("the benchmark hides /run from itself; give --folder one outside it")
    smaller = "--size-mib"
    needed_mib = arguments.size_mib * (len(arguments.subject or WARM_SUBJECTS) + 3)
    if "scale" in arguments.rows:
        scale.check_arguments(arguments)
        needed_mib, smaller = scale.needed_mib(arguments), "--files"
    if shutil.disk_usage(arguments.folder).free < needed_mib * MIB:
        raise BenchError(f"{arguments.folder} lacks {needed_mib} MiB; lower {smaller}")
    if not arguments.build:
        run(ROOT / "tools/install-packages", "bench")
    build = arguments.build or make_build()
    for program in PROGRAMS.split():
        if not (build / program).exists():
            raise BenchError(f"{build} lacks {program}; build it with -Dtests=true")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="emberfs-bench-", dir=arguments.folder) as work:
        inside = [sys.executable, "-B", "-m", "bench", f"--isolated-in={work}", f"--build={build}"]
        # The shell is the namespace's first process, and reaps the daemons as they end.
        return subprocess.call([*ISOLATE, "sh", "-c", '"$@"; exit', "sh", *inside, *sys.argv[1:]])


def leave_out_what_is_missing(rows: list[str], subjects: list[str]) -> Iterator[str]:
    """Takes from the lists what this machine cannot run, and says why."""
    remedy = "is not installed; see tools/install-packages bench"
    if "rclone" in subjects and not shutil.which("rclone"):
        subjects.remove("rclone")
        yield f"rclone, which {remedy}"
    if "dataloader" in rows and not importlib.util.find_spec("torchvision"):
        rows.remove("dataloader")
        yield f"dataloader, since torchvision {remedy}"
    if "first-sequential-tuned" in rows and not os.access("/sys/class/bdi", os.W_OK):
        rows.remove("first-sequential-tuned")
        yield "first-sequential-tuned, since /sys is read-only and read-ahead cannot be set"
    if not shutil.which("fio"):
        for row in ROWS:
            if row.name in rows and getattr(row.work, "func", None) is fio:
                rows.remove(row.name)
                yield f"{row.name}, since fio {remedy}"


def furnish(arguments: argparse.Namespace) -> Bench:
    work = arguments.isolated_in.resolve()
    build, size_bytes = arguments.build.resolve(), arguments.size_mib * MIB
    bench = Bench(build, work, size_bytes, arguments.seconds, not arguments.no_drop)
    os.environ["EMBERFS_BUILD"] = str(build)
    os.environ["PATH"] = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # Keeps these mounts' control sockets apart from those of the machine's own.
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    bench.backing.parent.mkdir()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", bench.backing.parent)
    return bench


def measure(arguments: argparse.Namespace) -> Iterator[Results]:
    """Gives the results so far, at the start and after each dataset."""
    bench = furnish(arguments)
    names = [name for name in ROW_NAMES if name in (arguments.rows or ROW_NAMES)]
    subjects = [name for name in WARM_SUBJECTS if name in (arguments.subject or WARM_SUBJECTS)]
    wanted = ["warm"] if arguments.no_drop else arguments.page_cache or PAGE_CACHES
    page_caches = [name for name in PAGE_CACHES if name in wanted]
    rounds = arguments.rounds
    results = Results(describe(bench.work), bench.dataset_bytes, rounds)
    results.left_out += leave_out_what_is_missing(names, subjects)
    yield results

    chosen = [row for row in ROWS if row.name in names]
    for (dataset, cached), rows in itertools.groupby(chosen, lambda row: (row.dataset, row.cached)):
        with datasets.served(bench, dataset):
            if cached:
                results.figures += measure_warm(bench, list(rows), subjects, page_caches, rounds)
            else:
                for row in rows:
                    results.figures += measure_cold(bench, row, subjects, rounds)
        yield results
    if "memory" in names:
        with datasets.served(bench, datasets.large_file):
            results.memory = memory.measure(bench, subjects)
        yield results
    if "training" in names:
        with datasets.served(bench, datasets.record_files):
            results.training = training.measure(bench, subjects, min(rounds, MOST_TRAINING_ROUNDS))
        yield results


def show(arguments: argparse.Namespace, progress: Iterator[Results]) -> int:
    """Prints and saves as the results come, so that a late failure loses none of them."""
    printed = 0
    for results in progress:
        if arguments.save:
            arguments.save.write_text(results.to_json())
        render = report.Table.markdown if arguments.markdown else report.Table.plain
        parts = [report.heading(results), *map(render, report.tables(results))]
        if not arguments.json:
            for part in parts[printed:]:
                print(part, end="\n\n", flush=True)
        printed = len(parts)
    if arguments.json:
        print(results.to_json(), end="")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results))
    return 0


def main() -> int:
    arguments = parse_arguments()
    try:
        if arguments.load:
            return show(arguments, iter([load(arguments.load)]))
        if arguments.isolated_in and "scale" in arguments.rows:
            return scale.show(furnish(arguments), arguments)
        if arguments.isolated_in:
            return show(arguments, measure(arguments))
        return run_isolated(arguments)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"tests/bench/run: {error}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


sys.exit(main())
