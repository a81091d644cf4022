from pathlib import Path

import pytest

from check_layers import problems_of


@pytest.mark.parametrize(
    ("path", "line", "allowed"),
    [
        ("ops/core/a.cpp", '#include "runtime/internal/fail.h"', True),
        ("ops/core/a.cpp", '#include "ops/engine/workspace.h"', True),
        ("ops/core/a.cpp", '#include "runtime/cuda/pool.h"', False),
        ("ops/internal/a.h", '#include "ops/engine/workspace.h"', False),
        ("python_bindings/src/a.cpp", '#include "gluon/trainer/trainer_impl.h"', False),
        ("params/files/a.cpp", "#include <ndrt/gluon/block.h>", False),
        ("runtime/array/a.cpp", '#include "ops/internal/tape.h"', False),
        ("runtime/array/a.cpp", "#include <ndrt/ndrt.h>", False),
        ("ops/core/a.cpp", "#include <ndrt/params/files.h>", False),
        ("ops/include/ndrt/ops/a.h", '#include "ops/internal/tape.h"', False),
        ("ops/include/ndrt/ops/a.h", "#include <fmt/format.h>", False),
        ("examples/a.cpp", '#include "runtime/internal/fail.h"', False),
    ],
)
def test_includes(path, line, allowed):
    assert (list(problems_of(Path(path), line)) == []) == allowed
