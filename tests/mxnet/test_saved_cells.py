"""Cells load what MXNet 1.9.1 saved from its own."""

import numpy as np
import programs_cells
import stored

import ndrt


def test_cells_load_mxnets_file_and_give_its_output(ctx, tmp_path):
    content, expected = stored.results("saved cells")[programs_cells.SAVED]
    (tmp_path / "cell.params").write_bytes(content.astype("uint8").tobytes())
    cell = programs_cells.evaluate(ndrt, programs_cells.SAVED)
    cell.load_parameters(tmp_path / "cell.params", ctx)
    x = programs_cells.draw(ndrt, (2, 3, 2), 0).as_in_context(ctx)
    np.testing.assert_allclose(cell.unroll(3, x, merge_outputs=True)[0].asnumpy(), expected, atol=1e-5)
