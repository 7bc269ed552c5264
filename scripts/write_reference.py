"""Write docs/components.md from the constructors, and docs/python.md from the docstrings. `make docs` runs this."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import seqvat
from seqvat import testing
from seqvat.cli import catalogue
from seqvat.common.registry import Registrable
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.vocabulary import VocabularySettings
from seqvat.models.tagger import Tagger
from seqvat.training.experiment import Sampling
from seqvat.training.settings import TrainerSettings
from seqvat.training.streams import DataLoader

DOCS = Path(__file__).parent.parent / "docs"

# The component page

SECTIONS = {
    "model": Tagger,
    "trainer": TrainerSettings,
    "data_loader": DataLoader,
    "vocabulary": VocabularySettings,
    "tokenizer": TokenizerSettings,
    "sampling": Sampling,
}


def component_page() -> Iterator[str]:
    yield "# Components"
    yield "Generated from the constructors by `make docs`. `seqvat components` adds your plugins."
    yield "## Sections of a config"
    for name, cls in SECTIONS.items():
        yield from component_entry(name, cls)
    for kind in catalogue.KINDS.values():
        yield f"## {kind.__name__}"
        for name in kind.list_available():
            if kind.by_name(name).__module__.startswith("seqvat."):
                yield from component_entry(name, kind.by_name(name))


def component_entry(name: str, cls: type) -> Iterator[str]:
    yield f"### `{name}`"
    yield from catalogue.documentation(cls)
    if rows := [f"| `{argument}` | {hint} | `{default}` |" for argument, hint, default in catalogue.arguments(cls)]:
        yield "\n".join(["| key | type | default |", "| --- | --- | --- |", *rows])


# The Python page. It quotes the source, which alone has the docstrings of attributes and the names of type aliases.

PYTHON_INTRODUCTION = """\
Everything that `seqvat` and `seqvat.testing` export, generated from the docstrings by `make docs`.
The [tutorial](tutorial.md) and [Writing a plugin](plugins.md) show these names in use.

In tensor shapes, B is the number of sentences in a batch, T the length of the longest, W the number of words in all of
them, and L the number of tags. `@abstractmethod` marks what a subclass must implement."""

PUBLIC = {
    line.partition("(")[0] for line in (DOCS.parent / "fixtures/public_names.txt").read_text("utf-8").splitlines()
}
EXPORTS = {name: getattr(seqvat, name) for name in sorted(seqvat.__all__)}


def python_page() -> Iterator[str]:
    everyday = [each for each in EXPORTS.values() if inspect.isfunction(each)] + [seqvat.Predictor, seqvat.Sentence]
    errors = [each for each in EXPORTS.values() if inspect.isclass(each) and issubclass(each, Exception)]
    kinds = [each for each in EXPORTS.values() if inspect.isclass(each) and issubclass(each, Registrable)]
    groups = {
        "Training and tagging": everyday,
        "Errors": errors,
        "Base classes of components": kinds,
        "What components work with": [each for each in EXPORTS.values() if each not in everyday + errors + kinds],
        "`seqvat.testing`": [getattr(testing, name) for name in testing.__all__],
    }
    yield "# Python reference"
    yield PYTHON_INTRODUCTION
    yield "\n".join(f"- {title}: {', '.join(map(link, members))}" for title, members in groups.items())
    aliases: set[str] = set()
    for title, members in groups.items():
        yield f"## {title}"
        if members is kinds:
            yield "Subclass one, and name it for configs with the decorator `@Base.register(name)`."
        for member in members:
            entry = list(class_entry(member) if inspect.isclass(member) else function_entry(member))
            aliases.update(aliases_in(" ".join(entry), member))
            yield from entry
    yield "## Type aliases"
    yield "Short names in the signatures above. They are not exported."
    yield "\n".join(sorted(aliases))


def function_entry(function: Any) -> Iterator[str]:
    yield f"### `{function.__name__}`"
    yield f"```python\n{signature(definition(function))}\n```"
    yield from filter(None, [inspect.getdoc(function)])


def class_entry(cls: type) -> Iterator[str]:
    yield f"### `{cls.__name__}`"
    yield from filter(None, [ast.get_docstring(definition(cls))])
    parents = [parent for parent in cls.__mro__[1:] if parent in EXPORTS.values()]
    if parents:
        yield f"A subclass of {link(parents[0])}."
    declarations: dict[str, str] = {}
    texts: dict[str, str | None] = {}
    for owner in reversed(own_classes(cls)):
        for name, declaration, text in members_of(owner):
            is_bare_override = not text and any(hasattr(parent, name) for parent in parents)
            if name == "__init__" or (f"seqvat.{cls.__name__}.{name}" in PUBLIC and not is_bare_override):
                declarations[name] = declaration.replace("__init__", cls.__name__)
                texts[name] = text or texts.get(name)
    if declarations:
        yield "\n".join(bullet(declarations[name], texts[name]) for name in declarations)


def own_classes(cls: type) -> list[type]:
    """The class, and those of its parents that have no entry of their own."""
    ours = [parent for parent in cls.__mro__[1:] if parent.__module__.startswith("seqvat.")]
    return [cls, *(parent for parent in ours if parent not in (Registrable, *EXPORTS.values()))]


def members_of(cls: type) -> Iterator[tuple[str, str, str | None]]:
    """The name, declaration and docstring of the constructor and of each attribute and method."""
    for node, following in with_followers(definition(cls).body):
        if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith("_"):
            yield name, ast.unparse(node), docstring_in(following)
        elif isinstance(node, ast.FunctionDef) and (node.name == "__init__" or not node.name.startswith("_")):
            yield node.name, signature(node), ast.get_docstring(node)


def signature(function: ast.FunctionDef) -> str:
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    result = ast.unparse(function.returns) if function.returns else "None"
    if "property" in decorators:
        return f"{function.name}: {result}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args)).replace("=", " = ")
    marks = "".join(f"@{mark} " for mark in ("abstractmethod", "classmethod") if mark in decorators)
    return f"{marks}{function.name}({arguments})" + (f" -> {result}" if result != "None" else "")


def aliases_in(entry: str, exported: Any) -> Iterator[str]:
    """A line for each type alias that the entry names."""
    for owner in own_classes(exported) if inspect.isclass(exported) else [exported]:
        for name in re.findall(r"\b[A-Z][a-z]\w+", entry):
            yield from describe_alias(name, import_module(owner.__module__))


def describe_alias(name: str, module: ModuleType) -> Iterator[str]:
    for node, following in with_followers(parse(module).body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            yield bullet(ast.unparse(node), docstring_in(following))
        elif name in imports_from_seqvat(node):
            yield from describe_alias(name, import_module(node.module))


def imports_from_seqvat(node: ast.stmt) -> list[str]:
    is_ours = isinstance(node, ast.ImportFrom) and str(node.module).startswith("seqvat.")
    return [imported.name for imported in node.names] if is_ours else []


@cache
def parse(module: ModuleType) -> ast.Module:
    return ast.parse(inspect.getsource(module))


def definition(exported: Any) -> Any:
    body = parse(import_module(exported.__module__)).body
    return next(node for node in body if getattr(node, "name", None) == exported.__name__)


def with_followers(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    return pairwise([*body, ast.Pass()])


def docstring_in(node: ast.stmt) -> str | None:
    return ast.get_docstring(ast.Module([node], []))


def bullet(code: str, text: str | None) -> str:
    return f"- `{code}`" + (f"<br>{' '.join(text.split())}" if text else "")


def link(exported: Any) -> str:
    return f"[`{exported.__name__}`](#{exported.__name__.lower()})"


PAGES = {DOCS / "components.md": component_page, DOCS / "python.md": python_page}


def reference(page: Path) -> str:
    return "\n\n".join(PAGES[page]()) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(reference(page), encoding="utf-8")
