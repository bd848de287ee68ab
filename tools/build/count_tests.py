#!/usr/bin/env python3
"""Print "N passed, N failed" for the test cases in Meson's and pytest's logs; fail if any did."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

DOCTEST_SUMMARY = re.compile(r"test cases: +\d+ \| +(\d+) passed \| +(\d+) failed")


def meson_outcomes(log: Path) -> Iterator[bool]:
    for line in log.read_text(encoding="utf-8").splitlines():
        program = json.loads(line)
        if program["result"] == "SKIP":
            continue
        summaries = DOCTEST_SUMMARY.findall(program.get("stdout", ""))
        # A program that does not use doctest is one case.
        passed, failed = map(int, summaries[-1] if summaries else (program["result"] == "OK", 0))
        yield from [True] * passed
        yield from [False] * max(failed, program["result"] != "OK")


def pytest_outcomes(log: Path) -> Iterator[bool]:
    for case in ElementTree.parse(log).iter("testcase"):
        tags = {child.tag for child in case}
        if "skipped" not in tags:
            yield not tags & {"failure", "error"}


def main(*logs_and_statuses: str) -> int:
    outcomes: list[bool] = []
    for log, status in zip(map(Path, logs_and_statuses[::2]), logs_and_statuses[1::2], strict=True):
        read = meson_outcomes if log.suffix == ".json" else pytest_outcomes
        found = list(read(log)) if log.exists() else []
        if status != "0" and all(found):
            found.append(False)  # The runner itself crashed.
        outcomes += found
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
