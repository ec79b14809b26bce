"""Names that change in a tight loop while others use them."""

import contextlib
import os

import pytest

from harness import READERS, Crowd, assert_contents, contents, version_of

pytestmark = [pytest.mark.racing, pytest.mark.usefixtures("passthrough", "revalidate")]

ROUNDS = int(os.environ.get("EMBERFS_RACE_ROUNDS", "40"))


def size_of(version):
    return 5000 + version % 7 * 3000


def assert_whole(data):
    assert_contents(data, "file", size_of(version_of(data)), version_of(data))


def test_a_name_that_is_renamed_over_always_has_one_whole_version(source, mount):
    def publish(version):
        with open(mounted / "draft", "wb", buffering=0) as draft:
            draft.write(contents("file", size_of(version), version))
            if version % 2:
                os.rename(mounted / "draft", path)
        if not version % 2:
            os.rename(mounted / "draft", path)
        path.chmod(0o640 + version % 2 * 4)
        assert version_of(path.read_bytes()) == version

    def use(index, _):
        if index == 0:
            assert path.stat().st_size in map(size_of, range(7))
        else:
            assert_whole(READERS["shared-map" if index == 1 else "read"](path))

    source.write("file", size_of(1))
    mounted = mount(source)
    path = mounted.warm("file")
    with Crowd(4, use) as users:
        users.advance()
        for version in range(2, ROUNDS):
            publish(version)
        users.advance()


def test_a_name_that_comes_and_goes_is_there_or_missing(source, mount):
    def use(index, _):
        if index == 0:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT))
            return
        with contextlib.suppress(FileNotFoundError):
            if index == 1:
                assert path.stat().st_size in (0, 4)
            else:
                assert path.read_bytes() in (b"", b"lock")

    path = mount(source) / "lock"
    with Crowd(4, use) as users:
        for _ in range(ROUNDS):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
                file.write(b"lock")
            path.unlink()
        users.advance()


def test_work_goes_on_in_a_folder_whose_parent_is_being_renamed(source, mount):
    def opener(name, flags):
        return os.open(name, flags, dir_fd=folder)

    def work(index, number):
        draft, name = f"draft-{index}", f"result-{index}"
        with open(draft, "xb", opener=opener) as file:
            file.write(contents(name, 100, number))
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        os.chmod(name, 0o600, dir_fd=folder)
        with open(name, "rb", opener=opener) as file:
            assert_contents(file.read(), name, 100, number)
        with open("input", "rb", opener=opener) as file:
            assert_contents(file.read(), "0/job/input", 5000)
        os.unlink(name, dir_fd=folder)

    source.write("0/job/input", 5000)
    mounted = mount(source)
    folder = os.open(mounted.warm("0/job"), os.O_RDONLY)
    try:
        with Crowd(3, work) as workers:
            for number in range(ROUNDS):
                os.rename(mounted / str(number), mounted / str(number + 1))
                if number % 10 == 0:
                    workers.advance(1)
    finally:
        os.close(folder)
    for root in (mounted.path, source.backing):
        assert os.listdir(root / f"{ROUNDS}/job") == ["input"]
