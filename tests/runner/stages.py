"""The table of builds and stages. Stages start in this order."""

from functools import partial

from . import commands
from .commands import Build, compile_all, pytest, unit
from .execution import Stage

# clang links a sanitizer's runtime into programs only, which leaves libraries with open symbols.
_CLANG = ("-Db_lundef=false", "-Doptimization=1")
_FATAL = "-fno-sanitize-recover=all"
_UBSAN = {"UBSAN_OPTIONS": "print_stacktrace=1"}

PLAIN = Build("plain", "gcc")
ASAN = Build("asan", "clang", "address,undefined", (*_CLANG, f"-Dc_args={_FATAL}"), _UBSAN)
TSAN = Build("tsan", "clang", "thread", _CLANG, {"TSAN_OPTIONS": "halt_on_error=1"})
FUZZ = Build(
    "fuzz",
    "clang",
    "address,undefined",
    (*_CLANG, "-Dfuzz=true", f"-Dc_args={_FATAL} -fsanitize=fuzzer-no-link"),
    _UBSAN,
)


def _in_pytest(
    name: str,
    build: Build,
    areas: tuple[str, ...],
    marks: str = "",
    packages: str = "",
    plain: bool = False,
) -> Stage:
    return Stage(
        name,
        partial(pytest, build, *areas, marks=marks),
        packages,
        timeout_s=1800,
        after="build" if build is PLAIN else f"{build.name}-build",
        plain=plain,
        needs_root=True,
    )


def _in_fresh_roots(name: str, *files: str) -> Stage:
    run = partial(commands.release, name, *files)
    return Stage(name, run, "test release", timeout_s=5400, release=True, needs_root=True)


# fmt: off
STAGES = [
    Stage("build", partial(compile_all, PLAIN), "build test", 900, plain=True),
    Stage("unit", partial(unit, PLAIN), "", 900, after="build", plain=True),
    _in_pytest("mount", PLAIN, ("mount",), plain=True),
    _in_pytest("fault", PLAIN, ("fault",), plain=True),
    Stage("asan-build", partial(compile_all, ASAN), "build test sanitizers", 900),
    Stage("asan-unit", partial(unit, ASAN), "", 900, after="asan-build"),
    _in_pytest("asan", ASAN, ("sweep", "mount", "fault"), marks="not heavy"),
    Stage("tsan-build", partial(compile_all, TSAN), "build test sanitizers", 900),
    Stage("tsan-unit", partial(unit, TSAN), "", 900, after="tsan-build"),
    _in_pytest("tsan", TSAN, ("mount", "fault"), marks="racing and not heavy"),
    _in_pytest("system", PLAIN, ("system",), packages="system"),
    Stage("boot", partial(pytest, PLAIN, "boot", workers=1), "guest boot", 1800, after="build",
          release=True, needs_root=True),
    _in_fresh_roots("package", "test_package.py", "test_prefix.py"),
    _in_fresh_roots("readme", "test_readme.py"),

    Stage("clang-format", commands.clang_format, "lint", 300, one_core=True),
    Stage("shellcheck", commands.shellcheck, "lint", 300, one_core=True),
    Stage("ruff", commands.ruff, "lint", 300, one_core=True, optional_program="ruff"),
    Stage("mypy", commands.mypy, "lint", 300, one_core=True),
    Stage("guest", partial(commands.guest, PLAIN), "guest", 1800, after="build", one_core=True,
          needs_root=True),
    Stage("clang-tidy", partial(commands.clang_tidy, PLAIN), "lint", 1200, after="build",
          one_core=True),
    Stage("fuzz", partial(commands.fuzz, FUZZ), "build test sanitizers", 900, one_core=True),
]
# fmt: on
