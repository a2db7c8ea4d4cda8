"""Writes python/kernwright/reports/, the TypedDicts of the reports, from schema/.

Usage: generate_report_types.py FOLDER
"""

from __future__ import annotations

import json
import keyword
import sys
from pathlib import Path
from typing import Any

SCHEMAS = Path(__file__).resolve().parent.parent / "schema"
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
HEADER = """# Generated from schema/{file} by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

{imports}
"""
# Python 3.9 lacks it, and type checkers bring their own copy.
NOT_REQUIRED = "if TYPE_CHECKING:\n    from typing_extensions import NotRequired"

Schema = dict[str, Any]


def module_of(file: str) -> str:
    return file.removesuffix(".json").replace("-", "_")


def class_name(key: str) -> str:
    return key.title().replace("_", "")


def singular(name: str) -> str:
    if name.endswith(("sses", "ches", "xes")):
        return name[:-2]
    if name.endswith("ies"):
        return name[:-3] + "y"
    return name[:-1] if name.endswith("s") and not name.endswith("ss") else name + "Item"


def load(file: str) -> Schema:
    schema: Schema = json.loads((SCHEMAS / file).read_text(encoding="utf-8"))
    return schema


class Module:
    """The types of one schema file. Its top level becomes the class Report."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.imports: set[str] = set()
        self.classes: dict[str, str] = {}
        schema = load(file)
        for name, definition in schema.get("$defs", {}).items():
            if "type" in definition:
                self.type_of(definition, class_name(name), "", file)
        self.add_report(schema.get("else", schema))

    def qualified(self, file: str, name: str) -> str:
        if file == self.file:
            return name
        self.imports.add(f"from kernwright.reports import {module_of(file)}")
        return f"{module_of(file)}.{name}"

    def add_report(self, schema: Schema) -> None:
        if self.file == "report.json":
            status = {"type": "integer", "description": "0, or 1 for an error or a failed gate"}
            schema["properties"]["exit_status"] = status
            schema["required"].append("exit_status")
            self.add_class("Report", schema, "TypedDict")
            return
        # Of several forms of a report, the first is the usual one. The others' members are optional.
        forms = [
            schema["$defs"][form["$ref"].split("/")[-1]] for form in schema.get("oneOf", []) if "$ref" in form
        ]
        base = forms[0]["then"]["$ref"] if forms else "report.json"
        members = {key: member for form in forms or [schema] for key, member in form["properties"].items()}
        own = {key: member for key, member in members.items() if key not in load(base)["properties"]}
        self.add_class(
            "Report", {**(forms or [schema])[0], "properties": own}, self.qualified(base, "Report")
        )

    def add_class(self, name: str, schema: Schema, base: str) -> None:
        fields = {}
        for key, member in schema.get("properties", {}).items():
            annotation = self.type_of(member, class_name(key), name, self.file)
            fields[key] = annotation if key in schema.get("required", []) else f"NotRequired[{annotation}]"
        if reserved := {key: fields.pop(key) for key in list(fields) if keyword.iskeyword(key)}:
            self.classes[f"_{name}"] = f"_{name} = TypedDict('_{name}', {reserved})"
            base = f"_{name}" if base == "TypedDict" else f"{base}, _{name}"
        body = [f"    {key}: {annotation}" for key, annotation in fields.items()] or ["    pass"]
        self.classes[name] = "\n".join([f"class {name}({base}):", *body])

    def type_of(self, schema: Schema, name: str, owner: str, file: str) -> str:
        """`owner` is the enclosing class, or empty in a definition; `file` is where `schema` is written."""
        if "$ref" in schema:
            other, _, pointer = schema["$ref"].partition("#/")
            section, key = pointer.split("/")
            owner = "" if section == "$defs" else "Report"
            return self.type_of(load(other or file)[section][key], class_name(key), owner, other or file)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return " | ".join(self.type_of(choice, name, owner, file) for choice in choices)
        if "enum" in schema or "const" in schema:
            values = schema.get("enum", [schema.get("const")])
            return "list[Any]" if values == [[]] else f"Literal[{', '.join(map(repr, values))}]"
        kinds = schema.get("type", "object" if "properties" in schema else "any")
        return " | ".join(
            self.type_of_kind(kind, schema, name, owner, file)
            for kind in ([kinds] if isinstance(kinds, str) else kinds)
        )

    def type_of_kind(self, kind: str, schema: Schema, name: str, owner: str, file: str) -> str:
        if kind == "array":
            return f"list[{self.type_of(schema.get('items', {}), singular(name), owner, file)}]"
        if kind != "object":
            return SCALARS.get(kind, "Any")
        if "properties" not in schema:
            values = schema.get("additionalProperties", {})
            return f"dict[str, {self.type_of(values, singular(name), owner, file)}]"
        taken = owner == "Report" and name in map(class_name, load(file).get("$defs", {}))
        name = name if owner in ("", "Report") and not taken else owner + name
        if file == self.file and name not in self.classes:
            self.classes[name] = ""
            self.add_class(name, schema, "TypedDict")
        return self.qualified(file, name)

    def text(self) -> str:
        header = HEADER.format(file=self.file, imports="\n".join(sorted(self.imports)))
        body = "\n\n".join(sorted(self.classes.values(), key=lambda text: text.startswith("class")))
        return "\n\n".join([header, NOT_REQUIRED if "NotRequired" in body else "", body])


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "__init__.py").write_text('"""The type of each command\'s report, a module each."""\n')
    for file in SCHEMAS.glob("*.json"):
        (folder / f"{module_of(file.name)}.py").write_text(Module(file.name).text() + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
