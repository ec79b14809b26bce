"""The roots need the network for apt, so these tests run without tests/conftest.py."""

import os
import subprocess
from pathlib import Path

import pytest

from release import bootstrap
from release.root import CHECKOUT, Root


@pytest.fixture(scope="session")
def base():
    """It is kept from run to run, and only ever copied."""
    if not os.environ.get("EMBERFS_ROOTS") or os.environ.get("EMBERFS_ISOLATED"):
        pytest.skip("this needs the network: use tests/run --release")
    folder = Path(os.environ["EMBERFS_ROOTS"])
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    assert bootstrap.sources(), "apt lists no Debian or Ubuntu archive; run apt-get update"
    if not (folder / "base").exists():
        bootstrap.bootstrap(folder / "base")
    return folder / "base"


@pytest.fixture(scope="session")
def url(base, tmp_path_factory):
    """A repository that holds the checkout as it stands, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    subprocess.run(["git", "init", "-q", "--bare", folder], check=True)
    git = ["git", "-C", CHECKOUT, f"--git-dir={folder}", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=emberfs", "-c", "user.email=emberfs@example.org"]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, *author, "commit", "-q", "--no-gpg-sign", "-m", "Snapshot"], check=True)
    return f"file://{folder}"


@pytest.fixture
def root(base):
    with Root(base) as made:
        yield made
