"""Isolates the run, and offers the harness as fixtures."""

import sys

import pytest

from harness import Workspace, isolation, passthrough_obstacle


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    isolation.enter([sys.executable, "-m", "pytest", *config.invocation_params.args])


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        isolation.separate_from_siblings()


@pytest.fixture
def workspace(request):
    """A folder for the test. What it starts or mounts there is checked and cleared at the end."""
    marker = request.node.get_closest_marker("timeout")
    limit_seconds = float(marker.args[0] if marker else request.config.getini("timeout"))
    with Workspace(limit_seconds + 5) as made:
        yield made


@pytest.fixture
def source(workspace):
    """A source that counts its calls and can be made slow or faulty."""
    return workspace.counting_source()


@pytest.fixture
def plain_source(workspace):
    """An ordinary folder as the source."""
    return workspace.plain_source()


@pytest.fixture
def mount(workspace):
    """mount(source, *options) gives a Mount that serves."""
    return workspace.mount


@pytest.fixture(params=["passthrough", "no-passthrough"])
def passthrough(request, workspace):
    """Runs the test twice, with all its mounts on one data path and then on the other."""
    wanted = request.param == "passthrough"
    if not wanted:
        workspace.default_options.append("--no-passthrough")
    elif obstacle := passthrough_obstacle(workspace.path):
        pytest.skip(obstacle)
    return wanted


@pytest.fixture(params=["always", "never"])
def revalidate(request, workspace):
    """Runs the test twice, with all its mounts checking the source and then trusting it."""
    workspace.default_options += ["--revalidate", request.param]
    return request.param
