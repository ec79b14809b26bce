"""Counts of tests, and how to read them from each kind of report."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Result:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Result") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped
        self.notes += other.notes

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def read_pytest_report(report: Path) -> Result:
    result = Result()
    for case in ElementTree.parse(report).iter("testcase"):
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            result.failed += 1
        elif skipped is not None:
            result.skipped += 1
            result.notes.append(f"skipped in {case.get('classname')}: {skipped.get('message')}")
        else:
            result.passed += 1
    return result


def read_meson_report(report: Path) -> Result:
    """Counts the Check tests inside each program that meson ran."""
    result = Result()
    for line in report.read_text(errors="replace").splitlines():
        program = json.loads(line)
        summary = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", program["stdout"])
        checks, failures, errors = map(int, summary.groups()) if summary else (0, 0, 0)
        result.passed += checks - failures - errors
        result.failed += max(failures + errors, int(program["result"] != "OK"))
    return result
