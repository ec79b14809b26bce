"""Runs pytest on this folder inside the guest, and ends as that did."""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import kernel, machine, nfs

LIMIT_SECONDS = 1700
NO_KERNEL = "there is no guest kernel; tools/install-packages guest fetches it on Debian 12, amd64"
SKIPPED_REPORT = (
    f'<testsuite><testcase classname="guest"><skipped message="{NO_KERNEL}"/></testcase>'
    "</testsuite>"
)
# Looking for plugins alone takes seconds under emulation.
PYTEST = (
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -B -m pytest -p pytest_timeout -p no:cacheprovider "
    "-q --color=no --tb=short --durations=5 --junitxml=/shared/report.xml tests/guest"
)


def main():
    parser = argparse.ArgumentParser(prog="python3 -m guest", epilog="Other options go to pytest.")
    parser.add_argument("--report", type=Path, help="where to put the JUnit report")
    arguments, for_pytest = parser.parse_known_args()
    if not kernel.PACKAGE.exists():
        if not arguments.report:
            return NO_KERNEL
        arguments.report.write_text(SKIPPED_REPORT)
        return 0

    script = f"cd /checkout; {PYTEST} {shlex.join(for_pytest)}; echo $? >/shared/status"
    with tempfile.TemporaryDirectory(prefix="emberfs-shared-") as name:
        shared = Path(name)
        try:
            machine.boot(script, shared, LIMIT_SECONDS, nfs.MODULES)
        except subprocess.SubprocessError as error:
            return f"the guest failed: {error}"
        if not (shared / "status").exists():
            return "the guest stopped before its tests ended; see its console above"
        if arguments.report and (shared / "report.xml").exists():
            shutil.copy(shared / "report.xml", arguments.report)
        return int((shared / "status").read_text())


sys.exit(main())
