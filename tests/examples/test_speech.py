"""The speech example, in C++ and in Python."""

import os
import re
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

TWIN = Path(__file__).resolve().parents[2] / "examples/speech/speech.py"
STEPS_FOR_TONES = 120


def error_rate(text):
    return float(re.search(r"Word error rate ([\d.]+)%", text)[1])


def write_wav(path, samples, rate=8000, channels=1):
    with wave.open(os.fspath(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(np.repeat(samples, channels).astype("<i2").tobytes())
    return path


def tune(digit, rate):
    at = np.arange(int(0.3 * rate))
    note = 3 * at // len(at)
    hertz = 400 + 300 * ((digit + 3 * note) % 10) + 100 * note
    noise = np.random.default_rng(digit).uniform(-0.05, 0.05, len(at)) * np.sqrt(rate / 8000)
    return 32768 * (0.5 * np.sin(2 * np.pi * hertz * at / rate) + noise)


def check_transcript(text, words, spans):
    lines = [line.split("\t") for line in text.splitlines()]
    assert [word for *_, word in lines] == words
    for (start, end, _), (earliest, latest) in zip(lines, spans, strict=True):
        assert earliest - 0.02 <= float(start) < float(end) <= latest + 0.02


@pytest.mark.parametrize("command", [["speech"], [sys.executable, TWIN]], ids=["c++", "python"])
def test_it_learns_tones_and_transcribes_them_at_any_rate(run, device, only, tmp_path, command):
    text = run(*command, "--steps", STEPS_FOR_TONES, env=only, cwd=tmp_path).stdout
    assert f"[{'#' * 40}] step {STEPS_FOR_TONES}" in text
    assert text.endswith(f"50 test recordings, on {device}(0)\n")
    assert error_rate(text) <= 4
    for rate, channels in [(8000, 1), (44100, 2)]:
        pause = np.zeros(rate // 2)
        path = write_wav(
            tmp_path / "a.wav", np.concatenate([pause, tune(7, rate), pause, tune(4, rate)]), rate, channels
        )
        check_transcript(
            run("transcribe", path, env=only, cwd=tmp_path).stdout, ["seven", "four"], [(0.5, 0.8), (1.3, 1.6)]
        )
    for samples in (np.zeros(0), np.zeros(4000), np.full(100, 900)):
        assert run("transcribe", write_wav(tmp_path / "a.wav", samples), env=only, cwd=tmp_path).stdout == ""


def test_a_resumed_run_ends_with_the_same_bits(run, only, tmp_path):
    run("speech", "--steps", 4, "--name", "whole", env=only, cwd=tmp_path)
    run("speech", "--steps", 4, "--stop-at", 2, env=only, cwd=tmp_path)
    halfway = (tmp_path / "speech.params").read_bytes()
    assert "after step 2" in run("speech", "--steps", 4, env=only, cwd=tmp_path).stdout
    assert halfway != (tmp_path / "speech.params").read_bytes() == (tmp_path / "whole.params").read_bytes()


@pytest.mark.parametrize("command", [["speech"], [sys.executable, TWIN]], ids=["c++", "python"])
def test_it_does_not_resume_on_other_recordings(run, tmp_path, command):
    for take in (0, 5):
        write_wav(tmp_path / f"7_someone_{take}.wav", tune(7, 8000))
    run(*command, tmp_path, "--steps", 1, cwd=tmp_path)
    assert "other recordings" in run(*command, "--steps", 1, cwd=tmp_path, status=1).stderr


def test_a_thousand_steps_learn_real_speech(run, only, data, tmp_path):
    folder = data / "spoken_digits"
    text = run("speech", folder, env=only, cwd=tmp_path, timeout=1200).stdout
    assert "on 300 test recordings" in text
    assert error_rate(text) <= 3
    parts = []
    for name in ("7_jackson_0", "3_theo_1"):
        with wave.open(os.fspath(folder / f"{name}.wav")) as file:
            parts.append(np.frombuffer(file.readframes(file.getnframes()), "<i2"))
    path = write_wav(tmp_path / "a.wav", np.concatenate([parts[0], np.zeros(4000), parts[1] * 8]))
    first, second = (len(part) / 8000 for part in parts)
    spans = [(0, first), (first + 0.5, first + 0.5 + second)]
    check_transcript(run("transcribe", path, env=only, cwd=tmp_path).stdout, ["seven", "three"], spans)


def test_bad_input_is_named(run, tmp_path):
    assert "usage" in run("speech", "--steps", "ten", status=2).stderr
    assert "nowhere" in run("speech", tmp_path / "nowhere", status=1).stderr
    good = write_wav(tmp_path / "1_ann_0.wav", tune(1, 8000))
    assert "later ones to train on" in run("speech", tmp_path, status=1).stderr
    assert "speech.params" in run("transcribe", good, status=1, cwd=tmp_path).stderr
    (tmp_path / "2_ann_9.wav").write_text("not audio")
    assert "cannot read" in run("speech", tmp_path, status=1).stderr
    write_wav(tmp_path / "0.wav", tune(0, 8000))
    assert "0.wav' is not named" in run("speech", tmp_path, status=1).stderr
