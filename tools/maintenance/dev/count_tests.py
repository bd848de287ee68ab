#!/usr/bin/env python3
"""Print "N passed, N failed, N skipped" for Meson's and pytest's logs; fail if any case did."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

DOCTEST_SUMMARY = re.compile(r"test cases: +\d+ \| +(\d+) passed \| +(\d+) failed \| +(\d+) skip")


def meson_outcomes(log: Path) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for line in log.read_text(encoding="utf-8").splitlines():
        program = json.loads(line)
        result = program["result"]
        # A program that does not use doctest is one case.
        summaries = DOCTEST_SUMMARY.findall(program.get("stdout", ""))
        counts = summaries[-1] if summaries else (result == "OK", 0, result == "SKIP")
        passed, failed, skipped = map(int, counts)
        failed = max(failed, result not in ("OK", "SKIP"))
        outcomes.update(passed=passed, failed=failed, skipped=skipped)
    return outcomes


def pytest_outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def pytest_outcomes(log: Path) -> Counter[str]:
    return Counter(map(pytest_outcome, ElementTree.parse(log).iter("testcase")))


def main(*logs_and_statuses: str) -> int:
    total: Counter[str] = Counter()
    for log, status in zip(map(Path, logs_and_statuses[::2]), logs_and_statuses[1::2], strict=True):
        read = meson_outcomes if log.suffix == ".json" else pytest_outcomes
        found = read(log) if log.exists() else Counter()
        if status != "0" and not found["failed"]:
            found["failed"] = 1  # The runner itself crashed.
        total += found
    print(", ".join(f"{total[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
