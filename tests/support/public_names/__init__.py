"""Lists Croton's public names, as docs/public-names.txt holds them."""

from public_names import command, cpp, python

FILE = cpp.ROOT / "docs/public-names.txt"
HEADING = """\
# Croton's public names. Each is a promise: a later release keeps it, with its meaning.
# Whatever is not listed is private. <Name> is a class that users get but cannot import.
# `tools/dev names` writes this file from the build.
"""
SECTIONS = {"Python": python.listing, "C++": cpp.listing, "Command line": command.listing}


def promised():
    """The lines of each section of the file."""
    sections = (section.strip().splitlines() for section in FILE.read_text().split("\n## ")[1:])
    return {title: lines for title, _blank, *lines in sections}


def rewrite():
    parts = ["\n".join([f"## {title}", "", *listing(), ""]) for title, listing in SECTIONS.items()]
    FILE.write_text("\n".join([HEADING, *parts]))


def differences(promised, found):
    """Says how two listings differ. Empty if they do not."""
    if promised == found:
        return ""
    gone = [f"  - {line}" for line in promised if line not in found]
    new = [f"  + {line}" for line in found if line not in promised]
    report = []
    if gone:
        report += ["Removed or changed. Unless old code still works, that breaks a promise:", *gone]
    if new:
        report += ["Added. Each becomes a promise, so keep private what users do not need:", *new]
    report = report or ["The order differs. For the fields of a struct, that breaks a promise."]
    return "\n".join([*report, "If this is meant, run `tools/dev names`."])
