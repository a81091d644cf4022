import shutil

import pytest

import cpp_declarations
import surface


@pytest.fixture(scope="module")
def current():
    if not shutil.which(cpp_declarations.COMPILER):
        pytest.skip(f"no {cpp_declarations.COMPILER}")
    return surface.current()


def test_nothing_that_was_public_has_gone(current):
    assert surface.missing(surface.recorded(), current) == []


def test_all_that_is_public_is_recorded(current):
    assert sorted(current - surface.recorded()) == [], "make it private, or run ./dev generate"


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("python f: a b=1 / c=None", True),
        ("python f: a b=1 d=2 / e=3 c=None", True),
        ("python f: a b=2 / c=None", False),
        ("python f: a b=12 / c=None", False),
        ("python f: a d=2 b=1 / c=None", False),
        ("python f: a b=1 /", False),
        ("python g: a b=1 / c=None", False),
        ("python f: a b=1 / c=None d", False),
        ("python f", False),
    ],
)
def test_a_function_may_only_gain_arguments(new, is_kept):
    assert (surface.missing(["python f: a b=1 / c=None"], {new}) == []) == is_kept


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("c++ f: NDArray Options= / ->NDArray const", True),
        ("c++ f: NDArray Options / ->NDArray const", False),
        ("c++ f: NDArrays / ->NDArray const", False),
        ("c++ f: NDArray / ->void const", False),
        ("c++ f: NDArray / ->NDArray", False),
    ],
)
def test_so_may_one_in_cpp(new, is_kept):
    assert (surface.missing(["c++ f: NDArray / ->NDArray const"], {new}) == []) == is_kept


def test_inline_functions_and_fields_are_public_and_private_members_are_not(current):
    assert "c++ ndrt::NDArray::ndim: / ->int const" in current
    assert "c++ ndrt::Slice::step #2 int64_t" in current
    assert "c++ ndrt::KernelCall::num_inputs: / ->size_t const" in current
    assert [entry for entry in current if "refuse_pointer" in entry or "ndrt::detail" in entry] == []


def test_compiled_functions_are_recorded_with_their_arguments(current):
    assert "python ndrt.set_num_threads: count /" in current
    assert "python ndrt.Context.__init__: self device_type device_id=0 /" in current
