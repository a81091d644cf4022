"""Every way to end a process, in every situation, from each language.

Each program keeps an array of three sevens in all the places that its language has, and each place prints it as it is
destroyed: its name, a colon, and the array.
"""

import re
import signal
import sys
from pathlib import Path

import pytest

# Those that are destroyed after CUDA has shut down, so that only a rescued array still has its values.
EARLY = {"global", "early static", "early handler"}
PYTHON = Path(__file__).with_name("exit_matrix.py")
IN_C = {"global", "early handler", "late handler"}
HOLDERS = {
    "cpp": {*IN_C, "thread-local", "early static", "late static"},
    "c": IN_C,
    "dlopen": IN_C,
    "python": {*IN_C, "thread-local"},
    "torch": {*IN_C, "thread-local"},
}
STATUSES = {"return": 0, "exit": 3, "interrupt": 130}
PYTHON_STATUSES = {**STATUSES, "interrupt": -signal.SIGINT, "exception": 1}
TRACEBACK = r"Traceback \(most recent call last\):\n(  .*\n)+(KeyError: 'uncaught'|KeyboardInterrupt)\n"


def is_python(language):
    return language in ("python", "torch")


def cells():
    for device, situations in [("cpu", ["idle", "threads"]), ("gpu", ["idle", "threads", "queued", "fault", "budget"])]:
        for language in HOLDERS:
            for situation in situations:
                for ending, status in (PYTHON_STATUSES if is_python(language) else STATUSES).items():
                    name = f"{device}-{language}-{situation}-{ending}"
                    yield pytest.param(device, language, situation, ending, status, id=name)


@pytest.mark.parametrize(("device", "language", "situation", "ending", "status"), list(cells()), indirect=["device"])
def test_every_holder_prints_and_the_process_ends_quietly(
    run, repeat, build, device, language, situation, ending, status
):
    arguments = [device, situation, ending, build / "lib/libtrouble.so"]
    if is_python(language):
        command = [sys.executable, PYTHON, *arguments, *(["torch"] if language == "torch" else [])]
    else:
        command = [f"exit_matrix_{language}", *arguments, build / "lib/libndrt.so"]
    environment = {"NDRT_EXIT_RESCUE_MB": "0"} if situation == "budget" else {}

    def expected(holder):
        if situation == "fault":
            return r"\[float32 values unavailable: .*illegal memory access.*wild.*\]"
        if situation == "budget" and holder in EARLY and not is_python(language):
            return r"\[float32 values unavailable: the process is exiting.*NDRT_EXIT_RESCUE_MB.*\]"
        return r"\[7\. 7\. 7\.\]"

    def check(_):
        result = run(*command, status=status, env=environment, timeout=120)
        has_traceback = is_python(language) and ending in ("exception", "interrupt")
        assert re.fullmatch(TRACEBACK if has_traceback else "", result.stderr)
        lines = result.stdout.splitlines()
        assert sorted(lines[::3]) == sorted(f"{holder}:" for holder in HOLDERS[language])
        for holder, values, footer in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
            assert re.fullmatch(expected(holder[:-1]), values), result.stdout
            assert footer == f"<NDArray 3 @{device}(0)>"

    repeat(check, share=1 / 6)
