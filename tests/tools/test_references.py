"""The references of the classes. test_ops.py checks that the Python one is up to date."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import cpp_declarations
import cpp_reference
import python_reference
import surface

ROOT = Path(__file__).resolve().parents[2]

needs_clang = pytest.mark.skipif(not shutil.which(cpp_declarations.COMPILER), reason=f"no {cpp_declarations.COMPILER}")

HEADER = """
namespace ndrt {
namespace detail { struct Hidden {}; }
class Later;

/// A thing of size ±1,
/// on two lines.
class Thing {
  int secret;

 public:
  explicit Thing(int size = 1) : secret(size) {}
  Thing(const Thing&) = default;

  /// Its size.
  template <class T>
  T size() const { return secret; }

  // Both are made by a macro.

#define GETTER(name) int name() const;
  GETTER(first)
  GETTER(second)
  int field = 3;  ///< A field.
};

/// Makes one.
inline Thing make() { return Thing(); }
}
"""

EXPECTED = """
#### ndrt::Thing

`class Thing`

A thing of size ±1, on two lines.

- `explicit Thing(int size = 1)`
- `template <class T> T size() const`<br>Its size.

Both are made by a macro.

- `int first() const`
- `int second() const`
- `int field = 3`<br>A field.

#### In ndrt

- `Thing make()`<br>Makes one.
"""


@needs_clang
def test_the_cpp_reference_is_up_to_date():
    assert (ROOT / "docs/cpp_reference.md").read_text() == cpp_reference.page(ROOT), "run ./dev generate"


@needs_clang
def test_it_has_what_is_public_with_its_comment_and_without_its_body(tmp_path):
    for name, text in {"ndrt.h": "#include <ndrt/ops/thing.h>", "ops/custom.h": "", "ops/thing.h": HEADER}.items():
        path = tmp_path / "ops/include/ndrt" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert cpp_reference.page(tmp_path, {"Things": "ops/thing"}).endswith(EXPECTED)


def test_a_python_class_shows_no_annotation_address_or_text_of_pythons_own():
    class Pair(NamedTuple):
        left: int | None

        def pick(self, key: str = "a", default=object(), /, *, order=sorted) -> int:  # noqa: B008
            """Picks one."""

    Pair.__module__ = "ndrt"
    lines = python_reference.describe(Pair, {Pair: "ndrt.Pair"}).splitlines()
    assert [line for line in lines if line] == [
        "### ndrt.Pair",
        "- `left`",
        "- `pick(key='a', default=..., /, *, order=sorted)`<br>Picks one.",
    ]


def test_the_references_promise_nothing(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("`shown`")
    for name in ("cpp_reference.md", "python_reference.md"):
        (tmp_path / "docs" / name).write_text("`listed`, in [a header](linked.h)")
    manual = surface.Manual(tmp_path)
    assert (manual.words, manual.headers) == ({"shown"}, set())
