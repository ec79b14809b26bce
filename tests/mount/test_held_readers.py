"""A reader that has held a file since before its changes follows its size."""

import contextlib
import os

import pytest

from harness import contents


@pytest.fixture
def held(source, mount, passthrough):
    """A warm file's path, and a descriptor that reads it."""
    source.write("file", 5000)
    path = mount(source).warm("file")
    with open(path, "rb") as file:
        yield path, file.fileno()


@pytest.mark.parametrize("by", ["write", "truncate"])
def test_copy_file_range_reaches_a_part_that_is_new(held, by):
    path, reader = held
    with open(path, "r+b") as writer:
        if by == "write":
            os.pwrite(writer.fileno(), b"new", 99_997)
        else:
            writer.truncate(100_000)
        assert os.copy_file_range(reader, writer.fileno(), 10, 99_997, 0) == 3
    assert os.pread(reader, 3, 0) == (b"new" if by == "write" else bytes(3))


def test_the_size_follows_one_change_after_another(held):
    path, reader = held
    for size in (3000, 200_000, 100, 70_000):
        path.write_bytes(b"x" * size)
        assert os.fstat(reader).st_size == size
        assert os.pread(reader, 10, size - 1) == b"x"


def test_copy_file_range_refuses_to_overlap_itself(held):
    path, reader = held
    with open(path, "r+b") as writer, pytest.raises(OSError, match="Invalid argument"):
        os.copy_file_range(reader, writer.fileno(), 3000, 0, 1000)


def test_copy_file_range_from_beyond_a_new_end_copies_nothing(held):
    path, reader = held
    with open(path, "r+b") as writer:
        writer.truncate(500)
        assert os.copy_file_range(reader, writer.fileno(), 3000, 1000, 0) == 0


def test_copy_file_range_stops_at_a_new_end_that_it_moves_itself(source, mount, passthrough):
    source.write("file", 200_000)
    path = mount(source).warm("file")
    with open(path, "rb") as reader, open(path, "r+b") as writer:
        writer.truncate(500)
        assert os.copy_file_range(reader.fileno(), writer.fileno(), 100_000, 100, 150_000) == 400
        assert os.pread(reader.fileno(), 1000, 150_000) == contents("file", 500)[100:]
    assert (source.backing / "file").stat().st_size == 150_400


def test_many_small_files_grow_under_their_readers_in_a_small_cache(source, mount, passthrough):
    names = [f"log-{number}" for number in range(20)]
    source.populate(dict.fromkeys(names, 100))
    mounted = mount(source, "--size", "8M")
    mounted.warm()
    with contextlib.ExitStack() as stack:
        for name in names:
            reader = stack.enter_context(open(mounted / name, "rb", buffering=0))
            with open(mounted / name, "ab") as writer:
                writer.write(b"more")
            assert reader.read() == contents(name, 100) + b"more"
