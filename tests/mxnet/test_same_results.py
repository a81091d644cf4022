"""Ops, losses, layers, initializers and optimizers give what MXNet 1.9.1 gives."""

import families
import numpy as np
import programs
import pytest
import stored

import ndrt

# These give the same values, and other gradients. docs/mxnet.md lists them.
OTHER_GRADIENTS = {
    "nd.prod(t, axis=1)": "MXNet divides by the element, and gets NaN at a zero",
    "nd.cast(t, 'int32')": "MXNet passes a gradient through integers",
    "nn.SELU()": "below 0, MXNet scales the output in its slope a second time",
    **{f"nd.{name}(t, axis=1)": "MXNet gives each tie the whole gradient" for name in ["max", "min"]},
    **{
        f"nd.broadcast_{name}({operands})": "MXNet gives a tie to the left operand"
        for name in ["maximum", "minimum"]
        for operands in programs.PAIRS[1:]
    },
}


def disagreement(ours, theirs, tolerances):
    if isinstance(ours, str) or len(ours) != len(theirs):
        return f"ndrt: {str(ours)[:300]}; MXNet: {str(theirs)[:300]}"
    for number, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        if np.shape(a) != np.shape(b) or not np.allclose(a, b, **tolerances, equal_nan=True):
            return f"result {number}: ndrt: {np.round(a, 4).tolist()}; MXNet: {np.round(b, 4).tolist()}"
    return None


@pytest.mark.parametrize("family", families.FAMILIES)
def test_same_results(ctx, family):
    tolerances = {"rtol": 0.03, "atol": 0} if family == "drawn initializers" else {"rtol": 1e-4, "atol": 1e-5}
    with ctx:
        found, expected = families.results(ndrt, family), stored.results(family)
    assert found.keys() == expected.keys(), stored.STALE
    for source in OTHER_GRADIENTS.keys() & found.keys():
        assert disagreement(found[source], expected[source], tolerances), f"{source} agrees now"
        del found[source][1:], expected[source][1:]
    problems = {source: disagreement(found[source], theirs, tolerances) for source, theirs in expected.items()}
    assert problems
    report = "\n".join(f"{source}: {problem}" for source, problem in problems.items() if problem)
    assert not report, report
