"""The command's subcommands, arguments and flags, from its help."""

import re
import subprocess
import sys


def listing(*words):
    text = subprocess.check_output([sys.executable, "-m", "croton", *words, "--help"], text=True)
    name = " ".join(["croton", *words])
    lines = [name]
    for title, body in re.findall(r"^(\w+):\n((?: .*\n)+)", text, re.MULTILINE):
        for word, choices in re.findall(r"^  (\S+)(?: \S*?(\{\S*\}))?", body, re.MULTILINE):
            if title == "Subcommands":
                lines += listing(*words, word)
            elif word != "-h,--help":
                argument = word.upper() if title == "Positionals" else word
                lines.append(f"{name} {argument} {choices}".strip())
    return lines
