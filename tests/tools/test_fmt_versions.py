"""What keeps the build working with releases of fmt that this machine lacks."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["runtime", "ops", "params", "gluon", "c_api", "cli", "predict", "python_bindings", "warpctc", "tests"]


def has_ranges(path):
    text = path.read_text()
    return "<fmt/ranges.h>" in text or any(has_ranges(ROOT / name) for name in re.findall(r'#include "(.+)"', text))


def test_each_user_of_join_includes_its_home_since_fmt_11():
    sources = [path for folder in FOLDERS for kind in ("h", "cpp") for path in (ROOT / folder).rglob(f"*.{kind}")]
    users = [path for path in sources if "fmt::join(" in path.read_text()]
    assert users
    assert [path for path in users if not has_ranges(path)] == []


PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(user CXX)
include({ROOT}/cmake/Dependencies.cmake)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE ndrt_fmt_library)
install(TARGETS user)
"""


@pytest.mark.parametrize(("version", "used"), [("8.1.1", 0), ("12.0.0", 12)])
def test_an_old_fmt_is_replaced_and_one_in_a_prefix_is_found_once_installed(tmp_path, version, used):
    """Two stand-ins for fmt, each a function that says which it is: one installed, and the source that is fetched."""
    files = {
        "CMakeLists.txt": PROJECT,
        "user.cpp": "int which(); int main() { return which(); }",
        "pinned/include/empty.h": "",
        "pinned/src/format.cc": "int which() { return 0; }",
        "prefix/fmt.cpp": f"int which() {{ return {version.split('.')[0]}; }}",
        "prefix/lib/cmake/fmt/fmt-config.cmake": f"""
            add_library(fmt::fmt SHARED IMPORTED)
            set_target_properties(fmt::fmt PROPERTIES IMPORTED_LOCATION {tmp_path}/prefix/lib/libfmt.so.0)""",
        "prefix/lib/cmake/fmt/fmt-config-version.cmake": f"""
            set(PACKAGE_VERSION {version})
            if(PACKAGE_VERSION VERSION_GREATER_EQUAL PACKAGE_FIND_VERSION)
              set(PACKAGE_VERSION_COMPATIBLE ON)
            endif()""",
        # So that the machine's own fmt does not serve in place of the old one.
        "only_prefix.cmake": """
            macro(find_package name)
              if(${name} STREQUAL fmt)
                _find_package(${ARGV} NO_DEFAULT_PATH PATHS ${CMAKE_BINARY_DIR}/../../prefix)
              else()
                _find_package(${ARGV})
              endif()
            endmacro()""",
    }
    for name, text in files.items():
        path = tmp_path / ("project" if "/" not in name else "") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    options = [f"-DFETCHCONTENT_SOURCE_DIR_FMT={tmp_path}/pinned", "-DCMAKE_PROJECT_INCLUDE=only_prefix.cmake"]
    for command in (
        ["c++", "-shared", "-fPIC", "-Wl,-soname,libfmt.so.0", "prefix/fmt.cpp", "-o", "prefix/lib/libfmt.so.0"],
        ["cmake", "-G", "Ninja", "-S", "project", "-B", "project/build", *options],
        ["cmake", "--build", "project/build"],
        ["cmake", "--install", "project/build", "--prefix", "installed"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "installed/bin/user"], check=False).returncode == used
