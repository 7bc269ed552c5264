"""The code that an export carries: its script, any plugin's features, and each module that they import."""

import ast
import json
import shutil
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

from seqvat.common.atomic import replacing_in, write_json
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import DESCRIPTION
from seqvat.data.lexicon import Lexicon, MatchFeatures
from seqvat.inference.onnx_engine import OnnxEngine

RUNTIME_PACKAGE = "seqvat_runtime"
"""Not `seqvat`, so that an export and any installed release can share a process."""

PLUGINS = f"{RUNTIME_PACKAGE}/plugins"

_SOURCE = Path(__file__).parent.parent
_REQUIREMENTS = """annotated-types chardet marisa-trie numpy onnxruntime phonenumbers python-stdnum regex sentencex
    typing-extensions xopen""".split()
_WITHOUT_TORCH = tuple(f"seqvat.{package}." for package in ("common", "data", "formats", "inference"))


def copy_runtime(folder: Path) -> None:
    _copy(_SOURCE / "models/export_script.py", folder / "tag.py", folder / RUNTIME_PACKAGE)


def copy_export(export: OnnxEngine, target: Path) -> None:
    """Write an export to a new folder. It gets today's runtime, since its description is in today's format."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise SeqvatError(f"{target} exists, and is left as it is. Save an ONNX export to a new folder.")
    source = export.folder
    with replacing_in(target) as draft:
        for file in filter(Path.is_file, [*source.iterdir(), *(source / PLUGINS).glob("*.py")]):
            (draft / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / file.relative_to(source))
        copy_runtime(draft)
        write_json(draft / DESCRIPTION, export.stored)
        of_patterns = copy_plugins([], draft)  # a rule may have been added since it was exported
        write_requirements(draft, {*(source / "requirements.txt").read_text().split(), *of_patterns})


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
        _copy(Path(file), folder / PLUGINS / f"{name.replace('.', '_')}.py", folder / RUNTIME_PACKAGE)
    return requirements


def write_requirements(folder: Path, further: Iterable[str]) -> None:
    (folder / "requirements.txt").write_text("".join(f"{name}\n" for name in sorted({*_REQUIREMENTS, *further})))


def _copy(source: Path, target: Path, package: Path) -> None:
    """Copy a module to `target`, and each seqvat module that it needs into `package`, with their imports renamed."""
    code = source.read_text(encoding="utf-8-sig")
    lines, imported = code.split("\n"), []
    for node in sorted(_imports(code), key=lambda node: -node.lineno):
        homes = _homes(node)
        if homes:
            statements = (
                f"from {home.replace('seqvat', RUNTIME_PACKAGE, 1)} import {', '.join(names)}"
                for home, names in homes.items()
            )
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + each for each in statements]
            imported += [Path(*home.split(".")[1:]).with_suffix(".py") for home in homes]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("\n".join(lines), encoding="utf-8")
    for module in imported:
        if not (package / module).exists():
            _copy(_SOURCE / module, package / module, package)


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
