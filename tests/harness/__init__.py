"""Sources, mounts, users and disks for tests and benchmarks. It does not depend on pytest.

Each Source has two ways in. `backing` is another node's: changes made there are neither counted
nor delayed. `path` is what emberfs mounts.
"""

from .contents import GIB, KIB, MIB, assert_contents, assert_same, contents, describe, version_of
from .control import CHANGES, DATA, EVERYTHING, LOCKS, METADATA
from .mount import Mount
from .processes import ALICE, BOB, NOBODY, ROOT, Child, Crowd, User, as_user, in_parallel
from .product import assert_refused, emberfs, is_sanitized, passthrough_obstacle
from .reading import READERS, assert_tree, read_direct, read_mapped, read_range, read_tree
from .source import CountingSource, Source
from .waiting import wait_until
from .workspace import Workspace

__all__ = [
    "ALICE",
    "BOB",
    "CHANGES",
    "DATA",
    "EVERYTHING",
    "GIB",
    "KIB",
    "LOCKS",
    "METADATA",
    "MIB",
    "NOBODY",
    "READERS",
    "ROOT",
    "Child",
    "CountingSource",
    "Crowd",
    "Mount",
    "Source",
    "User",
    "Workspace",
    "as_user",
    "assert_contents",
    "assert_refused",
    "assert_same",
    "assert_tree",
    "contents",
    "describe",
    "emberfs",
    "in_parallel",
    "is_sanitized",
    "passthrough_obstacle",
    "read_direct",
    "read_mapped",
    "read_range",
    "read_tree",
    "version_of",
    "wait_until",
]
