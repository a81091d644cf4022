"""The list of public names, against the build and the manual."""

import shutil

import pytest

import cpp_declarations
import surface


@pytest.fixture(scope="module", autouse=True)
def clang():
    if not shutil.which(cpp_declarations.COMPILER):
        pytest.skip(f"no {cpp_declarations.COMPILER}")


@pytest.fixture(scope="module")
def names():
    return surface.current()


def test_nothing_that_was_public_has_gone(names):
    available, _ = names
    assert sorted(surface.read() - available) == []


def test_all_that_the_manual_shows_is_listed(names):
    _, promised = names
    assert sorted(promised - surface.read()) == [], "run ./dev generate"


def test_every_kind_of_name_is_promised(names):
    assert names[1] >= {
        "header ndrt/runtime/strided_view.h",
        "c NDRT_FORMAT_NPY = 2",
        "c++ ndrt::NDArray: wait_to_read",
        "c++ ndrt::gluon::nn::*: use_bias",
        "python ndrt.gluon.nn.Dense(): use_bias",
        "python ndrt.set_num_threads(): count",
        "python ndrt.NDArray: __radd__",
        "command ndrt convert: --rename",
    }


HEADER = """
namespace ndrt {
namespace detail { class Base { public: void inherited(); protected: int kept_; }; }
class Shown : public detail::Base { int secret; public: void named(); void unnamed(); };
using Alias = Shown;
struct Options { int option, other; };
void unnamed();
}
"""
LINKED = "namespace ndrt { struct Linked { int field; }; inline constexpr int kMaxFields = 3; }"


def test_cpp_names_are_promised_by_the_manuals_code_and_by_the_headers_that_it_links(tmp_path):
    (tmp_path / "include/ndrt/ops").mkdir(parents=True)
    (tmp_path / "include/ndrt/ndrt.h").write_text(HEADER)
    (tmp_path / "include/ndrt/ops/custom.h").write_text(LINKED)
    (tmp_path / "README.md").write_text(
        "`Shown`, `Alias`, `named`, `inherited`, `secret`, `kept_`, `{.option = 1}`, the unnamed one, and "
        "[a header](include/ndrt/ops/custom.h)."
    )
    entries = surface.cpp_entries(tmp_path, surface.Manual(tmp_path))
    surface.write([name for name, is_promised in entries if is_promised], tmp_path / "names")
    assert (tmp_path / "names").read_text().splitlines() == [
        "c++ ndrt::*: option",
        "c++ ndrt::Alias: inherited named",
        "c++ ndrt::Linked: field",
        "c++ ndrt::Shown: inherited named",
    ]
