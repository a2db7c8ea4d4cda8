# Generated from schema/ptx.json by `./dev generate`.
from __future__ import annotations

from typing import TypedDict

from kernwright.reports import report


class Form(TypedDict):
    family: str
    syntax: str
    groups: list[FormGroup]
    operands: list[str]


class FormGroup(TypedDict):
    choices: list[str]
    optional: bool
    is_type: bool


class NotLoweredItem(TypedDict):
    prefixes: list[str]
    nvidia_only: bool
    what: str
    instead: str


class Report(report.Report):
    forms: list[Form]
    special_registers: list[str]
    not_lowered: list[NotLoweredItem]
