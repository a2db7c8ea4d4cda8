"""Includes point down only."""

import graphlib
import re

from harness import ROOT

COMMANDS = {path.name for path in (ROOT / "src/commands").iterdir()}
LAYERS = [
    {"base"},
    {"model"},
    {"source", "binary", "profiles", "captures", "performance", "tir", "ascend", "runtime", "render"},
    COMMANDS,
    {"cli"},
]
LEVEL = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}


def sources():
    return [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cc")]


def folder_of(path):
    top, below, *_ = path.relative_to(ROOT / "src").parts
    return below if top == "commands" else top


def includes():
    for path in sources():
        for target in re.findall(r'^#include "(?:commands/)?(\w+)/', path.read_text(), re.MULTILINE):
            if target in LEVEL and target != folder_of(path):
                yield path, folder_of(path), target


def test_every_folder_has_a_layer():
    assert {folder_of(path) for path in sources()} <= LEVEL.keys()


def test_includes_point_down():
    def is_allowed(source, target):
        if source == "render":
            return target in ("base", "model")
        if target == "render" or target in COMMANDS:
            return source == "cli"
        return LEVEL[target] <= LEVEL[source]

    assert [
        (str(path), target) for path, source, target in includes() if not is_allowed(source, target)
    ] == []


def test_folders_of_one_layer_form_no_cycle():
    graph = {folder: set() for folder in LEVEL}
    for _, source, target in includes():
        graph[source].add(target)
    assert set(graphlib.TopologicalSorter(graph).static_order()) == LEVEL.keys()


def test_commands_never_print():
    printing = re.compile(r"std::cout|std::cerr|\bprintf\(|\bfprintf\(std|fmt::print\(|\bputs\(")
    offenders = [str(p) for p in sources() if folder_of(p) in COMMANDS and printing.search(p.read_text())]
    assert offenders == []


def test_no_two_types_share_a_name_and_a_namespace():
    """The linker would silently keep one destructor for both."""
    files_of = {}
    for file in sources():
        namespaces = []
        for line in file.read_text().splitlines():
            if opened := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
                namespaces.append(opened[1])
            elif line.startswith("}  // namespace"):
                namespaces.pop()
            elif (defined := re.match(r"(?:struct|class) (\w+)(?: final)?(?: :.*)? \{", line)) and all(
                namespaces
            ):
                files_of.setdefault("::".join([*namespaces, defined[1]]), set()).add(file.name)
    assert {name: files for name, files in files_of.items() if len(files) > 1} == {}
