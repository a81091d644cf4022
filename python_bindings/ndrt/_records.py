"""Makes a Python class of each record of a layer, a loss, an optimizer or an initializer."""

import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from ._signatures import Argument, Arguments, Field, compile_function

KWARGS = (Argument("kwargs", "Any", star="**"),)


class Record(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def fields(self) -> Sequence[Field]: ...


class Constructor(Arguments):
    """A class's `__init__`, which hands the fields and then the `tail` to `_configure`.

    It is compiled at its first use, since compiling them all would slow the import down.
    """

    def __init__(self, record: Record, tail: Sequence[Argument]) -> None:
        super().__init__(taken={"self"})
        self.record, self.tail = record, tail
        self.fields = [self._field(*entry) for entry in record.fields]
        self.arguments = [*self.fields, *tail]

    def __set_name__(self, owner: type, name: str) -> None:
        self._class = owner

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        named = zip(self.record.fields, self.fields, strict=True)
        options = ", ".join(f"{field[0]!r}: {argument.name}" for field, argument in named)
        tail = ", ".join(f"{entry.star or entry.name + '='}{entry.name}" for entry in self.tail)
        function = compile_function(
            f"{self._class.__module__}.{self._class.__name__}",
            [Argument("self", ""), *self.arguments],
            "None",
            f"self._configure({{{options}}}, {tail})",
            ChainMap(*(vars(sys.modules[base.__module__]) for base in self._class.__mro__[:-1])),
        )
        function.__name__, function.__qualname__ = "__init__", f"{self._class.__name__}.__init__"
        self._class.__init__ = function  # type: ignore[misc]
        return function.__get__(instance, owner)


class Made(NamedTuple):
    """What the stubs and the reference are written from."""

    made: type
    constructor: Constructor
    members: Callable[[Any], Iterable[str]] | None


MADE: list[Made] = []


def define_classes(
    namespace: dict[str, Any],
    records: Iterable[Record],
    base: type,
    tail: Sequence[Argument] = (),
    members: Callable[[Any], Iterable[str]] | None = None,
) -> list[type]:
    """Adds a class to a module's globals for each record that has none there. `members` gives lines of its stub."""
    classes = []
    for record in records:
        if record.name in namespace:
            continue
        constructor = Constructor(record, tail)
        body = {"__init__": constructor, "__doc__": constructor.describe(record.doc), "_record": record}
        namespace[record.name] = made = type(record.name, (base,), {"__module__": namespace["__name__"], **body})
        namespace["__all__"].append(record.name)
        MADE.append(Made(made, constructor, members))
        classes.append(made)
    return classes


def field_members(record: Record) -> list[str]:
    """For a class whose fields are also its attributes."""
    return [f"{field.name}: {field.annotation}" for field in Constructor(record, ()).fields]
