"""Each caller is checked as themselves, whatever is cached and whoever cached it."""

import os
import subprocess

import pytest

from harness import ALICE, BOB, as_user, assert_contents

TEAM = 41500
MEMBER = BOB._replace(groups=(TEAM,))

pytestmark = pytest.mark.parametrize("mode", ["always", "never"])


def assert_only(allowed, denied, mounted, name):
    """Holds cold, warm and after a remount, each time just after the allowed user's read."""
    path = mounted / name
    with pytest.raises(PermissionError):
        as_user(denied, path.read_bytes)
    for state in ("cold", "warm", "remounted"):
        if state == "warm":
            mounted.wait_for_stats(cached_files=1)
        if state == "remounted":
            mounted.remount()
        assert_contents(as_user(allowed, path.read_bytes), name, 5000)
        assert as_user(allowed, os.access, path, os.R_OK)
        with pytest.raises(PermissionError):
            as_user(denied, path.read_bytes)
        assert not as_user(denied, os.access, path, os.R_OK)


def test_a_private_file_stays_private(source, mount, passthrough, mode):
    source.write("file", 5000, mode=0o600, owner=ALICE)
    assert_only(ALICE, BOB, mount(source, "--revalidate", mode), "file")


def test_a_supplementary_group_gives_access(source, mount, passthrough, mode):
    os.chown(source.write("file", 5000, mode=0o640), 0, TEAM)
    assert_only(MEMBER, BOB, mount(source, "--revalidate", mode), "file")


@pytest.mark.parametrize(("bits", "rule"), [(0o600, f"u:{ALICE.uid}:r"), (0o644, f"u:{BOB.uid}:-")])
def test_an_acl_gives_and_takes_access(source, mount, mode, bits, rule):
    subprocess.run(["setfacl", "-m", rule, source.write("file", 5000, mode=bits)], check=True)
    assert_only(ALICE, BOB, mount(source, "--revalidate", mode), "file")


def test_a_private_folder_hides_the_public_files_in_it(source, mount, passthrough, mode):
    source.write("home/inner/file", 5000)
    os.chown(source.backing / "home", ALICE.uid, ALICE.gid)
    (source.backing / "home").chmod(0o700)
    mounted = mount(source, "--revalidate", mode)
    assert_only(ALICE, BOB, mounted, "home/inner/file")
    for call, name in [(os.stat, "home/inner/file"), (os.listdir, "home"), (os.chdir, "home")]:
        as_user(ALICE, call, mounted / name)
        with pytest.raises(PermissionError):
            as_user(BOB, call, mounted / name)


def test_root_is_squashed_where_the_source_squashes_it(source, mount, mode):
    source.write("file", 5000, mode=0o600, owner=ALICE)
    source.control.root_squash = True
    assert_only(ALICE, None, mount(source, "--revalidate", mode), "file")


def test_access_that_was_taken_away_ends(source, mount, passthrough, mode):
    backing = source.write("file", 5000)
    mounted = mount(source, "--revalidate", mode)
    as_user(BOB, mounted.warm("file").read_bytes)
    backing.chmod(0o600)
    if mode == "never":
        mounted.cli("refresh", mounted / "file")
    with pytest.raises(PermissionError):
        as_user(BOB, (mounted / "file").read_bytes)


def test_commands_tell_a_user_nothing_of_files_closed_to_them(source, mount, mode):
    source.write("home/secret-name", 5000, owner=ALICE)
    os.chown(source.backing / "home", ALICE.uid, ALICE.gid)
    (source.backing / "home").chmod(0o700)
    mounted = mount(source, "--revalidate", mode)
    mounted.cli("preload", mounted / "home", user=BOB, expect=1)
    assert source.control.read_bytes == 0

    mounted.cli("preload", mounted / "home", user=ALICE)
    assert "secret-name" in mounted.cli("status", mounted.path, "--list", user=ALICE).stdout
    told = mounted.cli("status", mounted.path, "--list", user=BOB, expect=None)
    assert "secret-name" not in told.stdout + told.stderr
