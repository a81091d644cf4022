"""Each op of a symbol file gives what MXNet 1.9.1 gives, under the same names."""

import graphs
import numpy as np
import pytest
import stored

from ndrt import _core, nd

SOURCES = [source for sources in graphs.FAMILIES.values() for source in sources]


def build(source):
    def heads_of(symbol, prefix):
        return symbol.select([name for name in symbol.internals().list_outputs() if name.startswith(prefix)])

    return graphs.build(source, _core.Symbol.parse, heads_of)


def on(ctx, arrays):
    return {name: nd.array(array, ctx, array.dtype) for name, array in arrays.items()}


def compare(outputs, dtypes, arrays):
    assert [np.dtype(output.dtype).name for output in outputs] == dtypes
    for output, expected in zip(outputs, arrays, strict=True):
        assert output.shape == expected.shape
        np.testing.assert_allclose(output.asnumpy(), expected, rtol=1e-4, atol=1e-5)


def check_each(sources, check):
    problems = []
    for source in sources:
        try:
            check(source)
        except Exception as error:
            problems.append(f"{source}: {error}")
    assert not problems, "\n".join(problems)


def test_the_stored_results_are_current():
    assert list(stored.graph_results()) == SOURCES, stored.STALE


@pytest.mark.parametrize("family", graphs.FAMILIES)
def test_same_results(family, ctx):
    results = stored.graph_results()

    def check(source):
        outputs, states, dtypes, arrays = results[source]
        builder, symbol = build(source)
        assert symbol.list_outputs() == outputs, f"{symbol.list_outputs()} against {outputs}"
        assert symbol.list_auxiliary_states() == states
        variables = on(ctx, builder.arrays)
        with ctx:
            compare(symbol.evaluate(variables), dtypes, arrays)
            # What a Model does: no labels, and a trace.
            names = [name for name in variables if name not in builder.labels]
            inputs = [variables[name] for name in names]
            bare = _core.Symbol.parse(symbol.for_inference().to_json())
            assert bare.list_outputs() == outputs
            graph = _core.Graph.trace(lambda traced: bare.evaluate(dict(zip(names, traced, strict=True))), inputs)
            compare(graph.run(inputs), dtypes, arrays)

    check_each(graphs.FAMILIES[family], check)
