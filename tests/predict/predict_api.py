"""MXNet's C predict interface through ctypes. It works with MXNet's own library too."""

import ctypes
import math
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_uint32, c_void_p

import numpy as np

DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64"]


class Failure(Exception):
    pass


def array_of(kind, values):
    return (kind * len(values))(*values)


def texts(names):
    return array_of(c_char_p, [name.encode() for name in names])


def input_list(shapes):
    starts = np.cumsum([0, *map(len, shapes.values())]).tolist()
    extents = [extent for shape in shapes.values() for extent in shape]
    return len(shapes), texts(shapes), array_of(c_uint32, starts), array_of(c_uint32, extents)


class Library:
    def __init__(self, path):
        self.raw = ctypes.CDLL(str(path))
        self.raw.MXGetLastError.restype = c_char_p

    def call(self, name, *arguments):
        status = getattr(self.raw, name)(*arguments)
        if status != 0:
            assert status == -1
            raise Failure(self.raw.MXGetLastError().decode())

    def create(self, symbol, params, shapes, device=1, outputs=None, dtypes=None, threads=None):
        name, extra, handles = "MXPredCreate", [], (c_void_p * (threads or 1))()
        if outputs is not None:
            name, extra = "MXPredCreatePartialOut", [len(outputs), texts(outputs)]
        if dtypes is not None:
            name, extra = "MXPredCreateEx", [len(dtypes), texts(dtypes), array_of(c_int, list(dtypes.values()))]
        if threads is not None:
            name, extra = "MXPredCreateMultiThread", [threads]
        self.call(name, symbol.encode(), params, len(params), device, 0, *input_list(shapes), *extra, handles)
        predictors = [Predictor(self, c_void_p(handle)) for handle in handles]
        return predictors if threads else predictors[0]

    def read_list(self, contents):
        handle, count, entries = c_void_p(), c_uint32(), []
        self.call("MXNDListCreate", contents, len(contents), byref(handle), byref(count))
        for i in range(count.value):
            key, values, extents, rank = c_char_p(), POINTER(c_float)(), POINTER(c_uint32)(), c_uint32()
            self.call("MXNDListGet", handle, i, byref(key), byref(values), byref(extents), byref(rank))
            shape = extents[: rank.value]
            entries.append((key.value.decode(), np.reshape(values[: math.prod(shape)], shape)))
        self.call("MXNDListFree", handle)
        return entries


class Predictor:
    def __init__(self, library, handle):
        self.library, self.handle = library, handle

    def call(self, name, *arguments):
        self.library.call(name, self.handle, *arguments)

    def reshape(self, **shapes):
        handle = c_void_p()
        self.library.call("MXPredReshape", *input_list(shapes), self.handle, byref(handle))
        return Predictor(self.library, handle)

    def set(self, **inputs):
        for name, array in inputs.items():
            self.call("MXPredSetInput", name.encode(), array.ctypes.data_as(c_void_p), array.size)

    def shape(self, index):
        extents, rank = POINTER(c_uint32)(), c_uint32()
        self.call("MXPredGetOutputShape", index, byref(extents), byref(rank))
        return tuple(extents[: rank.value])

    def output(self, index):
        code = c_int()
        self.call("MXPredGetOutputType", index, byref(code))
        array = np.empty(self.shape(index), DTYPES[code.value])
        self.call("MXPredGetOutput", index, array.ctypes.data_as(c_void_p), array.size)
        return array

    def __call__(self, index=0, **inputs):
        self.set(**inputs)
        self.call("MXPredForward")
        return self.output(index)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.call("MXPredFree")
