"""Importing the modules that register users' components."""

import importlib
import logging
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from seqvat.common.errors import SeqvatError

logger = logging.getLogger(__name__)


def import_plugins(include_package: str | Iterable[str] = ()) -> None:
    """Import every installed `seqvat.plugins` entry point, and the given modules, packages or files."""
    _import_entry_points()
    names = [include_package] if isinstance(include_package, str) else include_package
    for name in names:
        try:
            _import(name)
        except SeqvatError:
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f" ({frame.filename}:{frame.lineno})" if frame.name == "<module>" else ""
            raise SeqvatError(f"cannot import the plugin {name}: {type(error).__name__}: {error}{where}") from error


@cache
def _import_entry_points() -> None:
    for entry_point in entry_points(group="seqvat.plugins"):
        try:
            entry_point.load()
        except Exception as error:  # one broken package must not stop runs that do not use it
            logger.warning("The installed plugin %s failed to load: %s", entry_point.name, error)


def _import(name: str) -> None:
    path = Path(name).absolute()
    is_path = name.endswith(".py") or Path(name).name != name
    folder, module_name = (path.parent, path.stem) if is_path else (Path.cwd(), name)
    if is_path and not path.exists():
        raise SeqvatError(f"cannot import the plugin {name}: no such file")
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
        if path.is_file() and is_path and Path(module.__file__ or "").resolve() != path.resolve():
            raise SeqvatError(f"cannot import the plugin {name}: a module named {module_name!r} is loaded; rename it")
        for child in pkgutil.walk_packages(getattr(module, "__path__", []), f"{module_name}."):
            if not child.name.endswith(".__main__"):
                importlib.import_module(child.name)
    finally:
        sys.path.remove(str(folder))
