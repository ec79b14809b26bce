"""The unit, as systemd itself reads it. tests/boot runs it."""

import re
import subprocess

from harness.isolation import build_folder


def test_systemd_finds_no_fault_in_the_unit(workspace):
    text = (build_folder() / "systemd/emberfs@.service").read_text()
    # The programs are not installed.
    for folder, name in (("daemon", "emberfsd"), ("tools", "emberfs")):
        text = re.sub(f'="[^"]*/{name}"', f'="{build_folder()}/{folder}/{name}"', text)
    unit = workspace.path / "emberfs@data.service"
    unit.write_text(text)
    command = ["systemd-analyze", "verify", "--man=no", unit]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # It also reads this machine's own units, whose faults are not ours.
    assert "emberfs" not in done.stderr + done.stdout
    assert done.returncode == 0, done.stderr
