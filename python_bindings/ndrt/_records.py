"""Makes a Python class of each record of a layer, a loss, an optimizer, a schedule or an initializer."""

import functools
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _core, _lacks
from ._signatures import Argument, Arguments, compile_function

KWARGS = (Argument("kwargs", "Any", star="**"),)


Record = (
    _core.blocks.LayerRecord | _core.training.OptimizerRecord | _core.training.ScheduleRecord | _core.InitializerRecord
)


class Constructor(Arguments):
    """A class's `__init__`, which hands the fields and then the `tail` to `_configure`.

    It is described and compiled at its first use, since doing that for all would slow the import down.
    """

    def __init__(self, record: Record, tail: Sequence[Argument], members: Callable[[Any], Iterable[str]]) -> None:
        self.record, self.tail, self.members = record, tail, members

    @functools.cached_property
    def fields(self) -> list[Argument]:  # type: ignore[override]
        # With names of its own, since two threads may get here at once.
        maker = Arguments(taken={"self"})
        return [maker._field(*entry) for entry in self.record.fields]

    @functools.cached_property
    def arguments(self) -> list[Argument]:
        return [*self.fields, *self.tail]

    def __set_name__(self, owner: type, name: str) -> None:
        self.made = owner

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        named = zip(self.record.fields, self.fields, strict=True)
        options = ", ".join(f"{field[0]!r}: {argument.name}" for field, argument in named)
        tail = ", ".join(f"{entry.star or entry.name + '='}{entry.name}" for entry in self.tail)
        function = compile_function(
            f"{self.made.__module__}.{self.made.__name__}",
            [Argument("self", ""), *self.arguments],
            "None",
            f"self._configure({{{options}}}, {tail})",
            ChainMap(*(vars(sys.modules[base.__module__]) for base in self.made.__mro__[:-1])),
        )
        function.__name__, function.__qualname__ = "__init__", f"{self.made.__name__}.__init__"
        self.made.__init__ = function  # type: ignore[misc]
        return function.__get__(instance, owner)


class _Doc:
    """A class's `__doc__`, which is written when it is read."""

    def __init__(self, constructor: Constructor) -> None:
        self._constructor = constructor

    def __get__(self, instance: object, owner: type | None = None) -> str:
        return self._constructor.describe(self._constructor.record.doc)


CONSTRUCTORS: list[Constructor] = []  # What the stubs and the reference are written from.


def define_classes(
    namespace: dict[str, Any],
    records: Iterable[Record],
    base: type,
    tail: Sequence[Argument] = (),
    members: Callable[[Any], Iterable[str]] = lambda constructor: (),
) -> list[Any]:
    """Adds a class to a module's globals for each record that has none there. `members` gives lines of its stub.

    The module then also says which of MXNet's classes it lacks.
    """
    namespace["__getattr__"] = functools.partial(_lacks.refuse, namespace["__name__"])
    classes = []
    for record in records:
        if record.name in namespace:
            continue
        constructor = Constructor(record, tail, members)
        body = {"__init__": constructor, "__doc__": _Doc(constructor), "_record": record}
        namespace[record.name] = made = type(record.name, (base,), {"__module__": namespace["__name__"], **body})
        namespace["__all__"].append(record.name)
        CONSTRUCTORS.append(constructor)
        classes.append(made)
    return classes


def field_members(constructor: Constructor) -> list[str]:
    """For a class whose fields are also its attributes."""
    return [f"{field.name}: {field.annotation}" for field in constructor.fields]
