"""Each way of installing ndrt, as a stranger would use it. With ccache, none compiles the library again."""

import re
import shutil
import sys
from pathlib import Path

import list_format
import numpy as np
import pytest
import small_model

ROOT = Path(__file__).resolve().parents[2]
HELLO = "[[10 30]\n [20 40]]\n"
# Empty, so that nothing of the checkout can be found through them.
CLEAN = {"PYTHONPATH": "", "LD_LIBRARY_PATH": "", "CONDA_PREFIX": ""}


@pytest.fixture(scope="module")
def tool(run):
    """Runs a program from the PATH. Build tools talk on stderr."""
    return lambda name, *arguments, env=None, cwd=None: (
        run(shutil.which(name), *arguments, env=CLEAN | (env or {}), cwd=cwd, quiet=False, timeout=1800).stdout
    )


@pytest.fixture(scope="module")
def same_flags(build):
    """The options that make another build compile exactly as the tested one did."""
    cache = (build / "CMakeCache.txt").read_text()
    # Left alone, pip calls the compiler g++ where CMake calls it c++, and ccache takes them for two.
    names = "NDRT_CUDA|NDRT_WERROR|CMAKE_CUDA_ARCHITECTURES|CMAKE_BUILD_TYPE|CMAKE_CXX_COMPILER"
    return dict(re.findall(rf"^({names}):\w+=(.*)$", cache, re.MULTILINE))


def as_pip_options(flags):
    return [f"--config-settings=cmake.define.{name}={value}" for name, value in flags.items()]


def build_hello(tool, folder, *options):
    tool("cmake", "-S", ROOT / "examples/cmake_project", "-B", folder, *options)
    tool("cmake", "--build", folder)
    return tool(folder / "hello")


def build_c_program(tool, folder, pkgconfig_dir):
    env = {"PKG_CONFIG_PATH": str(pkgconfig_dir)}
    flags = tool("pkg-config", "--cflags", "--libs", "ndrt", env=env).split()
    rpath = "-Wl,-rpath," + tool("pkg-config", "--variable=libdir", "ndrt", env=env).strip()
    tool("cc", "-std=c99", "-pedantic-errors", ROOT / "examples/embed_c/main.c", *flags, rpath, "-o", folder / "embed")
    return tool(folder / "embed", cwd=folder)


def fresh_python(tool, folder, *requirement, env=None):
    tool(sys.executable, "-m", "venv", folder / "venv")
    python = folder / "venv/bin/python"
    tool(python, "-m", "pip", "install", *requirement, env=env)
    return python


def check_command(tool, program, folder):
    list_format.write(folder / "in.params", [np.ones((2, 3))])
    tool(program, "convert", "in.params", "out.npz", "--compress", cwd=folder)
    assert "1 array, 6 values, 48 B (npz)" in tool(program, "inspect", "out.npz", cwd=folder)


MODEL_AND_SEARCH = r"""
import pathlib
import numpy as np
import ndrt as mx
from ndrt.decoding import BeamSearch

ctx = mx.Context.best()
model = mx.Model.load("net-symbol.json", "net-0000.params", ctx=ctx)
np.save("answers.npy", model(mx.nd.array(np.load("images.npy"), ctx))[0].asnumpy())

logits = 9 * np.eye(6)[[3, 0, 4, 5, 5]]
logits[2, 2] = 8
pathlib.Path("pets.arpa").write_text("\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 cat\n-4 cot\n\\end\\\n")
search = BeamSearch(["<blank>", " ", "a", "c", "o", "t"], "pets.arpa", blank=0)
print(*(found.text for found in search.decode(mx.nd.array(logits, ctx), beam_width=16, n_best=2)))
"""


def check_model_and_search(tool, python, folder):
    """On the GPU if there is one, and without it."""
    small_model.write(folder)
    images = small_model.images(2)
    np.save(folder / "images.npy", images)
    for env in {}, {"CUDA_VISIBLE_DEVICES": ""}:
        assert tool(python, "-c", MODEL_AND_SEARCH, cwd=folder, env=env) == "cat cot\n"
        small_model.assert_close(np.load(folder / "answers.npy"), small_model.answers(images)["softmax"])


def check_quickstart(tool, python, folder):
    text = tool(python, shutil.copy(ROOT / "examples/quickstart.py", folder), cwd=folder)
    assert "== Reloaded, and printed during shutdown" in text
    assert "nan" not in text
    assert tool(python, "-c", "import ndrt; print(ndrt.__file__)", cwd=folder).startswith(str(folder))
    check_command(tool, python.with_name("ndrt"), folder)
    check_model_and_search(tool, python, folder)


def test_an_installed_tree_serves_cmake_and_pkg_config_after_a_move(tool, build, tmp_path):
    tool("cmake", "--install", build, "--prefix", tmp_path / "before")
    prefix = (tmp_path / "before").rename(tmp_path / "after")
    assert HELLO in build_hello(tool, tmp_path / "hello", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "saved and loaded" in build_c_program(tool, tmp_path, next(prefix.glob("**/pkgconfig")))
    check_command(tool, prefix / "bin/ndrt", tmp_path)
    libraries = next(prefix.glob("**/libmxnet.so")).parent
    flags = [f"-I{prefix}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lmxnet_predict"]
    tool("cc", ROOT / "tests/predict/program.c", *flags, "-o", tmp_path / "predict")
    files = [small_model.write(tmp_path) + ending for ending in ("-symbol.json", "-0000.params")]
    assert sum(map(float, tool(tmp_path / "predict", *files).split())) == pytest.approx(1)


def test_add_subdirectory(tool, same_flags, tmp_path):
    project = (ROOT / "examples/cmake_project/CMakeLists.txt").read_text()
    # The sources lie as far from the build as in the checkout, so that ccache knows the commands.
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".*", "__pycache__"))
    shutil.copytree(ROOT / "examples/cmake_project", source / "app")
    (source / "app/CMakeLists.txt").write_text(
        project.replace("find_package(ndrt REQUIRED)", "add_subdirectory(.. ndrt)")
    )
    options = [f"-D{name}={value}" for name, value in same_flags.items()]
    tool("cmake", "-G", "Ninja", "-S", source / "app", "-B", source / "build/app", *options)
    tool("cmake", "--build", source / "build/app", env={"CCACHE_BASEDIR": str(source)})
    assert HELLO in tool(source / "build/app/hello")


@pytest.fixture(scope="module")
def wheel(tool, same_flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    tool(
        ROOT / "dev",
        "wheel",
        *as_pip_options(same_flags),
        env={"NDRT_WHEEL_DIR": str(folder), "NDRT_PYTHON": sys.executable, "NDRT_NO_APT": "1"},
    )
    (built,) = folder.glob("ndrt-*manylinux*.whl")
    return built


def test_the_wheel_is_self_contained_and_serves_python_cmake_and_c(tool, wheel, tmp_path):
    assert wheel.stat().st_size < 40e6
    python = fresh_python(tool, tmp_path, wheel, "numpy==1.26.*" if sys.version_info < (3, 13) else "numpy")
    check_quickstart(tool, python, tmp_path)

    probe = "import ndrt; x = ndrt.nd.ones((99, 99)); x @ x; print(open('/proc/self/maps').read())"
    loaded = set(
        re.findall(r"/\S*/lib(?:ndrt|fmt|hwy|zip|pcre2|gomp|openblas|gfortran|quadmath)\S*", tool(python, "-c", probe))
    )
    assert any("openblas" in path for path in loaded)
    (command,) = tmp_path.glob("venv/lib/*/site-packages/ndrt/bin/ndrt")
    loaded |= set(re.findall(r"/\S*/lib(?:ndrt|fmt|hwy|zip|pcre2|crypto|gomp)\S*", tool("ldd", command)))
    assert [path for path in loaded if not path.startswith(str(tmp_path))] == []

    def folder_of(flag):
        return tool(python, "-m", "ndrt", flag).strip()

    assert HELLO in build_hello(tool, tmp_path / "hello", f"-Dndrt_DIR={folder_of('--cmake-dir')}")
    assert "saved and loaded" in build_c_program(tool, tmp_path, folder_of("--pkgconfig-dir"))
    package = Path(folder_of("--include-dir")).parent
    assert all(
        (package / name).is_file() for name in ("py.typed", "_core/__init__.pyi", "include/ndrt/runtime/strided_view.h")
    )


def test_pip_installs_from_a_git_url(tool, same_flags, tmp_path):
    # The working tree, which need not be committed yet.
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".*", "__pycache__"))
    tool("git", "init", source)
    tool("git", "add", ".", cwd=source)
    tool("git", "-c", "user.name=ndrt", "-c", "user.email=", "commit", "-m", "Test", cwd=source)
    options = [*as_pip_options(same_flags), "--config-settings=build-dir=build/pip"]
    env = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
    check_quickstart(tool, fresh_python(tool, tmp_path, f"git+file://{source}", *options, env=env), tmp_path)
