"""Writes the two lists that the Python bindings take from the public headers.

keywords.inc names every field of an options struct. tensor_functions.inc binds each function that
gives tensors or a shape, is not overloaded, and stands in a header that `source` includes.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from read_headers import Headers

TENSOR_RESULT = re.compile(r"(inline )?(Tensors?|Shape|\w+Result)")
MEMBER_OR_DETAIL = re.compile(r"\b([A-Z]\w*|detail)::")


def keywords(headers: Headers) -> str:
    names = {field.name for function in headers.functions for field in function.options}
    return "".join(f"CROTON_KEYWORD({name})\n" for name in sorted(names))


def tensor_functions(headers: Headers, source: str) -> str:
    included = re.findall(r'#include "(croton/.*)"', Path(source).read_text())
    functions = [
        function
        for function in headers.functions
        if any(map(function.header.match, included))
        and TENSOR_RESULT.fullmatch(function.result)
        and not MEMBER_OR_DETAIL.search(function.name)
    ]
    overloads = Counter(function.name for function in functions)
    return "".join(f"CROTON_BIND({name});\n" for name, count in overloads.items() if count == 1)


def main(output: str, depfile: str, source: str = "") -> None:
    headers = Headers()
    text = tensor_functions(headers, source) if source else keywords(headers)
    headers.write(output, depfile, text)


if __name__ == "__main__":
    main(*sys.argv[1:])
