"""The server's view of users, groups and squashed root holds through the cache."""

import os

import pytest

from harness import ALICE, BOB, NOBODY, ROOT, as_user, assert_contents

TEAM = 41500
MEMBER = BOB._replace(groups=(TEAM,))

pytestmark = pytest.mark.parametrize("mode", ["always", "never"])


def readable(folder, names):
    found = set()
    for name in names:
        try:
            assert_contents((folder / name).read_bytes(), name, 5000)
            found.add(name)
        except PermissionError:
            pass
    return found


def test_each_reads_only_their_own_cold_warm_and_remounted(source, mounted, folder):
    source.write("public", 5000)
    source.write("private", 5000, mode=0o600, owner=ALICE)
    source.write("roots", 5000, mode=0o600)
    os.chown(source.write("team", 5000, mode=0o640), ALICE.uid, TEAM)
    os.chown(source.write("home/file", 5000).parent, ALICE.uid, ALICE.gid)
    (source.backing / "home").chmod(0o700)
    source.settle()
    alices = {"public", "private", "team", "home/file"}
    # Alice comes first, so that the others find what she has left in every cache.
    allowed = {ALICE: alices, MEMBER: {"public", "team"}, BOB: {"public"}, ROOT: {"public"}}
    names = sorted({*alices, "roots"})

    assert as_user(ROOT, readable, folder, names[:2]) == set()
    for state in ("cold", "warm", "remounted"):
        if state == "warm":
            mounted.cli("preload", *(folder / name for name in alices), user=ALICE)
        if state == "remounted":
            mounted.remount()
        for user, expected in allowed.items():
            assert as_user(user, readable, folder, names) == expected, f"{state}, {user}"


def test_changes_are_made_as_the_caller_and_root_as_nobody(source, folder):
    (source.backing / "team").mkdir()
    os.chown(source.backing / "team", 0, TEAM)
    (source.backing / "team").chmod(0o2770)
    for user, name, owner in [
        (ALICE, "alices", (ALICE.uid, ALICE.gid)),
        (MEMBER, "team/bobs", (BOB.uid, TEAM)),
        (ROOT, "roots", (NOBODY.uid, NOBODY.gid)),
    ]:
        as_user(user, (folder / name).write_bytes, b"mine")
        made = (source.backing / name).stat()
        assert (made.st_uid, made.st_gid, made.st_size) == (*owner, 4)

    def change_in_vain():
        for call, *arguments in [
            ((folder / "alices").write_bytes, b"theirs"),
            ((folder / "alices").chmod, 0o666),
            (os.chown, folder / "roots", 0, 0),
            ((folder / "team/other").mkdir,),
        ]:
            with pytest.raises(PermissionError):
                call(*arguments)

    for user in (BOB, ROOT):
        as_user(user, change_in_vain)
    assert (source.backing / "alices").read_bytes() == b"mine"
