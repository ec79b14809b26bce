"""File contents that name their file, version and offset, so that zeros and blends show."""

import os
import struct
import zlib

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_RECORD = struct.Struct("<IIQ")
_BLOCK_BYTES = 256


def contents(name, size, version=1, offset=0):
    """The size bytes from offset on. A block repeats one record: name's CRC, version, offset."""
    tag = zlib.crc32(os.fsencode(name))
    skipped = offset % _BLOCK_BYTES
    repeats = _BLOCK_BYTES // _RECORD.size
    starts = range(offset - skipped, offset + size, _BLOCK_BYTES)
    blocks = b"".join([_RECORD.pack(tag, version, start) * repeats for start in starts])
    return blocks[skipped : skipped + size]


def version_of(data):
    """The version that the first record claims."""
    return _RECORD.unpack_from(data)[1]


def describe(data):
    """What the first record says."""
    if len(data) < _RECORD.size:
        return repr(bytes(data))
    if not any(data[: _RECORD.size]):
        return "zeros"
    return "file {:08x}, version {}, offset {}".format(*_RECORD.unpack_from(data))


def assert_same(data, expected, what="data"):
    """Like ==, but the failure is one short line however long the data are."""
    if data == expected:
        return
    step = _RECORD.size
    for at in range(0, max(len(data), len(expected)), step):
        got, wanted = data[at : at + step], expected[at : at + step]
        if got != wanted:
            raise AssertionError(
                f"{what}: {len(data)} bytes for {len(expected)}; "
                f"byte {at} holds {describe(got)} in place of {describe(wanted)}"
            )


def assert_contents(data, name, size, version=1, offset=0):
    assert_same(data, contents(name, size, version, offset), f"{name!r} from {offset}")
