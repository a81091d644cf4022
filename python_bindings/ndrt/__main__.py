"""Prints ndrt's version, build options and devices, or where its C and C++ files are."""

import argparse
import os
import signal
import sys
from pathlib import Path

from . import _core

FOLDERS = {
    "--cmake-dir": ("lib/cmake/ndrt", "the value for CMake's ndrt_DIR"),
    "--include-dir": ("include", "the folder of the headers"),
    "--pkgconfig-dir": ("lib/pkgconfig", "the folder for PKG_CONFIG_PATH"),
}


def run_command() -> None:
    """Becomes the `ndrt` command."""
    package = Path(_core.__file__).parent
    # The second is where a build that is not installed has it.
    for program in (package / "bin/ndrt", package / "../../bin/ndrt"):
        if program.is_file():
            # Python ignores this signal, and the program would inherit that.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execv(program, ["ndrt", *sys.argv[1:]])
    sys.exit("ndrt was built without its command: set NDRT_BUILD_CLI")


def main() -> None:
    if sys.argv[1:] and not sys.argv[1].startswith("-"):
        run_command()
    epilog = "With a command, such as `inspect FILE`, it runs `ndrt`."
    parser = argparse.ArgumentParser(prog="python -m ndrt", description=__doc__, epilog=epilog)
    parser.add_argument("--version", action="version", version=_core.version)
    choices = parser.add_mutually_exclusive_group()
    for flag, (folder, meaning) in FOLDERS.items():
        choices.add_argument(flag, dest="folder", action="store_const", const=folder, help=f"print {meaning}")
    folder = parser.parse_args().folder
    if folder is None:
        print(_core.describe_installation(), end="")
        return
    path = Path(_core.__file__).parent / folder
    if not path.is_dir():
        parser.exit(1, f"{path} does not exist: only a package that pip has installed carries it\n")
    print(path)


if __name__ == "__main__":
    main()
