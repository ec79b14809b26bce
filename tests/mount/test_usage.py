"""What the command says before any daemon is involved."""

import re

import pytest

from harness import assert_refused, emberfs


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  (\w+) +[A-Z]", emberfs("--help").stdout, re.MULTILINE)
    assert {"mount", "unmount", "stats", "status", "preload", "refresh"} <= set(commands)
    for command in commands:
        assert f"Example:\n  emberfs {command} " in emberfs(command, "--help").stdout


def test_the_version_is_one_line():
    assert re.fullmatch(r"emberfs \d+\.\d+\.\d+\n", emberfs("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "--help"),
        (["prelaod"], "did you mean preload?"),
        (["stats", "--jsno"], "did you mean --json?"),
        (["stats", "a", "b"], "[MOUNTPOINT]"),
        (["status"], "PATH..."),
        (["status", ""], "PATH..."),
        (["status", "a", "--require", "most"], "0 to 100"),
        (["mount", "a", "b", "--size", "big\nger"], "500G"),
    ],
)
def test_wrong_usage_gives_exit_2_and_a_remedy(arguments, remedy):
    assert_refused(emberfs(*arguments, expect=2), remedy)


@pytest.mark.parametrize("command", ["stats", "status", "preload", "refresh", "unmount"])
def test_a_path_outside_any_mount_gives_exit_4(workspace, command):
    assert_refused(emberfs(command, workspace.path, expect=4), workspace.path)
