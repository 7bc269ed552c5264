"""Regular expressions that are compiled on first use. Compiling all of them took a fifth of a short command's time."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Compiled = TypeVar("Compiled")


def on_first_use(compile: Callable[[str, int], Compiled], pattern: str, flags: int = 0) -> Compiled:
    """Return what behaves as `compile(pattern, flags)`, which is that of `re` or of `regex`."""
    return cast(Compiled, _LazyPattern(compile, pattern, flags))


class _LazyPattern:
    def __init__(self, compile: Callable[[str, int], Any], pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._compile = compile
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Return a method of the compiled pattern, and keep it, so that later calls cost nothing more."""
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._compile(self.pattern, self._flags), name)
        setattr(self, name, method)
        return method
