"""MXNet's loops and branch. They are Python's own here, so a graph holds the steps that one call took."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _ops, error
from ._core import NDArray


def _mapped(function: Callable[..., Any], *nests: Any) -> Any:
    """Calls `function` on the arrays that have one place in nested lists of one form."""
    if all(isinstance(nest, NDArray) for nest in nests):
        return function(*nests)
    if not all(isinstance(nest, list | tuple) for nest in nests) or len({len(nest) for nest in nests}) > 1:
        raise error.TypeError("expected an NDArray or nested lists of them, of one form at each step")
    return [_mapped(function, *entries) for entries in zip(*nests, strict=True)]


def _stacked(steps: Sequence[Any], count: int) -> Any:
    """The outputs of all steps, with zeros after them up to `count`."""

    def stack(*rows: NDArray) -> NDArray:
        taken = _ops.stack(*rows)
        missing = count - len(rows)
        return _ops.pad(taken, "constant", (0, missing) + (0, 0) * rows[0].ndim) if missing else taken

    return _mapped(stack, *([] if step is None else step for step in steps)) if steps else []


def foreach(
    body: Callable[[Any, Any], tuple[Any, Any]], data: Any, init_states: Any, name: str | None = None
) -> tuple[Any, Any]:
    """Runs `outputs, states = body(row, states)` for each row of `data`, which may be a list of arrays.

    It returns the stacked outputs, and the last states.
    """
    lengths: list[int] = []
    _mapped(lambda array: lengths.append(len(array)), data)
    if len(set(lengths)) != 1:
        raise error.ValueError(f"foreach: expected data of one length, got the lengths {lengths}")
    steps, states = [], init_states
    for i in range(lengths[0]):
        # As in MXNet, the rows of a vector are vectors.
        outputs, states = body(
            _mapped(lambda array, i=i: array[i] if array.ndim > 1 else array[i : i + 1], data), states
        )
        steps.append(outputs)
    return _stacked(steps, len(steps)), states


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., tuple[Any, Any]],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Runs `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds.

    It returns the stacked outputs, with zeros up to `max_iterations`, and the last variables.
    """
    if max_iterations is None:
        raise error.ValueError("while_loop: expected max_iterations")

    def listed(variables: Any) -> list[Any]:
        return [variables] if isinstance(variables, NDArray) else list(variables)

    steps: list[Any] = []
    while len(steps) < max_iterations and cond(*listed(loop_vars)):
        outputs, following = func(*listed(loop_vars))
        if len(listed(following)) != len(listed(loop_vars)):
            raise error.ValueError(
                f"while_loop: func gave {len(listed(following))} variables for {len(listed(loop_vars))}"
            )
        steps.append(outputs)
        loop_vars = following
    return _stacked(steps, int(max_iterations)), list(loop_vars) if isinstance(loop_vars, tuple) else loop_vars


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str | None = None) -> Any:
    """What one of the two functions gives. It waits for `pred`."""
    return then_func() if pred else else_func()
