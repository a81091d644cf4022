import sys
import wave
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/wav2vec2.py"


def test_each_spoken_digit_is_heard_at_its_time(run, data, tmp_path):
    rate, silence, samples, times = 8000, bytes(4000), b"", []
    for digit in (7, 3, 9):
        with wave.open(str(data / "spoken_digits" / f"{digit}_lucas_0.wav")) as spoken:
            start = len(samples + silence)
            samples += silence + spoken.readframes(spoken.getnframes())
            times.append((start / 2 / rate, len(samples) / 2 / rate))
    with wave.open(str(tmp_path / "digits.wav"), "wb") as joined:
        joined.setparams((1, 2, rate, 0, "NONE", ""))
        joined.writeframes(samples + silence)
    model = data / "decoding" / "en_us_3gram.arpa"
    text, *rows = run(sys.executable, EXAMPLE, tmp_path / "digits.wav", "--lm", model, quiet=False).stdout.splitlines()
    assert text == "seven three nine"
    for row, (earliest, latest) in zip(rows, times, strict=True):
        start, end, confidence = map(float, row.split()[:3])
        assert earliest - 0.1 < start < end < latest + 0.1
        assert 0.3 < confidence <= 1
