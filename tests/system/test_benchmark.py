"""The benchmark runs from end to end. Its figures mean nothing at this size, and are not judged."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from bench.rows import ROWS
from bench.training import MOST_ACCELERATORS, most_fed
from harness import assert_refused
from harness.isolation import build_folder

RUN = Path(__file__).parents[1] / "bench/run"


def bench(*arguments):
    return subprocess.run([RUN, *arguments], capture_output=True, text=True, check=False)


def test_every_row_is_measured_and_can_be_shown_again(workspace):
    saved, chart = workspace.path / "saved.json", workspace.path / "chart.svg"
    done = bench(
        *"--no-drop --size-mib 2 --rounds 1 --seconds 0.01 --subject emberfs".split(),
        *("--build", build_folder(), "--folder", workspace.folder("bench")),
        *("--save", saved),
    )
    assert done.returncode == 0, done.stderr

    results = json.loads(saved.read_text())
    left_out = {reason.partition(",")[0] for reason in results["left_out"]}
    assert left_out <= {"dataloader", "first-sequential-tuned"}
    expected = {
        (row.name, subject)
        for row in ROWS
        for subject in row.subjects
        if subject in (row.against, "emberfs") and row.name not in left_out
    }
    assert {(figure["row"], figure["subject"]) for figure in results["figures"]} == expected
    assert [each["subject"] for each in results["memory"]] == ["emberfs"]
    assert [each["subject"] for each in results["training"]] == ["native", "emberfs"]

    assert bench("--load", saved, "--chart", chart).stdout == done.stdout
    assert ROWS[0].title in ElementTree.parse(chart).getroot().itertext()
    assert "| warm | emberfs |" in bench("--load", saved, "--markdown").stdout
    assert_refused(bench("--load", os.devnull), os.devnull, "--save")


def test_the_search_finds_the_most_accelerators_that_are_fed():
    for capacity in (0.5, 1, 7, 30, 1000):
        for guess in (0, 8, 100):
            found = most_fed(lambda count, most=capacity: min(most / count, 1), guess)
            assert found == min(int(capacity / 0.9), MOST_ACCELERATORS)
