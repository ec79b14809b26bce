"""A change through the mount has the same outcome, owner and mode as directly on the source."""

import errno
import os
import stat
import subprocess

import pytest

from harness import ALICE, BOB, ROOT, as_user

TEAM = 41500
MEMBER = BOB._replace(groups=(TEAM,))


def describe(folder):
    def entry(path):
        status = path.lstat()
        acls = {name: os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False)}
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return stat.filemode(status.st_mode), status.st_uid, status.st_gid, size, acls

    return {str(path.relative_to(folder)): entry(path) for path in folder.rglob("*")}


def outcome(user, action, path):
    try:
        as_user(user, action, path)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


class Twins:
    """Two equal folders of one source. One is used directly, the other through the mount."""

    def __init__(self, source, mounted):
        self.source = source
        self.mounted = mounted

    def give(self, name, bits, uid=ALICE.uid, gid=ALICE.gid, acl=None):
        """A name that ends in a slash is a folder."""
        for side in ("direct", "mounted"):
            path = self.source.backing / side / name
            path.parent.mkdir(exist_ok=True)
            if name.endswith("/"):
                path.mkdir()
            else:
                path.write_bytes(b"contents")
            os.chown(path, uid, gid)
            path.chmod(bits)
            if acl:
                subprocess.run(["setfacl", "-m", acl, path], check=True)

    def do(self, user, action, name, expected="ok"):
        direct = outcome(user, action, self.source.path / "direct" / name)
        assert direct == expected
        assert outcome(user, action, self.mounted / "mounted" / name) == direct
        tree = describe(self.source.backing / "direct")
        assert describe(self.source.backing / "mounted") == tree
        return tree

    def assert_shown(self):
        assert describe(self.mounted / "mounted") == describe(self.source.backing / "direct")


@pytest.fixture(params=["always", "never"])
def twins_on(request, mount, passthrough):
    return lambda source: Twins(source, mount(source, "--revalidate", request.param))


@pytest.fixture
def twins(twins_on, plain_source):
    return twins_on(plain_source)


def opening(flags):
    return lambda path: os.close(os.open(path, flags))


def append(path):
    with open(path, "ab") as file:
        file.write(b"more")


def shorten(path):
    os.truncate(path, 1)


def rename(path):
    path.rename(f"{path}.moved")


def make_each_kind(umask):
    def make(folder):
        os.umask(umask)
        os.close(os.open(folder / f"file-{umask:o}", os.O_CREAT | os.O_WRONLY, 0o2777))
        os.mkdir(folder / f"folder-{umask:o}")
        os.mkfifo(folder / f"fifo-{umask:o}")
        os.symlink("nowhere", folder / f"link-{umask:o}")

    return make


def test_groups_and_acls_decide_who_may_change(twins):
    twins.give("team/", 0o770, gid=TEAM)
    twins.give("team-file", 0o660, gid=TEAM)
    twins.give("all-but-team", 0o606, gid=TEAM)
    twins.give("granted", 0o600, acl=f"u:{BOB.uid}:rw")
    twins.give("barred", 0o666, acl=f"u:{BOB.uid}:r")
    twins.give("own", 0o600, uid=BOB.uid, gid=BOB.gid)
    for action, name in [(append, "team/new"), (append, "team-file"), (os.unlink, "team/new")]:
        twins.do(BOB, action, name, "EACCES")
        twins.do(MEMBER, action, name)
    twins.do(MEMBER, append, "all-but-team", "EACCES")
    twins.do(BOB, append, "all-but-team")
    twins.do(BOB, append, "granted")
    twins.do(BOB, append, "barred", "EACCES")
    twins.do(BOB, lambda path: path.chmod(0o666), "granted", "EPERM")
    twins.do(BOB, lambda path: os.chown(path, -1, TEAM), "own", "EPERM")
    twins.do(MEMBER, lambda path: os.chown(path, -1, TEAM), "own")
    twins.do(BOB, lambda path: os.chown(path, ALICE.uid, -1), "own", "EPERM")
    twins.assert_shown()


def test_new_names_follow_umask_setgid_folders_and_default_acls(twins):
    twins.give("plain/", 0o777)
    twins.give("setgid/", 0o2777, gid=TEAM)
    twins.give("default/", 0o777, acl=f"d:g:{TEAM}:rwx,d:o::-")
    for folder in ("plain", "setgid", "default"):
        twins.do(BOB, make_each_kind(0o077), folder)
        tree = twins.do(MEMBER, make_each_kind(0o002), folder)
    assert tree["plain/folder-77"][:3] == ("drwx------", BOB.uid, BOB.gid)
    assert tree["setgid/folder-2"][:3] == ("drwxrwsr-x", BOB.uid, TEAM)
    assert tree["default/folder-77"][0] == "drwxrwx---"
    twins.assert_shown()


def test_a_sticky_folder_guards_each_users_names(twins):
    twins.give("sticky/", 0o1777, uid=0)
    twins.give("sticky/hers", 0o666)
    twins.do(BOB, append, "sticky/his")
    twins.do(BOB, os.unlink, "sticky/hers", "EPERM")
    twins.do(BOB, rename, "sticky/hers", "EPERM")
    twins.do(BOB, lambda path: path.rename(path.with_name("hers")), "sticky/his", "EPERM")
    twins.do(ALICE, rename, "sticky/hers")
    twins.do(BOB, os.unlink, "sticky/his")
    twins.assert_shown()


def test_root_changes_only_what_a_squashed_export_lets_it(twins_on, source):
    twins = twins_on(source)
    twins.give("open/", 0o777)
    twins.give("hers", 0o644)
    source.control.root_squash = True
    assert twins.do(ROOT, append, "open/new")["open/new"][1:3] == (65534, 65534)
    twins.do(ROOT, lambda path: os.chown(path, 0, 0), "open/new", "EPERM")
    twins.do(ROOT, lambda path: path.chmod(0o666), "hers", "EPERM")
    for action in (append, shorten, os.unlink):
        twins.do(ROOT, action, "hers", "EACCES")
    twins.do(ALICE, append, "hers")


def append_after_dropping_root(path):
    with open(path, "r+b", buffering=0) as file:
        os.setuid(BOB.uid)
        file.write(b"more")


def allocate(path):
    with open(path, "r+b") as file:
        os.posix_fallocate(file.fileno(), 0, 100)


def test_setuid_bits_are_cleared_as_on_the_source(twins):
    cases = [
        (BOB, append, "-rwxrwxrwx"),
        (BOB, shorten, "-rwxrwxrwx"),
        (BOB, opening(os.O_WRONLY | os.O_TRUNC), "-rwxrwxrwx"),
        (BOB, allocate, "-rwxrwxrwx"),
        (BOB, opening(os.O_WRONLY), "-rwsrwsrwx"),
        (ALICE, lambda path: os.chown(path, -1, ALICE.gid), "-rwxrwxrwx"),
        (ROOT, lambda path: os.chown(path, BOB.uid, -1), "-rwxrwxrwx"),
        (ROOT, append, "-rwsrwsrwx"),
        (ROOT, shorten, "-rwsrwsrwx"),
        (ROOT, append_after_dropping_root, "-rwxrwxrwx"),
    ]
    for number in range(len(cases)):
        twins.give(str(number), 0o6777)
    for number, (user, action, bits) in enumerate(cases):
        assert twins.do(user, action, str(number))[str(number)][0] == bits
    twins.assert_shown()


def test_truncating_needs_the_right_to_write_and_not_ownership(twins):
    twins.give("shared", 0o666)
    twins.give("hers", 0o644)
    # Her descriptor must not lend him its rights.
    with open(twins.mounted / "mounted/hers", "r+b"):
        for action in (opening(os.O_WRONLY | os.O_TRUNC), opening(os.O_TRUNC), shorten, os.utime):
            twins.do(BOB, action, "hers", "EACCES")
            twins.do(BOB, action, "shared")
    twins.do(BOB, lambda path: os.utime(path, (1, 1)), "shared", "EPERM")
    twins.assert_shown()
