"""The installed library exports what its headers declare."""

import json
import subprocess

import pytest
from folders import BUILD, PUBLIC_HEADERS

LIBRARY = BUILD / "tools/maintenance/install/libcroton.so"
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "FriendDecl"}
FUNCTIONS = {
    "FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl", "CXXDestructorDecl",
}  # fmt: skip
NEEDS_NO_BODY = {"explicitlyDefaulted", "explicitlyDeleted", "isImplicit", "pure"}


def syntax_trees():
    """One of Clang's for each block of `namespace croton` in the headers."""
    command = ["clang++-19", "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=croton"]
    command += [f"-I{folder}" for folder in PUBLIC_HEADERS]
    headers = [header for folder in PUBLIC_HEADERS for header in folder.rglob("*.hpp")]
    source = "".join(f'#include "{header}"\n' for header in headers)
    dump = subprocess.check_output(command, input=source, text=True)
    return json.loads("[" + dump.replace("\n}\n{", "\n},\n{") + "]")


def functions_without_body(nodes):
    """The private ones too, since inline code calls them."""
    for node in nodes:
        inner = node.get("inner", [])
        has_body = any(part.get("kind") == "CompoundStmt" for part in inner)
        if node.get("kind") in SCOPES:
            yield from functions_without_body(inner)
        elif node.get("kind") in FUNCTIONS and not (has_body or NEEDS_NO_BODY & node.keys()):
            yield node["mangledName"], node["name"]


@pytest.mark.skipif(not LIBRARY.exists(), reason="needs a Meson build folder with the library")
def test_the_library_defines_all_that_the_headers_declare():
    defined = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARY], text=True)
    needed = dict(functions_without_body(syntax_trees()))
    assert len(needed) > 300
    missing = sorted(needed[symbol] for symbol in needed.keys() - defined.split())
    assert not missing, f"declared, but not defined: {', '.join(missing)}"
