"""Writes the steps as an ONNX file."""

from __future__ import annotations

import collections
import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .. import _core, error
from ._convert import Port
from ._values import Step, Value, element_type

# ONNX Runtime reads these from release 1.13 on.
OPSET = 17
IR_VERSION = 8
# A protocol buffer holds less than 2 GiB.
MOST_BYTES_INSIDE = 2**31 - 2**26
_SMALL = 1024
_ALIGNMENT = 4096


def _text(name: str) -> str:
    """A file's names may have bytes that are not UTF-8, but ONNX's may not."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


class _Graph:
    """Until `weights` are added to it, the proto has an input for each, so that checking it copies none."""

    def __init__(self, inputs: Sequence[Port], steps: Sequence[Step], outputs: Sequence[Port]) -> None:
        self.proto = onnx.GraphProto(name="ndrt")
        self.weights: dict[str, np.ndarray[Any, Any]] = {}
        self._names: dict[Value, str] = {}
        self._small: dict[object, str] = {}
        self._taken: set[str] = set()
        self._counts: collections.Counter[str] = collections.Counter()
        for port in inputs:
            self._names[port.value] = self._unique(port.name)
        ends = [self._name_output(port) for port in outputs]
        for step in steps:
            sources = [self._name(value) for value in step.inputs]
            # ONNX Runtime neither fuses nor reorders a Conv whose bias is named "", and is then half as fast.
            while sources and not sources[-1]:
                sources.pop()
            targets = [self._name(value) for value in step.outputs]
            self.proto.node.append(helper.make_node(step.op, sources, targets, targets[0], **step.attrs))
        for name, port in zip(ends, outputs, strict=True):
            if self._name(port.value) != name:
                self.proto.node.append(helper.make_node("Identity", [self._name(port.value)], [name], name))
            self.proto.output.append(helper.make_tensor_value_info(name, element_type(port.value.dtype), port.shape))
        for name, dtype, shape in (
            *((self._names[port.value], port.value.dtype, port.shape) for port in inputs),
            *((name, array.dtype, array.shape) for name, array in self.weights.items()),
        ):
            self.proto.input.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    def _unique(self, wanted: str) -> str:
        name = wanted = _text(wanted) or "unnamed"
        while name in self._taken:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._taken.add(name)
        return name

    def _name_output(self, port: Port) -> str:
        if port.value.step is None and self._names.get(port.value) == port.name:
            return port.name
        name = self._unique(port.name)
        if port.value.step is not None:
            self._names.setdefault(port.value, name)
        return name

    def _name(self, value: Value | None) -> str:
        if value is None:
            return ""
        if value not in self._names:
            self._names[value] = self._unique(value.name or value.step.op) if value.step else self._add_constant(value)
        return self._names[value]

    def _add_constant(self, value: Value) -> str:
        array = value.array
        assert array is not None
        if array.nbytes > _SMALL:
            name = self._unique(value.name or "constant")
            self.weights[name] = array
            return name
        key = value.name, array.dtype, array.shape, array.tobytes()
        if key not in self._small:
            self._small[key] = self._unique(value.name or "constant")
            self.proto.initializer.append(numpy_helper.from_array(array, self._small[key]))
        return self._small[key]


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file takes the place of `path` only if nothing has raised. A device or a pipe is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    temporary = target.with_name(f".ndrt-{secrets.token_hex(8)}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                target.open("r+b").close()  # A file that is read-only stays so.
                shutil.copymode(target, temporary)
            yield file
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _write(model: onnx.ModelProto, weights: dict[str, np.ndarray[Any, Any]], path: Path) -> None:
    is_large = model.ByteSize() + sum(array.nbytes for array in weights.values()) > MOST_BYTES_INSIDE
    beside = path.with_name(f"{path.name}.data")
    # Both files are whole before either replaces an old one.
    with _replacing(path) as file, _replacing(beside) if is_large else contextlib.nullcontext() as data:
        for name, array in weights.items():
            tensor = model.graph.initializer.add(name=name, data_type=element_type(array.dtype), dims=array.shape)
            if data is None:
                tensor.raw_data = array.tobytes()
                continue
            data.write(bytes(-data.tell() % _ALIGNMENT))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in (("location", beside.name), ("offset", data.tell()), ("length", array.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
            data.write(np.ascontiguousarray(array).data)
        file.write(model.SerializeToString())
        for each in filter(None, (file, data)):
            each.flush()
            if Path(each.name).is_file():
                os.fsync(each.fileno())


def save(inputs: Sequence[Port], steps: Sequence[Step], outputs: Sequence[Port], path: str | os.PathLike[str]) -> None:
    graph = _Graph(inputs, steps, outputs)
    model = helper.make_model(
        graph.proto,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ndrt",
        producer_version=_core.version,
    )
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as cause:
        raise error.ValueError(f"export: ONNX does not take the model's shapes or dtypes: {cause}") from None
    del model.graph.input[len(inputs) :]
    try:
        _write(model, graph.weights, Path(os.fsdecode(path)))
    except OSError as cause:
        kind = {FileNotFoundError: error.FileNotFoundError, PermissionError: error.PermissionError}
        failure = kind.get(type(cause), error.OSError)(f"export: cannot write {os.fsdecode(path)}: {cause.strerror}")
        failure.errno = cause.errno
        raise failure from None
