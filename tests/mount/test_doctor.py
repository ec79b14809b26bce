"""emberfs doctor, on set-ups that really have each fault."""

import json
import os
import resource
import subprocess

from harness import ALICE, MIB, NOBODY, assert_refused, emberfs, mount_table
from harness.product import program


def parse(done):
    report = json.loads(done.stdout)
    for finding in report["findings"]:
        assert (finding["level"] == "ok") == (finding["remedy"] is None), finding
    assert (done.returncode != 0) == (report["problems"] > 0), report
    return report["findings"]


def doctor(*arguments, timeout="2m", expect=None, **options):
    return parse(
        emberfs("doctor", *arguments, "--json", "--timeout", timeout, expect=expect, **options)
    )


def doctor_under(*wrapper):
    command = [*wrapper, program(), "doctor", "--json"]
    return parse(subprocess.run(command, capture_output=True, check=False, timeout=120))


def assert_found(findings, check, level, text=""):
    assert any(
        (each["check"], each["level"]) == (check, level)
        and text in f"{each['message']} {each['remedy']}"
        for each in findings
    ), findings


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 512))


def test_without_a_mount_the_machine_is_examined():
    findings = doctor()
    checks = {each["check"] for each in findings}
    assert checks == {"kernel", "fuse", "io_uring", "privileges", "descriptors", "cache"}
    assert_found(findings, "fuse", "ok")
    assert_found(findings, "privileges", "ok")


def test_an_old_kernel_and_missing_capabilities_are_problems():
    # setarch would otherwise turn on again the randomisation that a sanitizer may not bear.
    findings = doctor_under("setarch", "--uname-2.6", "--addr-no-randomize")
    assert_found(findings, "kernel", "problem", "4.20")
    for name in ("sys_admin", "setuid"):
        findings = doctor_under("setpriv", f"--bounding-set=-{name}", f"--inh-caps=-{name}")
        assert_found(findings, "privileges", "problem", f"CAP_{name.upper()}")


def test_an_ordinary_user_learns_what_they_lack(workspace):
    device = workspace.path / "closed"
    device.touch(mode=0o600)
    mount_table.attach("--bind", device, "/dev/fuse")
    try:
        environment = {**os.environ, "PATH": "/absent"}
        findings = doctor(user=ALICE, env=environment, preexec_fn=few_descriptors, expect=1)
    finally:
        mount_table.detach("/dev/fuse")
    assert_found(findings, "fuse", "problem", "chmod")
    assert_found(findings, "privileges", "problem", "fuse3")
    assert_found(findings, "descriptors", "warning", "only 512")


def test_a_place_for_a_cache_is_judged_before_it_exists(workspace, source):
    def judged(folder):
        return doctor("--cache", folder / "not/yet")

    assert_found(judged(workspace.disk(16 * MIB)), "cache", "ok", "ext4")
    assert_found(judged(source.path), "cache", "warning", "FUSE")
    assert_found(judged(workspace.memory_folder("ro")), "cache", "problem", "read-only")
    assert_found(judged(workspace.memory_folder("nr_inodes=50")), "cache", "warning", "inodes")
    small = workspace.memory_folder("size=1M")
    (small / "filler").write_bytes(bytes(MIB))
    findings = judged(small)
    assert_found(findings, "cache", "warning", "RAM")
    assert_found(findings, "cache", "warning", "nearly full")
    assert not (small / "not").exists()
    assert_found(doctor("--source", small / "absent", expect=1), "source", "problem")


def test_a_users_mount_over_a_slow_source_gets_its_warnings(workspace, source, mount):
    mounted = mount(source, "--no-io-uring", user=NOBODY, preexec_fn=few_descriptors)
    source.control.set_latency(0.2, "getattr")
    findings = doctor(mounted.path, user=NOBODY)
    assert_found(findings, "daemon", "ok")
    assert_found(findings, "source", "warning", "preload")
    assert_found(findings, "privileges", "warning", "mount as root")
    assert_found(findings, "descriptors", "warning", "only 512")
    assert_found(findings, "read-ahead", "warning", "read_ahead_kb")
    assert_found(findings, "io_uring", "note", "--no-io-uring")
    source.control.heal()
    assert_found(doctor(user=ALICE, expect=0), "daemon", "note", "private")


def test_every_mount_is_examined_once_and_names_stay_text(workspace, plain_source, mount):
    odd = workspace.path / "two\nlines\x1b[2J"
    odd.mkdir()
    first, second = mount(plain_source), mount(plain_source, path=odd)
    first.kill_worker()
    bound = workspace.folder("bound")
    mount_table.attach("--bind", first.path, bound)
    try:
        findings = doctor(user=ALICE)
    finally:
        mount_table.detach(bound)
    text = emberfs("doctor", ".", "--timeout=2m", cwd=odd, expect=None).stdout
    examined = [each["path"] for each in findings if each["check"] == "read-ahead"]
    assert examined == [str(first.path), str(second.path)]
    assert_found(findings, "daemon", "warning", "worker_restarts is 1")
    assert_found(findings, "privileges", "ok")
    assert "two\\x0alines\\x1b[2J" in text
    assert str(first.path) not in text


def test_a_source_and_a_disk_that_hang_are_named(workspace, source, mount):
    disk = workspace.counting_source()
    mounted = mount(source, cache=disk.path / "cache")
    source.control.unkillable = disk.control.unkillable = 1
    with source.control.hanging(), disk.control.hanging():
        findings = doctor(mounted.path, timeout="0.3s", expect=1)
        planned = doctor("--source", source.path, "--cache", disk.path, timeout="0.3s")
        assert_refused(emberfs("doctor", source.path / "x", "--timeout=0.3s", expect=1), "findmnt")
    for check in ("source", "cache"):
        assert_found(findings, check, "problem")
        assert_found(planned, check, "problem", "no answer within 0.3 s")


def test_a_dead_daemon_and_a_missing_mount_exit_with_4(workspace, source, mount):
    mounted = mount(source)
    mounted.kill_daemon()
    findings = doctor(mounted.path, expect=4)
    assert_found(findings, "daemon", "problem", "emberfs unmount")
    assert "source" in {each["check"] for each in findings}
    assert_refused(emberfs("doctor", workspace.path, expect=4), workspace.path)
    assert_refused(emberfs("doctor", "--cache=", expect=2), "empty")
    assert_refused(emberfs("doctor", "--timeout", "soon", expect=2), "soon")
    assert_refused(emberfs("doctor", mounted.path, "--cache", "/", expect=2), "MOUNTPOINT")
