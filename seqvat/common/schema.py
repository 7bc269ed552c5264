"""The constructor is the schema: check a config against type hints, then build what it describes."""

import dataclasses
import inspect
import json
import math
import types
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from annotated_types import Ge, Gt, Le, Lt, MinLen

from seqvat.common.errors import ConfigError, did_you_mean, shorten
from seqvat.common.registry import Registrable

T = TypeVar("T")

Count = Annotated[int, Ge(0)]
PositiveInt = Annotated[int, Ge(1)]
NonNegative = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]
Rate = Annotated[float, Ge(0), Lt(1)]
Probability = Annotated[float, Ge(0), Le(1)]

REQUIRED = inspect.Parameter.empty
_SCALARS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string", Path: "a path"}


@dataclasses.dataclass(frozen=True)
class Argument:
    hint: Any
    default: Any


class Lazy(Generic[T]):
    """A checked piece of config, to be built once its owner knows the rest, such as `input_dim`."""

    def __init__(self, cls: type[T], arguments: Mapping[str, Any] | None = None, *, key: str = "") -> None:
        self.cls: Any = cls
        self.key = key
        self.arguments = {
            name: (arguments or {}).get(name, argument.default)
            for name, argument in configurable_arguments(cls).items()
        }

    def build(self, **supplied: Any) -> T:
        """Construct the object. Of `supplied`, each constructor receives only what it names."""
        accepted = _arguments(self.cls)
        arguments = {name: value for name, value in supplied.items() if name in accepted}
        for name, value in self.arguments.items():
            arguments[name] = _build_nested(value, supplied)
        try:
            return self.cls(**arguments)
        except ConfigError as error:
            if not isinstance(error, _Located):
                raise _Located(error.problem, key=_join(self.key, error.key)) from error
            raise
        except RuntimeError as error:
            if "allocate memory" in str(error):
                raise _Located("this is too large for the machine's memory", key=self.key) from error
            raise

    def components(self) -> Iterator["Lazy[Any]"]:
        """Yield this piece and every piece inside it."""
        yield self
        for value in self.arguments.values():
            members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            for member in members:
                if isinstance(member, Lazy):
                    yield from member.components()


class _Eager(Lazy[T]):
    """An argument that its constructor wants ready-made."""


class _Located(ConfigError):
    """An error whose key is already a full path."""


def check(value: Any, hint: Any, key: str = "") -> Any:
    """Return `value` as the type `hint` describes, with components as `Lazy`, or raise `ConfigError`."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint in (Any, types.NoneType):
        return value
    if origin is Annotated:
        return _check_bounds(check(value, parts[0], key), parts[1:], key)
    if origin in (Union, types.UnionType):
        return _check_union(value, hint, key)
    if origin is Literal:
        if value not in parts:
            raise ConfigError(f"{_show(value)} is not allowed. {did_you_mean(str(value), map(str, parts))}", key=key)
        return value
    if origin is Lazy:
        return _check_component(value, parts[0], key, Lazy)
    if not _has_shape(value, hint):
        raise ConfigError(f"expected {describe(hint)}, got {_show(value)}", key=key)
    if origin in (list, Sequence):
        return [check(item, parts[0], _join(key, str(i))) for i, item in enumerate(value)]
    if origin in (dict, Mapping):
        removable = parts[1] is not Any  # null removes a named entry, such as an inherited regularizer
        return {
            name: check(value[name], parts[1], _join(key, name))
            for name in sorted(value)
            if value[name] is not None or not removable
        }
    if hint in (*_SCALARS, list, dict):
        return hint(value)
    return _check_component(value, hint, key, _Eager)


def dump(value: Any) -> Any:
    """Return the config that would build `value`, with every default filled in."""
    if isinstance(value, Lazy):
        name = value.cls.registered_name() if issubclass(value.cls, Registrable) else None
        return ({"type": name} if name else {}) | dump(value.arguments)
    if dataclasses.is_dataclass(value):
        return dump(Lazy(type(value), vars(value)))
    if isinstance(value, Mapping):
        return {name: dump(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [dump(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def describe(hint: Any) -> str:
    """Return a type hint in a config writer's words."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Annotated, Lazy):
        return describe(parts[0])
    if origin in (Union, types.UnionType):
        return " or ".join(map(describe, parts))
    if origin is Literal:
        return " or ".join(map(json.dumps, parts))
    if (origin or hint) in (list, Sequence):
        return "a list"
    if (origin or hint) in (dict, Mapping):
        return "an object"
    return "null" if hint is types.NoneType else _SCALARS.get(hint, getattr(hint, "__name__", str(hint)))


def configurable_arguments(cls: type) -> dict[str, Argument]:
    supplied = getattr(cls, "supplied", ())
    return {name: argument for name, argument in _arguments(cls).items() if name not in supplied}


@cache
def _arguments(cls: type) -> dict[str, Argument]:
    """Return a constructor's arguments. With `**kwargs` it takes those of its parent too."""
    arguments: dict[str, Argument] = {}
    for owner in cls.__mro__:
        constructor = vars(owner).get("__init__")
        if constructor is None:
            continue
        if owner is object or owner.__module__.startswith("torch."):
            break
        hints = get_type_hints(owner if dataclasses.is_dataclass(owner) else constructor, include_extras=True)
        fields = getattr(owner, "__dataclass_fields__", {})
        _self, *parameters = inspect.signature(constructor).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                factory = getattr(fields.get(parameter.name), "default_factory", None)
                default = factory() if callable(factory) else parameter.default
                arguments.setdefault(parameter.name, Argument(hints.get(parameter.name, Any), default))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return arguments


def _check_component(value: Any, cls: type, key: str, wrapper: type[Lazy[Any]]) -> Lazy[Any]:
    if not _has_shape(value, cls):
        raise ConfigError(f"expected an object for {describe(cls)}, got {_show(value)}", key=key)
    given = {"type": value} if isinstance(value, str) else dict(value)
    if issubclass(cls, Registrable):
        name = given.pop("type", cls.default_implementation)
        if not isinstance(name, str):
            raise ConfigError(f"needs a `type`, one of: {', '.join(cls.list_available())}", key=key)
        try:
            cls = cls.by_name(name)
        except ConfigError as error:
            raise ConfigError(error.problem, key=_join(key, "type")) from None
    if hasattr(cls, "gather_options"):  # a component that hands keys on to another
        given = cls.gather_options(given)
    expected = configurable_arguments(cls)
    for name in sorted(given.keys() - expected.keys()):
        if name in _arguments(cls):
            raise ConfigError("seqvat works this out itself; remove it", key=_join(key, name))
        raise ConfigError(f"unknown key. {did_you_mean(name, expected)}", key=_join(key, name))
    for name, argument in expected.items():
        if name not in given and argument.default is REQUIRED:
            raise ConfigError(f"is required ({describe(argument.hint)})", key=_join(key, name))
    return wrapper(cls, {name: check(given[name], expected[name].hint, _join(key, name)) for name in given}, key=key)


def _check_union(value: Any, hint: Any, key: str) -> Any:
    errors = []
    for option in get_args(hint):
        if _has_shape(value, option):
            try:
                return check(value, option, key)
            except ConfigError as error:
                errors.append(error)
    raise errors[-1] if errors else ConfigError(f"expected {describe(hint)}, got {_show(value)}", key=key)


def _has_shape(value: Any, hint: Any) -> bool:
    """Return whether `value` is the right sort of JSON for `hint`, without looking inside it."""
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Annotated, Lazy):
        return _has_shape(value, parts[0])
    if origin is Literal:
        return any(type(value) is type(part) for part in parts)
    if hint in (int, float):  # Jsonnet has one number type: 1.0 arrives as 1, and 1e6 may as a float
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
        return is_number and (hint is float or value == int(value))
    if hint in (str, Path):
        return isinstance(value, str)
    if hint in (bool, types.NoneType):
        return isinstance(value, hint)
    if origin in (list, Sequence):
        return isinstance(value, list | tuple)
    named = isinstance(origin, type) and issubclass(origin, Registrable)
    return isinstance(value, Mapping) or (named and isinstance(value, str))


def _check_bounds(value: Any, bounds: Sequence[Any], key: str) -> Any:
    for bound in bounds:
        match bound:
            case Ge(ge=limit) if value < limit:
                problem = f"must be at least {limit}"
            case Gt(gt=limit) if value <= limit:
                problem = f"must be above {limit}"
            case Le(le=limit) if value > limit:
                problem = f"must be at most {limit}"
            case Lt(lt=limit) if value >= limit:
                problem = f"must be below {limit}"
            case MinLen(min_length=length) if len(value) < length:
                problem = f"needs {length} or more entries"
            case _:
                continue
        raise ConfigError(f"{problem}, got {_show(dump(value))}", key=key)
    return value


def _build_nested(value: Any, supplied: Mapping[str, Any]) -> Any:
    if isinstance(value, _Eager):
        return value.build(**supplied)
    if isinstance(value, list):
        return [_build_nested(item, supplied) for item in value]
    if isinstance(value, dict):
        return {name: _build_nested(item, supplied) for name, item in value.items()}
    return value


def _join(*keys: str) -> str:
    return ".".join(filter(None, keys))


def _show(value: Any) -> str:
    return shorten(json.dumps(value, default=repr))
