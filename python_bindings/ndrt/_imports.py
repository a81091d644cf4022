"""Lets a script import any module of MXNet's. One that ndrt lacks is an error only when it is used."""

import importlib
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from . import _lacks, error

# Below the package, MXNet's other paths to what one module of ours holds.
_SAME_AS = {
    r"(nd|ndarray)\.(ndarray|op|utils)": "nd",
    r"(nd|ndarray)\.random|rnd": "random",
    r"(nd|ndarray)\.contrib|contrib\.(nd|ndarray)": "_contrib",
    r"(nd|ndarray)\.linalg": "_linalg",
    r"(nd|ndarray)\._internal": "_internal",
    r"(nd|ndarray)\.image": "image.ops",
    r"(image|io|module|optimizer|symbol)\.\1": r"\1",
    r"(gluon\.contrib\.data)\.sampler": r"\1",
    r"(gluon(\.contrib)?\.nn)\.(activations|basic_layers|conv_layers)": r"\1",
    r"(gluon(\.contrib)?\.rnn)\.rnn_(cell|layer)": r"\1",
}


class _StandIn(ModuleType):
    """A module that ndrt lacks, or a function or a class that was imported from one."""

    def _message(self, path: str) -> str:
        return f"there is no {path}: ndrt lacks {_lacks.feature_of_module(self.__name__)}"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(self._message(f"{self.__name__}.{name}"))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise error.NotImplementedError(self._message(self.__name__))

    __call__ = __mro_entries__ = __getitem__ = _refuse


class _Finder:
    """Python asks it last, so only for a module that has no file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("ndrt.") or name.endswith("__"):
            return None
        matches = ((re.fullmatch(pattern, name.removeprefix("ndrt.")), ours) for pattern, ours in _SAME_AS.items())
        same = next((f"ndrt.{match.expand(ours)}" for match, ours in matches if match), None)
        if same is None and _lacks.feature_of_module(name) is None:
            return None
        return ModuleSpec(name, self, loader_state=same, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None and module.__spec__.loader_state is not None:
            sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def install(packages: dict[ModuleType, str]) -> None:
    """For each of MXNet's packages that is one file here, the names of the modules that scripts reach it through."""
    for module, names in packages.items():
        # Python looks inside a module only if it has a path.
        vars(module).update(dict.fromkeys(names.split(), module), __path__=[])
    sys.meta_path.append(_Finder())
