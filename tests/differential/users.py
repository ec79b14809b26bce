"""The users who take turns, all in one process."""

import contextlib
import os

from harness import ALICE, BOB, ROOT, User

TEAM, GUESTS = 42001, 42002
USERS = (
    ROOT,
    ALICE._replace(groups=(TEAM,)),
    BOB._replace(groups=(TEAM, GUESTS)),
    User(41003, GUESTS),
)
UIDS = [user.uid for user in USERS]
GIDS = [ROOT.gid, ALICE.gid, BOB.gid, TEAM, GUESTS]


@contextlib.contextmanager
def acting_as(user, umask):
    """The saved uid stays root's, which is the way back."""
    os.umask(umask)
    os.setgroups(user.groups)
    os.setresgid(user.gid, user.gid, 0)
    os.setresuid(user.uid, user.uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups([])
