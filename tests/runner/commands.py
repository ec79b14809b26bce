"""The commands behind each kind of stage."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .checkout import CORES, OUTPUT, ROOT, files_ending, shell_scripts
from .execution import Command
from .results import read_meson_report, read_pytest_report

FUZZ_RUNS = 100_000
PYTEST_FOUND_NOTHING = 5
# Tests of a mount spend part of their time waiting, so one more than the cores keeps those busy.
PYTEST_WORKERS = min(CORES + 1, 8)


@dataclass(frozen=True)
class Build:
    name: str
    compiler: str
    sanitizers: str = "none"
    options: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return OUTPUT / self.name

    @property
    def launcher(self) -> list[str]:
        """Sanitizers before LLVM 18 crash at random where addresses are widely randomised."""
        return [] if self.sanitizers == "none" else ["setarch", "--addr-no-randomize"]


def compile_all(build: Build, *targets: str) -> Iterator[Command]:
    script = 'test -e "$1/build.ninja" || meson setup "$@"'
    options = ["-Dtests=true", f"-Db_sanitize={build.sanitizers}", *build.options]
    setup = [*build.launcher, "sh", "-c", script, "setup", str(build.folder), *options]
    yield Command(setup, {"CC": ("ccache " if shutil.which("ccache") else "") + build.compiler})
    yield Command(["ninja", "-C", str(build.folder), "-k0", f"-j{CORES}", *targets])


def unit(build: Build) -> Iterator[Command]:
    options = ["--no-rebuild", "--print-errorlogs", f"--num-processes={CORES}"]
    yield Command(
        [*build.launcher, "meson", "test", "-C", str(build.folder), *options],
        build.environment,
        report=build.folder / "meson-logs/testlog.json",
        read_report=read_meson_report,
    )


def pytest(
    build: Build, *areas: str, marks: str = "", workers: int = PYTEST_WORKERS
) -> Iterator[Command]:
    report = build.folder / f"{'-'.join(areas)}.xml"
    folders = [f"tests/{area}" for area in areas if (ROOT / "tests" / area).is_dir()]
    options = ["-q", "--tb=short", "--durations=10", "-p", "no:cacheprovider"]
    # Tests that share a server name a group, so that one worker starts it once.
    sharing = [f"-n{workers}", "--dist=loadgroup"]
    selection = [*sharing, "-m", marks, f"--junitxml={report}", *folders]
    yield Command(
        [*build.launcher, sys.executable, "-m", "pytest", *options, *selection],
        {**build.environment, "EMBERFS_BUILD": str(build.folder)},
        good_statuses=(0, PYTEST_FOUND_NOTHING) if marks else (0,),
        report=report,
        read_report=read_pytest_report,
    )


def guest(build: Build) -> Iterator[Command]:
    report = build.folder / "guest.xml"
    yield Command(
        [sys.executable, "-m", "guest", f"--report={report}"],
        {"EMBERFS_BUILD": str(build.folder), "PYTHONPATH": str(ROOT / "tests")},
        report=report,
        read_report=read_pytest_report,
    )


def release(name: str, *files: str) -> Iterator[Command]:
    report = OUTPUT / f"{name}.xml"
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--confcutdir=tests/release"]
    paths = [f"tests/release/{file}" for file in files]
    yield Command(
        [sys.executable, "-m", "pytest", *options, f"--junitxml={report}", *paths],
        {"EMBERFS_ROOTS": str(OUTPUT / "roots")},
        report=report,
        read_report=read_pytest_report,
    )


def fuzz(build: Build) -> Iterator[Command]:
    corpora = sorted(ROOT.glob("tests/fuzz/*-corpus"))
    targets = [f"tests/fuzz/fuzz-{corpus.name.removesuffix('-corpus')}" for corpus in corpora]
    yield from compile_all(build, *targets)
    for corpus, target in zip(corpora, targets):
        # libFuzzer adds to the first folder: a fresh one makes every run start alike.
        found = build.folder / corpus.name
        shutil.rmtree(found, ignore_errors=True)
        found.mkdir()
        options = [f"-runs={FUZZ_RUNS}", "-seed=1", "-reload=0", f"-artifact_prefix={found}-"]
        program = str(build.folder / target)
        yield Command(
            [*build.launcher, program, *options, "-verbosity=0", str(found), str(corpus)],
            build.environment,
        )


def _clang_tool(name: str) -> str:
    """Other versions format differently and have other checks."""
    return shutil.which(f"{name}-14") or name


def clang_format() -> Iterator[Command]:
    yield Command([_clang_tool("clang-format"), "--dry-run", "-Werror", *files_ending(".c", ".h")])


def clang_tidy(build: Build) -> Iterator[Command]:
    # A file that several programs share would be checked once for each of them.
    entries = json.loads((build.folder / "compile_commands.json").read_text())
    by_file = {Path(entry["directory"], entry["file"]).resolve(): entry for entry in entries}
    folder = OUTPUT / "clang-tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(by_file.values())))
    files = [name for name in files_ending(".c") if ROOT / name in by_file]
    yield Command([_clang_tool("clang-tidy"), "--quiet", "-p", str(folder), *files])


def shellcheck() -> Iterator[Command]:
    yield Command(["shellcheck", "--external-sources", *shell_scripts()])


def ruff() -> Iterator[Command]:
    files = files_ending(".py")
    yield Command(["ruff", "check", "--no-cache", "--output-format=concise", *files])
    yield Command(["ruff", "format", "--no-cache", "--diff", *files])


def mypy() -> Iterator[Command]:
    """Checks all Python but the tests themselves and their harness."""
    files = [
        name
        for name in files_ending(".py")
        if name.startswith(("tests/runner/", "tests/bench/")) or not name.startswith("tests/")
    ]
    yield Command(["mypy", f"--cache-dir={OUTPUT / 'mypy'}", *files])
