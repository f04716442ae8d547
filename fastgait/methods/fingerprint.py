"""A digest of everything that a user's function is made of, and whether that is all it depends on."""

import dis
import functools
import hashlib
import io
import os
import pickle
import re
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

# Code that uses one of these names probably reads something outside the program.
_OUTSIDE = re.compile(
    r"open|(im)?(load|read)\w*|from_?file|\w+fromtxt|memmap|File|environ|getenv|eval|exec|globals|import_module"
)
_UNSEEN_TYPES = os.PathLike, io.IOBase


def fingerprint(function: Any) -> tuple[str, bool]:
    """The digest is the same in every process. The flag is False if a change could go unseen."""
    describer = _Describer()
    try:
        describer.dump(function)
    except RecursionError:
        describer.complete = False
    return describer.digest.hexdigest()[:16], describer.complete


@functools.cache
def _is_library(module_name: str | None) -> bool:
    """Installed code is known by its name and version. The user's own is looked into."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return False
    file = getattr(module, "__file__", None) or ""
    installed = any(
        folder in file for folder in ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))
    )
    return installed or module.__name__.partition(".")[0] in ("fastgait", *sys.stdlib_module_names)


def _release(module_name: str) -> str:
    return f"{module_name} {getattr(sys.modules.get(module_name.partition('.')[0]), '__version__', '')}"


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


class _Describer:
    """Walks objects as pickle would, but into functions, classes and modules too."""

    def __init__(self) -> None:
        self.digest, self.complete = hashlib.sha256(), True
        self._seen: dict[int, tuple[int, Any]] = {}

    def dump(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex, str, type(...)):
            self.digest.update(f"{value!a},".encode())
        elif isinstance(value, bytes | bytearray | pickle.PickleBuffer):
            self.digest.update(hashlib.sha256(pickle.PickleBuffer(value).raw()).digest())
        elif id(value) in self._seen and not isinstance(value, tuple):
            self.digest.update(b"@%d" % self._seen[id(value)][0])
        else:
            if not isinstance(value, tuple):
                self._seen[id(value)] = len(self._seen), value
            self.digest.update(f"{type(value).__qualname__}(".encode())
            for piece in self._pieces(value):
                self.dump(piece)
            self.digest.update(b")")

    def _pieces(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return value
        if type(value) in (dict, types.MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            prints = [fingerprint(member) for member in value]
            self.complete &= all(complete for _, complete in prints)
            return sorted(prints)
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_names, value.co_consts, value.co_argcount, value.co_kwonlyargcount
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, types.ModuleType | type):
            home = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
            if _is_library(home):
                return _release(home), value.__name__
            members = {k: v for k, v in vars(value).items() if k[:1] != "_" or _is_behaviour(k, v)}
            return members, getattr(value, "__bases__", ())
        if wrapped := getattr(value, "__wrapped__", None):
            return type(value), wrapped, getattr(value, "__dict__", None) if _is_own(value) else None
        return self._reduced(value)

    def _function(self, function: types.FunctionType) -> Any:
        library = _is_library(function.__globals__.get("__name__"))
        cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
        if library:
            # A library's decorator holds the user's function, and its arguments, in a closure.
            return _release(function.__globals__["__name__"]), function.__qualname__, cells
        used = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
        names = [step.argval for step in used if step.opcode in dis.hasname]
        imported = [step.argval for step in used if step.opname == "IMPORT_NAME"]
        if any(map(_OUTSIDE.fullmatch, names)) or not all(map(_is_library, imported)):
            self.complete = False
        read = sorted({step.argval for step in used if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
        scope = {name: function.__globals__[name] for name in read if name in function.__globals__}
        return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), cells, scope

    def _reduced(self, value: Any) -> Any:
        self.complete &= not isinstance(value, _UNSEEN_TYPES)
        try:
            if type(value).__module__ == "numpy" and callable(value) and hasattr(value, "__name__"):
                return _release("numpy"), value.__name__
            recipe = value.__reduce_ex__(5)
        except Exception:  # any object may refuse, in any way
            self.complete = False
            return ()
        if isinstance(recipe, str):
            return getattr(value, "__module__", None), recipe
        return [*recipe[:3], *(list(items or ()) for items in recipe[3:5])]


def _is_own(value: Any) -> bool:
    return not _is_library(type(value).__module__)


def _is_behaviour(name: str, member: Any) -> bool:
    """Private members count, and special methods, but not what Python keeps for its own use."""
    return isinstance(member, types.FunctionType) or not (name.startswith("__") or name == "_abc_impl")
