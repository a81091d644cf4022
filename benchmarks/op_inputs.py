"""The classes of shape that the ops suite tries, and seeded inputs of each."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Layout:
    kind: str
    shape: tuple[int, ...]
    axis: int = 1
    """For an op that works along one."""

    def __str__(self) -> str:
        return f"{self.kind} {'x'.join(map(str, self.shape))}"

    @property
    def extent(self) -> int:
        return self.shape[self.axis]

    def with_extent(self, extent: int) -> "Layout":
        return Layout(self.kind, (*self.shape[: self.axis], extent, *self.shape[self.axis + 1 :]), self.axis)


def transposed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(*reversed(range(tensor.ndim)))


class Draw:
    """A large array has `size` to twice `size` elements."""

    def __init__(self, seed: str, device: str, dtype: torch.dtype, size: int) -> None:
        self.random = random.Random(seed)
        self.device, self.dtype, self.size = device, dtype, size

    def near(self, extent: float) -> int:
        """Half of the larger extents are round, as a model's are. The rest leave rows unaligned."""
        drawn = max(1, round(extent * self.random.uniform(1, 1.4)))
        return -(-drawn // 64) * 64 if self.random.random() < 0.5 and drawn > 128 else drawn

    def tiny(self) -> Layout:
        return Layout("tiny", (self.random.randint(2, 8), self.random.randint(6, 32)))

    def square(self, kind: str = "square", share: float = 1) -> Layout:
        side = math.sqrt(share * self.size)
        return Layout(kind, (self.near(side), self.near(side)))

    def long_rows(self) -> Layout:
        rows = self.random.randint(2, 8)
        return Layout("long rows", (rows, self.near(self.size / rows)))

    def short_rows(self) -> Layout:
        columns = self.random.randint(3, 16)
        return Layout("short rows", (self.near(self.size / columns), columns))

    def images(self, share: float = 1) -> Layout:
        channels, side = self.random.choice([3, 32, 64, 96]), self.random.choice([7, 14, 28, 55])
        return Layout("images", (self.near(share * self.size / (channels * side * side)), channels, side, side))

    def matrices(self) -> Iterator[Layout]:
        yield from (self.tiny(), self.square("medium", 1 / 32), self.square(), self.long_rows(), self.short_rows())
        yield self.square("transposed")

    def lines(self) -> Iterator[Layout]:
        """For an op that works along an axis."""
        yield from self.matrices()
        for axis in range(3):
            yield Layout(f"axis {axis} of", tuple(self.near(0.95 * self.size ** (1 / 3)) for _ in range(3)), axis)

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=self.device, dtype=self.dtype)

    def array(self, layout: Layout) -> torch.Tensor:
        return (
            transposed(self.normal(*layout.shape[::-1])) if layout.kind == "transposed" else self.normal(*layout.shape)
        )

    def positive(self, layout: Layout) -> torch.Tensor:
        return self.array(layout).abs() + 0.5

    def mask(self, layout: Layout) -> torch.Tensor:
        return self.array(layout) > 0

    def indices(self, shape: tuple[int, ...], extent: int, spread: str = "uniform") -> torch.Tensor:
        """Of repeated ones, 70% are one index, as a padding token is."""
        drawn = torch.randint(extent, shape, device=self.device)
        return drawn if spread == "uniform" else drawn * (torch.rand(shape, device=self.device) > 0.7)
