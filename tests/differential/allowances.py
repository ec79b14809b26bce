"""The ways in which a mount may differ from a plain folder.

Where a call is wrong in two ways, POSIX allows either error. In a plain folder the kernel checks
permission first. On the mount that is left to the source, so the kernel's other checks come first.
Only errors are ever excused, and only by a second fault that the plain folder confirms.
"""

import errno
import os
import stat
from pathlib import Path

from harness import wait_until

from .users import USERS, acting_as


def _find(path):
    """What is there, or the error in reaching it."""
    try:
        return "folder" if stat.S_ISDIR(os.lstat(path).st_mode) else "other"
    except OSError as error:
        return errno.errorcode[error.errno]


def _faults_of_rename(old, new):
    kinds = (_find(old), _find(new))
    mismatch = {("folder", "other"): "ENOTDIR", ("other", "folder"): "EISDIR"}.get(kinds)
    # Both paths are walked before either's last folder is searched.
    return {mismatch, kinds[0], _find(os.path.dirname(new) + "/.")}


def _other_faults(name, arguments, root):
    """What the kernel has against the call, whoever makes it."""
    if name == "rename":
        return _faults_of_rename(root + arguments[0], root + arguments[1])
    if name in ("open", "load", "save"):
        path = Path(root, arguments[1 if name == "open" else 0])
        return {"ENXIO"} if path.is_socket() else set()
    wrong_kinds = {
        "rmdir": {"other": "ENOTDIR"},
        "unlink": {"folder": "EISDIR"},
        "link": {"folder": "EPERM"},
    }
    return {wrong_kinds[name].get(_find(root + arguments[0]))} if name in wrong_kinds else set()


def is_allowed(operation, expected, found, plain):
    return (
        expected in ("EACCES", "EPERM")
        and isinstance(found, str)
        and found in _other_faults(operation.name, operation.arguments, plain.root)
    )


def await_hiding(paths, plain, mounted):
    """A name that moves into a private folder leaves the kernel's cache just after rename()
    returns, since dropping it needs a lock that the call holds."""
    for user in USERS[1:]:
        with acting_as(user, 0):
            for path in paths:
                if plain.attempt("walk", (path,)) == "EACCES":
                    wait_until(
                        lambda path=path: mounted.attempt("walk", (path,)) == "EACCES",
                        f"{path} to be hidden from {user}",
                    )
