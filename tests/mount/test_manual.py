"""The help, the man pages and the completion say what the programs take."""

import json
import re
import shutil
import subprocess

import pytest

from harness import emberfs, manual
from harness.product import program

pytestmark = pytest.mark.heavy

COMPLETE = """
source "$1"; shift
compopt() { echo "<$2>"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_emberfs "$1" "${COMP_WORDS[-1]#=}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def commands():
    found = manual.commands()
    assert {"mount", "policy", "policy add"} <= found.keys()
    return found


def bold_options(text):
    return set(re.findall(r"\*(--[a-z][a-z-]*)\*", text))


def complete(*words, command=None, **options):
    """The words offered for the last one, and <default> or <dirnames> for readline's own."""
    script = manual.CHECKOUT / "tools/completion/emberfs.bash"
    arguments = ["bash", "--norc", "-uc", COMPLETE, "bash", script, command or program(), *words]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True, **options)
    assert not done.stderr
    return set(done.stdout.split())


def test_both_programs_tell_the_projects_version():
    version = re.search(r"version: '(.*?)'", (manual.CHECKOUT / "meson.build").read_text())[1]
    for each in (program(), manual.daemon_program()):
        printed = subprocess.check_output([each, "--version"], text=True)
        assert printed == f"{each.name} {version}\n"


def test_every_help_has_an_example(commands):
    for name, text in commands.items():
        assert re.search(rf"^Example:\n  emberfs {name} \S", text, re.MULTILINE), name
    assert "Example:\n  emberfsd " in manual.help_of(manual.daemon_program())


def test_each_command_is_in_the_man_page_with_just_its_own_options(commands):
    entries = dict(
        re.findall(r"^\*([a-z ]+)\*.*\n(\t.*\n(?:\t.*\n|\n)*)", manual.man_page("emberfs.1"), re.M)
    )
    runnable = {name: text for name, text in commands.items() if "\nCommands:" not in text}
    assert entries.keys() == runnable.keys()
    assert "--json" in bold_options(manual.man_page("emberfs.1"))
    assert manual.options_in(runnable.pop("mount")) == manual.options_in(
        manual.help_of(manual.daemon_program())
    )
    for name, text in runnable.items():
        headings = "".join(re.findall(r"^\t\*--.*", entries[name], re.M))
        assert bold_options(headings) == manual.options_in(text) - {"--json"}, name


def test_each_mount_option_is_in_the_daemons_man_page():
    headings = "".join(re.findall(r"^\*--.*", manual.man_page("emberfsd.8"), re.M))
    options = manual.options_in(manual.help_of(manual.daemon_program()))
    assert bold_options(headings) == options | {"--help", "--version"}


def test_each_key_is_in_the_configurations_man_page(tmp_path):
    file = tmp_path / "least.conf"
    file.write_text("[mount]\nsource = /a\nmountpoint = /b\n")
    keys = set(json.loads(emberfs("config", file, "--json").stdout))
    options = manual.options_in(manual.help_of(manual.daemon_program())) - {"--config"}
    headings = "".join(re.findall(r"^\*.*\n(?=\t)", manual.man_page("emberfs.conf.5"), re.M))
    assert set(re.findall(r"\*([a-z-]+)\*", headings)) == keys | {name[2:] for name in options}


@pytest.mark.skipif(not shutil.which("scdoc"), reason="scdoc is not installed")
def test_the_build_has_made_each_man_page():
    for page in manual.MAN_PAGES:
        assert ".SH NAME" in (program().parents[1] / "docs/man" / page.stem).read_text()


def test_completion_offers_every_command_and_option(commands):
    assert complete("") == {name for name in commands if " " not in name}
    for name, text in commands.items():
        assert complete(*name.split(), "--") == manual.options_in(text) | {"--help"}, name
    assert complete("policy", "ex") == {"explain", "export"}
    assert complete("--ve", command=manual.daemon_program()) == {"--version"}


def test_completion_follows_the_placeholders():
    assert complete("stats", "--by", "") == {"dataset", "uid", "job"}
    assert complete("stats", "--by", "=") == {"dataset", "uid", "job"}
    assert complete("mount", "--revalidate", "=", "n") == {"never"}
    assert complete("mount", "--size", "") == set()
    assert complete("mount", "--cache", "") == {"<dirnames>"}
    assert complete("mount", "--size", "=", "1G", "/source", "") == {"<dirnames>"}
    assert complete("policy", "add", "--first", "'uid={0}'", "") == {"cache", "bypass", "pin"}
    assert complete("status", "a", "--", "--j") == {"<default>"}
    assert complete("pins", "") == {"<dirnames>"}
    assert complete("pins", "/mnt", "") == set()


def test_completion_runs_nothing_that_was_typed(tmp_path):
    for word in ("$(touch made)", "`touch made`", "a[$(touch made)]", "--a[$(touch made)]", "*"):
        assert complete(word, "", cwd=tmp_path) == set()
        assert complete("status", word, word, cwd=tmp_path) <= {"<default>"}
    assert not list(tmp_path.iterdir())
