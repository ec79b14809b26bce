"""A cache folder as text: its databases as SQL, and its other files in JSON."""

import contextlib
import json
import sqlite3
from pathlib import Path

from harness import ALICE, Source, mount_table

SAMPLES = Path(__file__).parent / "samples"
# The marker records this path. Each run has a /run of its own.
SOURCE = Path("/run/sample-source")
DATABASES = ("catalog", "policy")
FILES = {
    "set/short": b"one line\n",
    "set/two blocks": b"0123456789" * 420,
    "set/with an extent's row": b"0123456789" * 26215,
    "other": b"unpinned\n",
}
RULES = [("path={/other}", "cache", "--priority", "7"), ("path={/scratch/**}", "bypass")]


def _connect(path):
    return contextlib.closing(sqlite3.connect(path))


def _pragma(database, name):
    return database.execute(f"PRAGMA {name}").fetchone()[0]


def schema(cache, name):
    """The database's version, and the statements that define it."""
    with _connect(cache / f"{name}.db") as database:
        statements = database.execute("SELECT name, sql FROM sqlite_master").fetchall()
        return _pragma(database, "user_version"), dict(statements)


def sample_for(cache):
    """Named by the versions of the marker, the catalog and the policy database."""
    marker = int((cache / "emberfs-marker").read_bytes().split()[3])
    return SAMPLES / "cache-{}-{}-{}".format(marker, *(schema(cache, n)[0] for n in DATABASES))


def make(workspace):
    """A new cache folder with FILES, RULES and a pin, whose source is then taken away."""
    SOURCE.mkdir(exist_ok=True)
    mount_table.attach("-t", "tmpfs", "-o", "mode=755", "tmpfs", SOURCE)
    try:
        (SOURCE / "set").mkdir()
        for name, data in FILES.items():
            (SOURCE / name).write_bytes(data)
        Source(SOURCE).settle()
        mounted = workspace.mount(SOURCE, "--revalidate", "never")
        for rule in RULES:
            mounted.cli("policy", "add", *rule, cwd=mounted.path)
        mounted.warm()
        mounted.cli("pin", mounted / "set", "--job", "42", user=ALICE)
        mounted.unmount()
    finally:
        mount_table.detach(SOURCE)
    return mounted.cache


def _dump(path):
    with _connect(path) as database:
        names = ("journal_mode", "application_id", "user_version")
        lines = [f"PRAGMA {name} = {_pragma(database, name)};" for name in names]
        return "\n".join([*lines, *database.iterdump(), ""])


def store(workspace):
    cache = make(workspace)
    sample = sample_for(cache)
    sample.mkdir(parents=True, exist_ok=True)
    for name in DATABASES:
        (sample / f"{name}.sql").write_text(_dump(cache / f"{name}.db"))
    paths = [cache / "emberfs-marker", cache / "emberfs-ids", *cache.glob("emberfs-data/*/*")]
    files = {str(path.relative_to(cache)): path.read_bytes().decode("latin-1") for path in paths}
    (sample / "files.json").write_text(json.dumps(files, indent=1, sort_keys=True) + "\n")


def unpack(sample, cache):
    cache.mkdir(0o700)
    for name, text in json.loads((sample / "files.json").read_text()).items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_bytes(text.encode("latin-1"))
    for name in DATABASES:
        with _connect(cache / f"{name}.db") as database:
            database.executescript((sample / f"{name}.sql").read_text())
    return cache
