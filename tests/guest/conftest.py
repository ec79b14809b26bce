"""Emulation is slow, so the tests share their mounts, and each has a folder of its own in them."""

import itertools
import os

import pytest

from guest import nfs
from harness import Source, Workspace

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def server():
    if not os.environ.get("EMBERFS_GUEST"):
        pytest.skip("this runs inside the guest: use tests/run guest")
    nfs.start_server()


@pytest.fixture(scope="session", params=["3", "4.2"], ids=lambda version: f"nfs{version}")
def client(server, request):
    """A workspace, and an NFS mount in it."""
    with Workspace() as workspace:
        yield workspace, nfs.NfsSource(workspace.folder("nfs"), request.param)


@pytest.fixture(scope="session")
def export(client):
    return client[1]


@pytest.fixture(scope="session")
def mounts(client):
    """An emberfs mount of the export for each --revalidate mode."""
    workspace, export = client
    return {mode: workspace.mount(export, "--revalidate", mode) for mode in ("always", "never")}


@pytest.fixture
def mode():
    """A test may be parametrized on this."""
    return "always"


@pytest.fixture
def mounted(mounts, mode):
    return mounts[mode]


@pytest.fixture
def source(export):
    """The test's folder, in which everyone may write."""
    name = f"test-{next(_numbers)}"
    (export.backing / name).mkdir()
    (export.backing / name).chmod(0o777)
    return Source(export.path / name, export.backing / name)


@pytest.fixture
def folder(mounted, source):
    """The test's folder, through emberfs."""
    return mounted / source.path.name
