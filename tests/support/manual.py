"""Runs the fenced blocks of a page of the manual, in order, in the current folder.

python   Runs in one namespace, which has `np` and `ct` unless the page imports Croton itself.
cpp      Is a program if it has a main. The other blocks of a page are the statements of one main.
c        Compiles without warnings. With a main, it is linked with what it includes, and run.
sh       Runs in Bash, with the repository's path in $REPOSITORY.
text     Is what the block before it printed. `...` stands for any text.

A block whose first line is a comment with a file's name is only written to that file, for a later
command to use. A block inside an HTML comment runs too, and so makes what a reader would have.
A comment on the line before a block changes its treatment:

<!-- fails -->            It must raise Croton's error, or exit with a status other than 0.
<!-- from PATH -->        It is quoted from that file of the repository.
<!-- not run: REASON -->  Only its syntax is checked.
"""

import ast
import doctest
import os
import re
import shlex
import subprocess
import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import croton as ct

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(
    r"^(?:<!-- (?P<mark>[^\n]*) -->\n)?```(?P<language>[^\n]*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
CPP = ["clang++-19", "-std=c++20"]
CPP_PREFACE = "#include <croton/croton.hpp>\n#include <iostream>\nnamespace ct = croton;\n"
C = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fopenmp", "-I.", "-Iout"]


@dataclass
class Block:
    line: int
    language: str
    text: str
    mark: str

    @property
    def runs(self):
        return self.mark in ("", "fails")

    @property
    def file(self):
        name = re.match(r"(?:#|//|/\*) (\w+\.(?:py|c|cpp|txt))(?: \*/)?\n", self.text)
        return name and name[1]

    @property
    def is_statements(self):
        return self.language == "cpp" and self.runs and not self.file and "main(" not in self.text


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            text.count("\n", 0, found.start("text")),
            found["language"],
            found["text"],
            found["mark"] or "",
        )
        for found in FENCE.finditer(text)
    ]


def call(*command, text=None):
    subprocess.run([*map(str, command)], input=text, text=True, check=True, timeout=300)


def printed_by(action):
    """What this process and its children print during `action`, and the exception, if any."""
    with tempfile.TemporaryFile("w+") as log:
        saved = os.dup(1), os.dup(2)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        error = None
        try:
            action()
        except Exception as raised:
            error = raised
            print(*traceback.format_exception_only(error), end="")
        for number, original in enumerate(saved, 1):
            os.dup2(original, number)
            os.close(original)
        log.seek(0)
        return log.read(), error


class Page:
    def __init__(self, path, precompiled):
        self.blocks = blocks_of(path)
        self.precompiled = precompiled
        self.names = {"__name__": "__main__"}
        if not any("import croton" in block.text for block in self.blocks):
            self.names.update(np=np, ct=ct)
        self.printed = None

    def python(self, block):
        exec(compile(block.text, "example.py", "exec"), self.names)

    def sh(self, block):
        installs = re.search(r"\b(sudo|apt(-get)?|pip|meson)\s", block.text)
        assert not installs, "a block that installs must be marked as not run"
        call("bash", "-euo", "pipefail", "-c", block.text)

    def c(self, block):
        Path("snippet.c").write_text(block.text)
        if "main(" not in block.text:
            return call(*C, "-c", "snippet.c")
        included = re.findall(r'#include "(\w+)\.h"', block.text)
        call(*C, "snippet.c", *(next(Path().rglob(f"{name}.c")) for name in included), "-lm")
        return call("./a.out")

    def cpp(self, block):
        source, options = block.text, []
        if block.is_statements:
            batch = [other for other in self.blocks if other.is_statements]
            if block is not batch[-1]:
                return
            # Each opens a scope, in which it sees the names before it and may use them again.
            statements = "".join(f"{{\n#line {other.line + 1}\n{other.text}" for other in batch)
            source = f"int main() {statements}{'}' * len(batch)}"
            options = ["-include-pch", self.precompiled]
        Path("snippet.cpp").write_text(source)
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "croton"], text=True)
        call(*CPP, *options, "snippet.cpp", *shlex.split(flags))
        call("./a.out")

    def compare(self, block, printed):
        assert printed is not None, "the block before it has not run"
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        same = doctest.OutputChecker().check_output(block.text, printed, flags)
        assert same, f"the block before it printed:\n{printed}"

    def write(self, block):
        commands = [b.text for b in self.blocks if b.line > block.line and b.language == "sh"]
        assert block.file in "".join(commands), "no later command uses the file"
        Path(block.file).write_text(block.text)

    def run(self, block):
        assert block.language in ("python", "sh", "c", "cpp"), "this language needs a mark"
        self.printed, error = printed_by(lambda: getattr(self, block.language)(block))
        if block.mark == "fails":
            assert isinstance(error, ct.Error | subprocess.CalledProcessError), self.printed
        elif error:
            raise AssertionError(self.printed) from error

    def check_marked(self, block):
        if block.mark.startswith("from "):
            source = (ROOT / block.mark.removeprefix("from ")).read_text()
            assert " ".join(block.text.split()) in " ".join(source.split()), "the file has changed"
            return
        assert block.mark.startswith("not run: "), "the mark is unknown"
        if block.language == "python":
            ast.parse(block.text)
        elif block.language == "sh":
            call("bash", "-n", text=block.text)

    def take(self, block):
        printed, self.printed = self.printed, None
        if not block.runs:
            self.check_marked(block)
        elif block.language == "text":
            self.compare(block, printed)
        elif block.file:
            self.write(block)
        else:
            self.run(block)


if __name__ == "__main__":
    page = Page(Path(sys.argv[1]), sys.argv[2])
    for block in page.blocks:
        try:
            page.take(block)
        except Exception as error:
            error.add_note(f"in the block at {sys.argv[1]}:{block.line}")
            raise
