"""Each of the README's two commands works where nothing is installed."""

import re
import shutil

import pytest

pytestmark = pytest.mark.timeout(3600)


def readme_command(checkout, program):
    return re.search(rf"^    (sudo {program}) ", (checkout / "README.md").read_text(), re.M)[1]


def test_the_quickstart_reads_its_second_epoch_from_the_cache(root, url):
    output = root.run(f"cd emberfs && {readme_command(root.clone(url), 'tools/quickstart')}")
    first, second = re.findall(r"^Epoch .*, (.+) from the source, checksum (\d+)$", output, re.M)
    assert first[0].endswith("MiB")
    assert second == ("0 B", first[1])
    assert root.run("ls -A /var/tmp; findmnt -t fuse.emberfs || true") == ""


def test_the_tests_pass(root, url):
    checkout = root.clone(url)
    kept = root.path.with_name("logs")
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir()
    try:
        output = root.run(f"cd emberfs && {readme_command(checkout, 'tests/run')}")
    finally:
        for log in checkout.glob("build-tests/*.log"):
            shutil.copy(log, kept)
        print(f"The root's logs are in {kept}")
    assert re.fullmatch(r"[1-9]\d+ passed, 0 failed, \d+ skipped", output.splitlines()[-1])
