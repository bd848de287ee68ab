"""Lists the package's public names in docs/reference.md, below the comment that names this script.

With --check, it only compares.
"""

import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import croton

PAGE = Path(__file__).parents[3] / "docs/reference.md"
MARK = "<!-- tools/maintenance/docs/write_reference.py writes the rest. -->\n"
# The sections of the top namespace, with the private modules that export their names.
SECTIONS = {
    "Functions": "function",
    "Tensors and sizes": "tensor size",
    "Arrays and types": "arrays dtypes type_info",
    "Inputs and creation": "inputs creation",
    "Transforms and control flow": "transforms control_flow operation",
    "Elementwise and special functions": "elementary elementwise rounding",
    "Activations": "activations",
    "Shapes": "manipulation padding",
    "Indexing": "indexing",
    "Reductions and statistics": "reductions moments numerical",
    "Ordering": "ordering",
    "Products": "products",
    "Convolution, pooling and resampling": "convolution pooling resampling signals",
    "Errors": "errors",
}
# Classes whose objects come from Croton, so that their constructors are no concern of users.
RESULTS = {"Definitions", "Drawing", "Prepared", "Profile", "Report", "Shared", "Solver", "Tensor"}
Names = dict[str, Any]


def public(owner: Any) -> Names:
    names = getattr(owner, "__all__", dir(owner))
    return {name: getattr(owner, name) for name in sorted(names) if not name.startswith("_")}


def summary(value: Any) -> str:
    """The first sentence of the documentation."""
    paragraph = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
    return re.split(r"(?<=[^.]\.) ", paragraph)[0]


def parameters(function: Callable[..., Any], *, bound: bool = False) -> str:
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text = str(inspect.Signature(plain[bound:]))
    return re.sub(r"'([^']*)'", r'"\1"', text).replace(", /", "").replace("=croton.", "=")


def row(name: str, meaning: str) -> str:
    # Outside code, Markdown would take these for emphasis or a tag.
    parts = meaning.split("`")
    parts[::2] = [re.sub(r"((?<=\S)\*|\*(?=\S)|<(?=\w))", r"\\\1", part) for part in parts[::2]]
    return f"| `{name}` | " + "`".join(parts).replace("|", "\\|") + " |"


def constructor(kind: type) -> Any:
    """The function that takes a user's arguments, or None."""
    found = (vars(base).get(name) for base in kind.__mro__ for name in ("__init__", "__new__"))
    maker = next(filter(None, found))
    maker = getattr(maker, "__func__", maker)
    is_for_users = kind.__name__ not in RESULTS and not issubclass(kind, tuple)
    return maker if is_for_users and inspect.isfunction(maker) else None


def own_members(kind: type, seen: dict[int, str]) -> Names:
    """Those of the class, and of its private bases."""
    members: Names = {}
    for base in reversed(kind.__mro__):
        if id(base) not in seen and base.__module__.startswith("croton"):
            members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    return {name: member for name, member in sorted(members.items()) if name[0] != "_"}


def class_rows(name: str, kind: type, seen: dict[int, str]) -> list[str]:
    rows, fields, borrowed = [], [], []
    for key, member in own_members(kind, seen).items():
        function = getattr(member, "__func__", member)
        if not inspect.isfunction(function):
            if isinstance(member, property) and member.__doc__:
                rows.append(row(f"{name}.{key}", summary(member)))
            else:
                fields.append(key)
        elif "." not in function.__qualname__:
            borrowed.append(key)
        elif function.__doc__ and id(function) not in seen:
            seen[id(function)] = name
            call = parameters(function, bound=not isinstance(member, staticmethod))
            rows.append(row(f"{name}.{key}{call}", summary(function)))
    meaning = summary(kind)
    for words, listed in ("Has", fields), ("These functions are its methods too:", borrowed):
        meaning += f" {words} `{'`, `'.join(listed)}`." if listed else ""
    maker = constructor(kind)
    takes = parameters(maker, bound=True) if maker else "()"
    if takes == "()":
        takes = ""
    elif seen.setdefault(id(maker), name) != name:
        takes, meaning = "(...)", f"{meaning} Called as `{seen[id(maker)]}` is."
    return [row(name + takes, meaning), *rows]


def section(title: str, names: Names, prefix: str, seen: dict[int, str]) -> str:
    """`seen` has the names under which functions and classes are listed so far."""
    rows: list[str] = []
    lists: dict[str, list[str]] = defaultdict(list)

    def order(name: str) -> tuple[int, bool, str]:
        """Functions come before classes, bases before the rest, and aliases last."""
        value = names[name]
        bases = value.__mro__[1:] if isinstance(value, type) else ()
        rank = isinstance(value, type) + any(base is n for base in bases for n in names.values())
        return rank, getattr(value, "__name__", name) != name, name

    for name in sorted(names, key=order):
        value = names[name]
        if not callable(value):
            lists["Constants"].append(f"`{name}`")
        elif id(value) in seen:
            lists["Other names"].append(f"`{name}` = `{seen[id(value)]}`")
        elif isinstance(value, type):
            rows += class_rows(name, value, seen)
        else:
            rows.append(row(name + parameters(value), summary(value)))
        seen.setdefault(id(value), prefix + name)
    parts = [f"## {title}"]
    if rows:
        parts.append("\n".join(["| Name | Meaning |", "|---|---|", *rows]))
    parts += [textwrap.fill(f"{words}: {', '.join(each)}.", 100) for words, each in lists.items()]
    return "\n\n".join(parts) + "\n"


def split(module: ModuleType) -> tuple[Names, list[ModuleType]]:
    """A namespace's own names, and the namespaces in it."""
    names = public(module)
    inner = [value for value in names.values() if inspect.ismodule(value)]
    return {name: value for name, value in names.items() if not inspect.ismodule(value)}, inner


def sections() -> Iterator[str]:
    seen: dict[int, str] = {}
    rest, namespaces = split(croton)
    for title, modules in SECTIONS.items():
        exported = [public(sys.modules[f"croton._{module}"]) for module in modules.split()]
        names = {name: rest.pop(name) for each in exported for name in each if name in rest}
        yield section(title, names, "ct.", seen)
    yield section("The rest of `ct`", rest, "ct.", seen)
    while namespaces:
        namespace = namespaces.pop(0)
        names, namespaces[:0] = split(namespace)
        path = namespace.__name__.replace("croton", "ct", 1)
        yield section(f"`{path}`", names, f"{path}.", seen)


if __name__ == "__main__":
    present = PAGE.read_text()
    current = "\n".join([present[: present.index(MARK)] + MARK, *sections()])
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(current)
    elif current != present:
        sys.exit(f"{PAGE.name} is out of date. Run `tools/dev names`.")
