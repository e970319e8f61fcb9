#!/usr/bin/env python3
"""Checks the two rules of structure that the compiler does not: folders import one way, and a type name has one meaning.

Cargo keeps crates from importing each other in a circle. Inside a crate, the children of the root (its files, its
folders and the root file itself) must have no cycle. Deeper down the files of one folder may call each other, as the
parts of a recursive parser must, but no cycle may pass through a folder.

It reads paths such as `crate::a::b` and `super::c` from the text, and follows the `use` lines that re-export them.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path

# A module's path from its crate's root.
Module = tuple[str, ...]

# Rust's habit is that each crate has its own of these.
CONVENTIONAL_NAMES = {"Error", "Result"}

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|r(#*)".*?"\1|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL | re.MULTILINE)
USE = re.compile(r"\buse\s+([^;]+);")
PATH_IN_CODE = re.compile(r"\b(?:crate|super)(?:::\w+)+")
# An indented `type` is a trait's associated type, whose name is not ours to choose.
TYPE = re.compile(
    r"^(?:[ ]*(?:pub(?:\([^)]*\))? )?(?:struct|enum|trait)|(?:pub(?:\([^)]*\))? )?type) ([A-Z]\w*)", re.MULTILINE
)


def imported(tree: str) -> Iterator[tuple[Module, str]]:
    """Each path in the tree of a `use`, with the name that it gets: `a::{b, c as d}` has `a::b` and `a::c`."""
    prefixes: list[Module] = [()]
    for text, end in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        whole = prefixes[-1] + tuple(part for part in path.split("::") if part and part != "self")
        if end == "{":
            prefixes.append(whole)
        elif path:
            yield whole, alias or whole[-1]
        if end == "}":
            prefixes.pop()


class Crate:
    def __init__(self, root: Path, other_roots: list[Path]) -> None:
        self.root = root
        self.files: dict[Module, Path] = {}
        for file in sorted(root.rglob("*.rs")):
            parts = file.relative_to(root).with_suffix("").parts
            is_nested = any(other in file.parents and root in other.parents for other in other_roots)
            if not is_nested and "tests" not in parts:
                self.files[parts[:-1] if parts[-1] == "mod" or parts == ("lib",) else parts] = file
        self.code = {
            module: COMMENT_OR_STRING.sub("", UNIT_TESTS.sub("", file.read_text()))
            for module, file in self.files.items()
        }
        self.uses = {
            module: [item for tree in USE.findall(code) for item in imported(tree)]
            for module, code in self.code.items()
        }

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `module`, or None if that is in another crate."""
        for step, name in enumerate(path):
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif step == 0:
                return None
            else:
                sources = [source for source, alias in self.uses[module] if alias == name]
                return self.home(module, sources[0] + path[step + 1 :]) if sources else module
        return module

    def imports(self) -> Iterator[tuple[Module, Module]]:
        """Each pair of a module and one that it uses."""
        for module, code in self.code.items():
            paths = [path for path, _ in self.uses[module]]
            paths += [tuple(path.split("::")) for path in PATH_IN_CODE.findall(USE.sub("", code))]
            yield from ((module, home) for path in paths if (home := self.home(module, path)) is not None)

    def cycles(self) -> Iterator[str]:
        # For each folder, what each of its children uses, with a file that shows it.
        folders: dict[Module, dict[Module, dict[Module, Path]]] = defaultdict(lambda: defaultdict(dict))
        for user, used in self.imports():
            depth = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(user, used, strict=False))))
            # A folder's own file speaks for its children, and so counts as one of them only at the root.
            if user != used and (depth == 0 or depth < min(len(user), len(used))):
                folders[user[:depth]][user[: depth + 1]].setdefault(used[: depth + 1], self.files[user])
        for folder, graph in folders.items():
            for cycle in cycles_in(graph):
                if not folder or any(self.files[child].name == "mod.rs" for child in cycle):
                    steps = [
                        f"{graph[user][used]} uses {'::'.join(used) or 'the root'}" for user, used in pairwise(cycle)
                    ]
                    yield "a cycle: " + ", ".join(steps)


def cycles_in(graph: dict[Module, dict[Module, Path]]) -> Iterator[list[Module]]:
    """Cycles, each with its first module again at the end. Every edge that lies on a cycle is in one of them."""
    shown: set[tuple[Module, Module]] = set()
    for start, used in graph.items():
        for second in used:
            routes, seen = [[start, second]], {second}
            for route in routes:
                if route[-1] == start:
                    edges = set(pairwise(route))
                    if not edges <= shown:
                        shown |= edges
                        yield route
                    break
                onward = [module for module in graph.get(route[-1], {}) if module not in seen]
                seen.update(onward)
                routes += [[*route, module] for module in onward]


def repeated_names(crates: list[Crate]) -> Iterator[str]:
    places: dict[str, list[str]] = defaultdict(list)
    for crate in crates:
        for module, code in crate.code.items():
            for name in TYPE.findall(code):
                places[name].append(str(crate.files[module]))
    for name, files in sorted(places.items()):
        if len(files) > 1 and name not in CONVENTIONAL_NAMES:
            yield f"{name} is defined more than once: {', '.join(files)}"


def main() -> int:
    roots = [file.parent for folder in ("src", "storage/src") for file in sorted(Path(folder).rglob("lib.rs"))]
    crates = [Crate(root, roots) for root in roots]
    faults = [fault for crate in crates for fault in crate.cycles()] + list(repeated_names(crates))
    print(*faults, sep="\n", end="\n" if faults else "", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
