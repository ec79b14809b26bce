"""Each step is repeated, with one more call failing each time, until no call is left to fail."""

import os
import sys

import pytest

from sweep.plan import KINDS
from sweep.workload import SIZES, Workload

# Far fewer than there are: a sweep that fails to inject must not pass.
LEAST_SITES = 10
LIMIT_SECONDS = int(os.environ.get("EMBERFS_RUN_SECONDS", "1200"))


def is_healthy(workload):
    """Asked between faults, when it must answer. A failed disk would hide the calls behind it."""
    stats = workload.request("stats")
    assert "signal" not in workload.log()
    return stats["disks"][0]["state"] == "ok"


def sweep_steps(workload):
    for step in workload.steps:
        while workload.plan.strikes_during(step):
            if not is_healthy(workload):
                return


def strikes_in_one_mount(workload):
    plan = workload.plan
    before = plan.strikes
    if not plan.strikes_during(workload.mount):
        assert workload.process, "the mount was refused for no fault"
        sweep_steps(workload)
    if workload.process:
        workload.check(*SIZES)
        workload.check_folder()
        plan.strikes_during(workload.unmount)
    return plan.strikes > before


@pytest.mark.timeout(LIMIT_SECONDS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_failing_call_gives_a_crash_a_leak_or_a_wrong_byte(workspace, kind):
    workload = Workload(workspace, kind)
    try:
        while strikes_in_one_mount(workload):
            workload.empty_cache()
        workload.options = ["--no-passthrough", "--no-io-uring", "--revalidate", "never"]
        while strikes_in_one_mount(workload):
            pass
    finally:
        workload.abandon()
        print(workload.log(), file=sys.stderr)
    sites = workload.plan.failed_sites()
    print(f"{kind}: {workload.plan.strikes} calls failed at {sites} sites")
    assert sites >= LEAST_SITES
