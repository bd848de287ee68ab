"""The public headers' declarations, from Clang's syntax tree."""

import functools
import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
FOLDERS = [*ROOT.glob("[!.]*/include"), *ROOT.glob("[gt]*/*/include")]
HEADERS = sorted(f"#include <{h.relative_to(f)}>" for f in FOLDERS for h in f.rglob("*.hpp"))
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
FUNCTIONS |= {"CXXDestructorDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl"}


@functools.cache
def namespaces():
    """One tree for each block of `namespace croton` in the headers."""
    command = ["clang++-19", "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=croton"]
    dump = subprocess.check_output(
        command + [f"-I{folder}" for folder in FOLDERS],
        input="\n".join(HEADERS),
        text=True,
    )
    file = None

    def with_file(node):  # Clang names a location's file only where it changes.
        nonlocal file
        if "offset" in node:
            file = node.setdefault("file", file)
        return node

    return json.loads("[" + dump.replace("\n}\n{", "\n},\n{") + "]", object_hook=with_file)


def source_of(node, begin=None):
    begin, end = begin or node["range"]["begin"], node["range"]["end"]
    text = Path(begin["file"]).read_bytes()[begin["offset"] : end["offset"] + end["tokLen"]]
    return " ".join(text.decode().split())


def children(node, *kinds):
    return [child for child in node.get("inner", ()) if child.get("kind") in kinds]


def declarations(scope):
    """What is written in a namespace or class, each with whether it is public."""
    is_public = scope.get("tagUsed") != "class"
    for node in scope.get("inner", ()):
        if node["kind"] == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif node["kind"] == "FriendDecl":
            for friend in children(node, *FUNCTIONS):
                # Without parameters, only a declaration outside the class can be found.
                yield friend | {"friend": True}, bool(children(friend, "ParmVarDecl"))
        elif node["kind"] in TEMPLATES:
            yield children(node, "CXXRecordDecl", *FUNCTIONS)[0] | {"template": True}, is_public
        elif node["kind"].endswith("Decl") and not node.get("isImplicit"):
            yield node, is_public


def everything(scope):
    for node, _ in declarations(scope):
        yield node
        if node["kind"] in ("NamespaceDecl", "CXXRecordDecl"):
            yield from everything(node)


@functools.cache
def detail_classes():
    return {
        f"detail::{node['name']}": node
        for tree in namespaces()
        for scope in everything(tree)
        if scope.get("name") == "detail"
        for node in everything(scope)
        if node.get("completeDefinition")
    }


def function_line(scope, node):
    result, qualifiers = re.fullmatch(
        r"(.*?) ?\(.*\)( const)?.*", node["type"]["qualType"]
    ).groups()
    parameters = ", ".join(map(source_of, children(node, "ParmVarDecl")))
    name = node["name"]
    if node["kind"] in ("CXXConstructorDecl", "CXXDestructorDecl"):
        name, result = "~" * name.startswith("~") + scope.split("::")[-1], ""
    marks = [mark for mark in ("template", "friend", "virtual") if node.get(mark)]
    marks += ["static"] * (node.get("storageClass") == "static")
    marks += ["deleted"] * node.get("explicitlyDeleted", False)
    line = f"{scope}::{name}({parameters}){qualifiers or ''}" + (f" -> {result}" if result else "")
    return line + (f" [{', '.join(marks)}]" if marks else "")


def class_lines(path, node):
    """A base in `detail` gives its members and its own bases to the class."""
    lines = scope_lines(path, node)
    bases = [base["type"]["qualType"] for base in node.get("bases", ())]
    while bases and (base := detail_classes().get("detail::" + bases[0].split("::")[-1])):
        constructor = f"{path}::{path.split('::')[-1]}("
        lines += [line for line in scope_lines(path, base) if not line.startswith(constructor)]
        bases = [further["type"]["qualType"] for further in base.get("bases", ())]
    own_name = re.compile(rf"(?<=-> ){node['name']}<.*>")
    lines = [own_name.sub(path.split("::")[-1], line) for line in lines]
    return [f"{path}: class {', '.join(bases)}".rstrip(), *lines]


def lines_of(scope, node):
    kind = node["kind"]
    path = f"{scope}::{node.get('name', '').split('::')[-1]}"
    if kind in FUNCTIONS:
        return [function_line(scope, node)]
    if kind == "CXXRecordDecl":
        return class_lines(path, node) if node.get("completeDefinition") else []
    if kind == "EnumDecl":
        values = children(node, "EnumConstantDecl")
        return [f"{path}: enum", *(f"{path}::{value['name']}" for value in values)]
    if kind == "TypeAliasDecl":
        target = detail_classes().get(node["type"]["qualType"].split("<")[0])
        return class_lines(path, target) if target else [f"{path} = {node['type']['qualType']}"]
    if kind in ("FieldDecl", "VarDecl"):
        value = source_of(node, node["loc"]).removeprefix(node["name"])
        return [f"{path}: {node['type']['qualType']}{value}"]
    if kind in ("UsingDecl", "UsingEnumDecl"):
        return [f"{scope}: {source_of(node)}"]
    raise NotImplementedError(f"{path} is a {kind}")


def scope_lines(path, scope):
    return [line for node, public in declarations(scope) if public for line in lines_of(path, node)]


def entries(path, namespace):
    for node, _ in declarations(namespace):
        if node["kind"] != "NamespaceDecl":
            yield lines_of(path, node)
        elif node["name"] != "detail":
            yield from entries(f"{path}::{node['name']}", node)


def listing():
    """Sorted by name, but members stay in order, on which initialisers rely."""
    found = sorted(entry for tree in namespaces() for entry in entries("croton", tree))
    return HEADERS + [line for entry in found for line in entry]


def needed_symbols():
    """The functions without a body. Inline code calls private ones too."""
    return {
        node["mangledName"]: node["name"]
        for tree in namespaces()
        for node in everything(tree)
        if node["kind"] in FUNCTIONS
        and not children(node, "CompoundStmt")
        and not {"explicitlyDefaulted", "explicitlyDeleted", "pure"} & node.keys()
    }
