"""fixtures/public_names.txt only ever gains: new lines, and optional arguments at the end of a signature.

A member of a class is public only if it is listed. Every export, config key, flag and route must be.
"""

import ast
import dataclasses
import inspect
import re
import typing
from pathlib import Path

import click
import pytest

import seqvat
from seqvat import testing
from seqvat.cli import catalogue, main
from seqvat.common.config import apply_overrides
from seqvat.common.schema import configurable_arguments
from seqvat.labelling import routes as labelling_routes
from seqvat.serving.server import create_app
from seqvat.sweeps.plan import Method, Sweep
from seqvat.training.experiment import Experiment
from tests.paths import FIXTURES

LISTED = FIXTURES / "public_names.txt"
ONLY_FOR_THE_PAGE = {"/label/alternatives", "/label/answers", "/label/doubts", "/label/schema", "/label/types"}


def own_members(cls):
    return {name: member for name, member in vars(cls).items() if not name.startswith("_")}


def call(name, function):
    """In order, because an argument before `*` may be given by position."""
    parameters = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def python_names():
    for module in (seqvat, testing):
        for name in module.__all__:
            exported, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(exported):
                yield call(path, exported)
                continue
            yield path
            for owner in (owner for owner in exported.__mro__ if owner.__module__.startswith("seqvat.")):
                for member in {*own_members(owner), *inspect.get_annotations(owner)}:
                    value = getattr(exported, member, None)
                    if not member.startswith("_"):
                        is_method = inspect.isfunction(value) or inspect.ismethod(value)
                        yield call(f"{path}.{member}", value) if is_method else f"{path}.{member}"


def section_keys(cls, prefix=""):
    for key, argument in configurable_arguments(cls).items():
        yield f"config {prefix}{key}"
        if dataclasses.is_dataclass(argument.hint):
            yield from section_keys(argument.hint, f"{prefix}{key}.")


def config_names():
    yield from section_keys(Experiment)
    yield from section_keys(seqvat.Tagger, "model.")
    yield from (f"sweep {key}" for key in configurable_arguments(Sweep))
    yield from (f"sweep methods.{key}" for key in configurable_arguments(Method))
    for kind, base in catalogue.KINDS.items():
        for name in base.list_available():
            if base.by_name(name).__module__.startswith("seqvat."):
                yield f"{kind} {name}"
                yield from (f"{kind} {name}.{key}" for key in configurable_arguments(base.by_name(name)))
    parts = apply_overrides({}, "{parts: std.objectFieldsAll(import 'seqvat/base.libsonnet')}")["parts"]
    yield from (f"base.libsonnet {part}" for part in parts)


def command_names(command, path):
    yield path
    for option in (each for each in command.params if isinstance(each, click.Option)):
        yield from (f"{path} {flag}" for flag in option.opts)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_names(subcommand, f"{path} {name}")


def routes():
    for route in create_app(None).routes:
        yield from (f"{method} {route.path}" for method in route.methods)
    for path, operations in labelling_routes.create_app(None).openapi()["paths"].items():
        yield from (f"{method.upper()} {path}" for method in operations if path not in ONLY_FOR_THE_PAGE)


def public_names():
    return {*python_names(), *config_names(), *command_names(main, "seqvat"), *routes()}


def test_no_public_name_goes_and_none_comes_unlisted():
    listed, found = set(LISTED.read_text(encoding="utf-8").splitlines()), public_names()
    assert listed - found == set(), "users' programs rely on these"
    unlisted = {name for name in found - listed if not re.match(r"seqvat\.[A-Z]\w*\.", name)}
    assert unlisted == set(), "list these if they are to stay for good, or make them private"


def test_a_type_checker_sees_the_same_exports():
    stub = Path(seqvat.__file__).with_suffix(".pyi").read_text()
    imports = (node for node in ast.walk(ast.parse(stub)) if isinstance(node, ast.alias))
    assert {each.name for each in imports if each.asname == each.name} == set(seqvat.__all__)


def classes_in(hint):
    yield from [hint] if inspect.isclass(hint) else ()
    for argument in typing.get_args(hint):
        yield from classes_in(argument)


@pytest.mark.parametrize("base", catalogue.KINDS.values(), ids=catalogue.KINDS)
def test_a_plugin_can_import_every_type_that_its_methods_name(base):
    methods = filter(inspect.isfunction, own_members(base).values())
    named = {cls for method in methods for hint in typing.get_type_hints(method).values() for cls in classes_in(hint)}
    assert {cls.__name__ for cls in named if cls.__module__.startswith("seqvat.")} <= set(seqvat.__all__)
