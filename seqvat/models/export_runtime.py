"""The code that an export carries: its script, any plugin's features, and each module that they import."""

import ast
import json
import keyword
import re
import shutil
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

from seqvat.common.atomic import replacing_in, write_json
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import CARD_NAME, DESCRIPTION
from seqvat.data.lexicon import Lexicon, MatchFeatures
from seqvat.inference.export_engine import ExportEngine

RUNTIME_PACKAGE = "seqvat_runtime"
"""Not `seqvat`, so that an export and any installed release can share a process."""

PLUGINS = f"{RUNTIME_PACKAGE}/plugins"

_SOURCE = Path(__file__).parent.parent
_REQUIREMENTS = """annotated-types chardet marisa-trie numpy onnxruntime phonenumbers python-stdnum regex sentencex
    typing-extensions xopen""".split()
_PYPROJECT = """\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "{package}"
version = "1.0.0"
description = "A sequence tagger, exported from seqvat"
readme = "README.md"
requires-python = ">=3.11"
dependencies = {requirements}

[tool.hatch.build]
ignore-vcs = true

# The whole folder becomes one package, so that several exports can be installed side by side.
[tool.hatch.build.targets.wheel]
include = ["/__init__.py", "/tag.py", "/seqvat_runtime", "/README.md", "/tagger.json", "/model.onnx*", "/*.np[yz]"]
sources = {{ "" = "{package}" }}
"""
_WITHOUT_TORCH = tuple(f"seqvat.{package}." for package in ("common", "data", "formats", "inference"))


def copy_runtime(folder: Path) -> None:
    """Copy the script as `tag.py`, for when the folder is on the path, and as `__init__.py`, for the package."""
    script, runtime = _SOURCE / "models/export_script.py", folder / RUNTIME_PACKAGE
    _copy(script, folder / "tag.py", runtime, imported_as=f"{RUNTIME_PACKAGE}.")
    _copy(script, folder / "__init__.py", runtime, imported_as=f".{RUNTIME_PACKAGE}.")


def copy_export(export: ExportEngine, target: Path, card: str) -> None:
    """Write an export to a new folder. It gets today's runtime, since its description is in today's format."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise SeqvatError(f"{target} exists, and is left as it is. Save an ONNX export to a new folder.")
    source = export.folder
    with replacing_in(target) as draft:
        for file in filter(Path.is_file, source.iterdir()):
            shutil.copyfile(file, draft / file.name)
        for plugin in (source / PLUGINS).glob("*.py"):  # before format 4, their imports were absolute
            code = plugin.read_text(encoding="utf-8").replace(f"from {RUNTIME_PACKAGE}.", "from ..")
            (draft / PLUGINS).mkdir(parents=True, exist_ok=True)
            (draft / PLUGINS / plugin.name).write_text(code, encoding="utf-8")
        copy_runtime(draft)
        write_json(draft / DESCRIPTION, export.stored)
        of_patterns = copy_plugins([], draft)  # a rule may have been added since it was exported
        requirements = {*(source / "requirements.txt").read_text().split(), *of_patterns}
        write_package(draft, name=package_name(target), requirements=requirements, card=card)


def copy_plugins(features: Iterable[object], folder: Path) -> set[str]:
    """Copy the modules that define a plugin's features or patterns, and return the distributions that they import."""
    requirements: set[str] = set()
    parts = list(features)
    lexicons = [each.lexicon for each in parts if isinstance(each, MatchFeatures)]
    lexicons.append(Lexicon.from_json(json.loads((folder / DESCRIPTION).read_bytes())["rules"]))
    parts += [pattern for lexicon in lexicons for _, pattern in lexicon.built_in]
    for name in {type(each).__module__ for each in parts if not type(each).__module__.startswith("seqvat.")}:
        file = None if name == "__main__" else getattr(sys.modules.get(name), "__file__", None)
        if file is None:
            raise SeqvatError("features that a script or a notebook defines cannot be exported. Put them in a module.")
        requirements |= _requirements(Path(file))
        _copy(Path(file), folder / PLUGINS / f"{name.replace('.', '_')}.py", folder / RUNTIME_PACKAGE, imported_as="..")
    return requirements


def package_name(folder: Path) -> str:
    """Return the name by which pip installs, and Python imports, the export in this folder."""
    name = "_".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))
    is_taken = keyword.iskeyword(name) or name in (*sys.stdlib_module_names, *_REQUIREMENTS, "seqvat")
    return name if name.isidentifier() and not is_taken else f"tagger_{name}".rstrip("_")


def write_package(folder: Path, *, name: str, requirements: Iterable[str], card: str) -> None:
    """Write what makes the export in `folder` a package. `requirements` are those beside the runtime's own."""
    needed = sorted({*_REQUIREMENTS, *requirements})
    files = {
        "requirements.txt": "".join(f"{each}\n" for each in needed),
        "pyproject.toml": _PYPROJECT.format(package=name, requirements=json.dumps(needed)),
        CARD_NAME: card,
    }
    for file, content in files.items():
        (folder / file).write_text(content, encoding="utf-8", newline="\n")


def _copy(source: Path, target: Path, package: Path, *, imported_as: str) -> None:
    """Copy a module to `target`, and each seqvat module that it needs into `package`.

    In its imports, `imported_as` takes the place of "seqvat.". Those within `package` are relative, so that it works
    under any name.
    """
    code = source.read_text(encoding="utf-8-sig")
    lines, imported = code.split("\n"), []
    for node in sorted(_imports(code), key=lambda node: -node.lineno):
        homes = _homes(node)
        if homes:
            statements = (
                f"from {home.replace('seqvat.', imported_as, 1)} import {', '.join(names)}"
                for home, names in homes.items()
            )
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + each for each in statements]
            imported += [Path(*home.split(".")[1:]).with_suffix(".py") for home in homes]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("\n".join(lines), encoding="utf-8")
    for module in imported:
        if not (package / module).exists():
            _copy(_SOURCE / module, package / module, package, imported_as="." * len(module.parts))


def _imports(code: str) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Import | ast.ImportFrom)]


def _homes(node: ast.Import | ast.ImportFrom) -> dict[str, list[str]]:
    """Return the names that a `from seqvat... import` takes, by the module that defines them. Others take none."""
    if not isinstance(node, ast.ImportFrom) or not node.module or node.module.partition(".")[0] != "seqvat":
        return {}
    homes: dict[str, list[str]] = {}
    for alias in node.names:
        home = node.module
        if home == "seqvat":
            home = getattr(import_module(home), alias.name).__module__
        homes.setdefault(home, []).append(ast.unparse(alias))
    return homes


def _requirements(plugin: Path) -> set[str]:
    """Return the distributions that a plugin's file imports, and refuse one that an export cannot have."""
    installed, requirements = packages_distributions(), set()
    for node in _imports(plugin.read_text(encoding="utf-8-sig")):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        else:
            modules = list(_homes(node)) or ["." * node.level + (node.module or "")]
        for module in modules:
            top = module.partition(".")[0]
            if top in sys.stdlib_module_names or (module.startswith(_WITHOUT_TORCH) and _homes(node)):
                continue
            if top in ("torch", "seqvat") or top not in installed:
                raise SeqvatError(
                    f"{plugin}:{node.lineno}: an export cannot hold `{ast.unparse(node)}`. "
                    "Give the features a module of their own, which imports nothing that needs torch."
                )
            requirements.add(installed[top][0])
    return requirements
