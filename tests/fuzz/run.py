"""Run fuzz targets, one at a time. With 0 seconds, only replay the seeds and the regressions."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import regressions
import seeds

# The longest input of each target. Longer seeds are only replayed.
TARGETS = {
    "saved": 8192,
    "onnx": 8192,
    "tflite": 8192,
    "csv": 2048,
    "npy": 1024,
    "idx": 1024,
    "safetensors": 4096,
    "text": 256,
}
# An input that takes more than this is a finding.
BOUNDS = ["-timeout=25", "-malloc_limit_mb=256", "-rss_limit_mb=3072"]


def write_seeds(programs: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    seeds.write(folder)
    subprocess.run([programs / "write_seeds", folder], check=True)
    for number, case in enumerate(regressions.CASES):
        (folder / case.target / f"regression{number}").write_bytes(case.contents)


def run(program: Path, work: Path, seconds: int) -> bool:
    target = program.name
    log, own_seeds = work / f"{target}.log", work / "seeds" / target
    commands = [[program, *sorted(own_seeds.iterdir())]]
    if seconds > 0:
        corpus = work / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        options = [f"-max_total_time={seconds}", f"-max_len={TARGETS[target]}", *BOUNDS]
        options += [f"-artifact_prefix={work}/{target}-", "-close_fd_mask=2"]
        commands.append([program, *options, corpus, own_seeds])
    # Freed memory is kept to find its use, and would otherwise count towards the limit.
    environment = {"ASAN_OPTIONS": "quarantine_size_mb=64", **os.environ}
    for command in commands:
        with log.open("w") as file:
            done = subprocess.run(
                command, stdout=file, stderr=file, cwd=work / "seeds/external", env=environment
            )
        text = log.read_text(errors="replace")
        if done.returncode != 0:
            print(f"{text[-8000:]}\n{target}: failed; see {log}")
            return False
    if totals := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text):
        print(f"{target}: clean after {int(totals[1]):,} runs, which reached {totals[2]} edges")
    else:
        print(f"{target}: replayed {len(commands[0]) - 1} files")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, in which fuzzers is built")
    parser.add_argument("words", nargs="*", metavar="[SECONDS] TARGET", help="by default 600, all")
    arguments = parser.parse_args()
    targets = arguments.words
    seconds = int(targets.pop(0)) if targets and targets[0].isdigit() else 600
    if unknown := set(targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}, only {', '.join(TARGETS)}")
    programs = arguments.build.resolve() / "tests/fuzz"
    work = arguments.build.resolve() / "fuzz"
    write_seeds(programs, work / "seeds")
    outcomes = [run(programs / target, work, seconds) for target in targets or TARGETS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
