"""The converters, by family. Importing a module puts its converters in the table."""

from . import creation, detection, elementwise, indexing, layers, pooling, recurrent, reductions, shapes, spatial

__all__ = [
    "creation",
    "detection",
    "elementwise",
    "indexing",
    "layers",
    "pooling",
    "recurrent",
    "reductions",
    "shapes",
    "spatial",
]
