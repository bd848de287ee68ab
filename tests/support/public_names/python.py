"""The package's public names, by introspection."""

import importlib
import inspect
import pkgutil
from dataclasses import is_dataclass
from typing import Protocol

from write_reference import constructor

import croton as ct

PLUMBING = {"__init__", "__new__", "__repr__", "__str__", "__getnewargs__", "__replace__"}


def is_ours(value):
    return (getattr(value, "__module__", None) or "").split(".")[0] == "croton"


def is_special(name):
    return name.startswith("__") and name.endswith("__")


def parameters(function, skipped=0):
    """The signature without annotations."""
    given = list(inspect.signature(function).parameters.values())[skipped:]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))


def method_parameters(cls, name):
    """The same, without `self`."""
    method = getattr(cls, name)
    is_static = isinstance(inspect.getattr_static(cls, name), staticmethod)
    return parameters(method, skipped=0 if is_static or inspect.ismethod(method) else 1)


def members(cls, exported):
    """What the class defines, itself or through bases that users cannot name."""
    inherited = {base for other in cls.__mro__[1:] if other in exported for base in other.__mro__}
    found = {}
    for owner in reversed(cls.__mro__):
        if is_ours(owner) and owner not in inherited:
            found |= dict.fromkeys(vars(owner).get("__annotations__", ())) | dict(vars(owner))
    fields = getattr(cls, "_fields", ())
    lines = list(fields)
    freezing = {"__setattr__", "__delattr__"} if is_dataclass(cls) else set()
    for name in sorted(found.keys() - {*fields} - PLUMBING - freezing):
        is_method = callable(found[name]) or isinstance(found[name], classmethod | staticmethod)
        if not name.startswith("_") or name == "__call__":
            lines.append(name + (method_parameters(cls, name) if is_method else ""))
        elif is_method and is_special(name):
            lines.append(name)
    return lines


def class_lines(path, cls, exported):
    visible = [base for base in cls.__mro__[1:-1] if base in exported or not is_ours(base)]
    bases = [b.__name__ for b in visible if not any(b in other.__mro__[1:] for other in visible)]
    maker = constructor(cls) if cls in exported else None
    head = path + (parameters(maker, skipped=1) if maker else "")
    head += f": class {', '.join(bases)}".rstrip()
    return [head, *(f"{path}.{member}" for member in members(cls, exported))]


def reachable(module):
    """Each public name in the module and its namespaces, with its value."""
    for name, value in sorted(vars(module).items()):
        if name.startswith("_") and not name.startswith(("__array_", "__version__")):
            continue
        path = f"{module.__name__}.{name}"
        if inspect.ismodule(value) and value.__name__ == path:
            yield from reachable(value)
        else:
            yield path, value


def result_classes(exported):
    """Classes that users cannot name, but get instances of: all that serve as no base."""
    found = pkgutil.walk_packages(ct.__path__, "croton.")
    modules = [importlib.import_module(module.name) for module in found]
    classes = {
        value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and is_ours(value) and name == value.__name__ and name[0] != "_"
    }
    hidden = [cls for cls in classes - exported if Protocol not in cls.__bases__]
    return sorted((cls for cls in hidden if not cls.__subclasses__()), key=lambda cls: cls.__name__)


def listing():
    names = dict(reachable(ct))
    exported = {value for value in names.values() if isinstance(value, type)}
    lines = []
    for path, value in names.items():
        if isinstance(value, type):
            lines += class_lines(path, value, exported)
        else:
            lines.append(path + (parameters(value) if callable(value) else ""))
    for cls in result_classes(exported):
        lines += class_lines(f"<{cls.__name__}>", cls, exported)
    return lines
