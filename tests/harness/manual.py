"""Reading the README, the man pages and the programs' own help."""

import re
import subprocess
import textwrap
from pathlib import Path

from .product import program

CHECKOUT = Path(__file__).parents[2]
MAN_PAGES = sorted((CHECKOUT / "docs/man").glob("*.scd"))


def daemon_program():
    return program().parents[1] / "daemon/emberfsd"


def help_of(*command):
    return subprocess.check_output([*command, "--help"], text=True)


def options_in(help_text):
    return set(re.findall(r"^  (--[a-z-]+)", help_text, re.MULTILINE))


def commands(*words):
    """{"policy add": its help, ...} for every command beneath these words, groups included."""
    text = help_of(program(), *words)
    found = {" ".join(words): text} if words else {}
    if listing := re.search(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE):
        for line in listing[1].splitlines():
            found |= commands(*line.split()[: len(words) + 1])
    return found


def man_page(name):
    return (CHECKOUT / f"docs/man/{name}.scd").read_text()


def examples(page):
    """The text of each code block of a Markdown or scdoc file."""
    text = page.read_text()
    fenced = r"^```\w*\n(?P<fenced>(?s:.*?))^```$"
    if page.suffix == ".scd":
        blocks = re.findall(fenced, text, re.MULTILINE)
        return [re.sub(r"\\(.)", r"\1", block) for block in blocks]
    indented = r"(?<=\n\n)(?P<indented>(?:    .*\n+)+)"
    return [
        textwrap.dedent(match[match.lastgroup])
        for match in re.finditer(f"{fenced}|{indented}", text, re.MULTILINE)
    ]
