"""One seed's run."""

import collections
import os

from .allowances import await_hiding, is_allowed
from .choices import Chooser
from .side import Side
from .tree import survey
from .users import acting_as

HISTORY = int(os.environ.get("EMBERFS_DIFFERENTIAL_HISTORY", "40"))


def _brief(value):
    return f"{len(value)} bytes" if isinstance(value, bytes) and len(value) > 50 else repr(value)


def _contrast(expected, found):
    text = f"the plain folder gives {_brief(expected)}, but this gives {_brief(found)}"
    if isinstance(expected, bytes) and isinstance(found, bytes):
        same = len(os.path.commonprefix([expected, found]))
        text += f"; at byte {same}, {expected[same:][:8].hex()} and {found[same:][:8].hex()}"
    return text


class Comparison:
    """It changes the process's ids and leaves files open, so give it a process of its own.
    `successes` counts the operations that did not fail, by name."""

    def __init__(self, seed, plain, mounted, source, passthrough):
        self._seed = seed
        self._plain, self._source = Side(plain), Side(source)
        self._mounted = Side(mounted, passthrough)
        self._chooser = Chooser(seed, self._plain)
        self._history = collections.deque(maxlen=HISTORY)
        self._count = 0
        self.successes = collections.Counter()

    def step(self):
        operation = self._chooser.choose()
        with acting_as(operation.user, operation.umask):
            expected = self._plain.attempt(operation.name, operation.arguments)
            found = self._mounted.attempt(operation.name, operation.arguments)
        self._count += 1
        self._history.append((self._count, operation, expected))
        if expected != found and not is_allowed(operation, expected, found, self._plain):
            self._fail(f"{operation}: {_contrast(expected, found)}")
        if not (isinstance(expected, str) and expected.startswith("E")):
            self._chooser.note_success(operation)
            self.successes[operation.name] += 1
            if operation.name == "rename":
                await_hiding(operation.arguments[:2], self._plain, self._mounted)

    def compare_trees(self):
        """The source too, since every call that has returned must have reached it."""
        expected = survey(self._plain)
        for label, side in (("the source", self._source), ("the mount", self._mounted)):
            try:
                found = survey(side)
            except OSError as error:
                self._fail(f"{label} cannot be walked: {error}")
            for key in sorted(expected.keys() | found.keys()):
                if expected.get(key) != found.get(key):
                    self._fail(f"{key} on {label}: {_contrast(expected.get(key), found.get(key))}")

    def _fail(self, difference):
        lines = [f"{count}: {call} -> {_brief(result)}" for count, call, result in self._history]
        heading = f"seed {self._seed} differs after {self._count} operations: {difference}"
        raise AssertionError("\n".join([heading, *lines]))
