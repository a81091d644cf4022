import pytest

import surface


@pytest.fixture(scope="module")
def current():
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
        ("python f", False),
    ],
)
def test_a_function_may_only_gain_arguments(new, is_kept):
    assert (surface.missing(["python f: a b=1 / c=None"], {new}) == []) == is_kept
