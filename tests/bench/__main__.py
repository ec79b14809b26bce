"""Prepares the programs and a folder, then runs the rows in namespaces of their own."""

import argparse
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import report
from .machine import MIB, Bench, BenchError, describe, run
from .rounds import PASSES, measure
from .rows import ROWS
from .subjects import SUBJECTS

ROOT = Path(__file__).resolve().parents[2]
ISOLATE = "unshare --net --mount --pid --fork --mount-proc --kill-child".split()


def parse_arguments() -> argparse.Namespace:
    rows = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures emberfs in paired, interleaved rounds. Use an idle machine: "
        "this drops the whole machine's page cache.",
        epilog="Example: sudo tests/bench/run sequential random --subject emberfs --folder /nvme",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(rows)} (default: all)")
    add("--subject", action="append", choices=list(SUBJECTS), help="repeatable (default: all)")
    add("--page-cache", action="append", choices=list(PASSES), help="(default: both)")
    add("--rounds", type=int, default=7, help="(default: %(default)s)")
    add("--size-mib", type=int, default=1024, help="of each dataset (default: %(default)s)")
    add("--folder", type=Path, default="/var/tmp", help="on the disk to use (default: %(default)s)")
    add("--build", type=Path, help="a finished meson build with -Dtests=true (default: make one)")
    add("--json", action="store_true", help="print one object instead of tables")
    add("--isolated-in", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in rows:
            parser.exit(2, f"{parser.prog}: there is no row {name!r}; see --help for the list\n")
    if arguments.rounds < 1 or arguments.size_mib < 1:
        parser.exit(2, f"{parser.prog}: --rounds and --size-mib must be 1 or more\n")
    return arguments


def make_build() -> Path:
    build = ROOT / "build-bench"
    run(ROOT / "tools/install-packages", "build", "test")
    if not (build / "build.ninja").exists():
        run("meson", "setup", build, ROOT, "-Dtests=true")
    run("ninja", "-C", build, "tools/emberfs", "daemon/emberfsd", "tests/bench/read-files")
    return build


def run_isolated(arguments: argparse.Namespace) -> int:
    if os.geteuid() != 0:
        raise BenchError("mounting and dropping the page cache take root; run this with sudo")
    if not arguments.folder.is_dir():
        raise BenchError(f"{arguments.folder} is not a folder; give --folder one that exists")
    if arguments.folder.resolve().is_relative_to("/run"):
        raise BenchError("the benchmark hides /run from itself; give --folder one outside it")
    needed_mib = arguments.size_mib * (len(arguments.subject or SUBJECTS) + 2)
    if shutil.disk_usage(arguments.folder).free < needed_mib * MIB:
        raise BenchError(f"{arguments.folder} lacks {needed_mib} MiB; lower --size-mib")
    run(ROOT / "tools/install-packages", "bench")
    build = arguments.build or make_build()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="emberfs-bench-", dir=arguments.folder) as work:
        inside = [sys.executable, "-B", "-m", "bench", f"--isolated-in={work}", f"--build={build}"]
        # The shell is the namespace's first process, and reaps the daemons as they end.
        return subprocess.call([*ISOLATE, "sh", "-c", '"$@"; exit', "sh", *inside, *sys.argv[1:]])


def run_rows(arguments: argparse.Namespace) -> int:
    work = arguments.isolated_in.resolve()
    bench = Bench(arguments.build.resolve(), work, arguments.size_mib * MIB)
    # Keeps these mounts' control sockets apart from those of the machine's own.
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    machine = describe(work)
    if not arguments.json:
        print(
            f"{machine}; {arguments.size_mib} MiB a dataset; medians of {arguments.rounds} rounds"
        )
    figures = []
    for row in ROWS:
        if arguments.rows and row.name not in arguments.rows:
            continue
        subjects = arguments.subject or list(SUBJECTS)
        page_caches = arguments.page_cache or list(PASSES)
        measured = measure(bench, row, subjects, page_caches, arguments.rounds)
        figures += [dataclasses.asdict(figure) for figure in measured]
        if not arguments.json:
            print(f"\n{report.table(row, measured)}", flush=True)
    if arguments.json:
        summary = {"machine": machine, "dataset_bytes": bench.dataset_bytes, "figures": figures}
        print(json.dumps(summary, indent=2))
    return 0


def main() -> int:
    arguments = parse_arguments()
    try:
        return run_rows(arguments) if arguments.isolated_in else run_isolated(arguments)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"tests/bench/run: {error}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


sys.exit(main())
