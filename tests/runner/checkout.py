"""Where things are, and which files each linter reads."""

import os
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = Path(os.environ.get("EMBERFS_TEST_OUTPUT", ROOT / "build-tests")).resolve()
TOOLS = Path(os.environ.get("EMBERFS_TOOLS", ROOT / "build-tools")).resolve()
CORES = len(os.sched_getaffinity(0))


def _holds_sources(folder: Path) -> bool:
    if folder.name.startswith("."):
        return folder.name == ".ci"
    is_build = folder.parent == ROOT and folder.name.startswith("build")
    is_data = folder.name.endswith("-corpus") or (folder / "meson-info").exists()
    return not (is_build or is_data or folder in (OUTPUT, TOOLS))


def _files() -> Iterator[Path]:
    """Walks instead of asking git, which a tarball lacks and which distrusts root under sudo."""
    for parent, folders, names in os.walk(ROOT):
        folders[:] = sorted(name for name in folders if _holds_sources(Path(parent, name)))
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path.relative_to(ROOT) for path in paths if path.is_file())


def files_ending(*suffixes: str) -> list[str]:
    return [str(path) for path in _files() if path.suffix in suffixes]


def _is_shell_script(path: Path) -> bool:
    with open(ROOT / path, "rb") as file:
        line = file.readline(100).strip()
    return path.suffix == ".sh" or (line.startswith(b"#!") and line.endswith(b"sh"))


def shell_scripts() -> list[str]:
    return [str(path) for path in _files() if _is_shell_script(path)]
