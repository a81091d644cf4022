"""Trains the recogniser of speech.cpp, on 16-bit mono recordings or on tones. `transcribe` takes its weights."""

import argparse
import itertools
import sys
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ndrt as mx
from ndrt import gluon, nd

ALPHABET = "_ efghinorstuvwxz"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


class Recogniser(gluon.Block):
    def __init__(self) -> None:
        super().__init__()
        with self.name_scope():
            self.lstm = gluon.rnn.LSTM(128, 2, bidirectional=True, use_sequence_length=True)
            self.head = gluon.nn.Dense(len(ALPHABET), flatten=False)

    def forward(self, features: nd.NDArray, lengths: nd.NDArray) -> Any:
        return self.head(self.lstm(features, None, lengths))


def features_of(samples: Any, rate: int) -> Any:
    """40 log-mel bands of 25 ms windows every 10 ms, normalised, two to a frame."""
    time, hertz = np.arange(rate // 40)[:, None], np.linspace(0, 4000, 129)
    waves = np.sin(np.pi * time / len(time)) ** 2 * np.exp(2j * np.pi * time * hertz / rate) * 8000 / rate
    mel = np.log1p(hertz / 700) * 41 / np.log1p(4000 / 700)
    windows = np.lib.stride_tricks.sliding_window_view(samples, len(time))[:: rate // 100]
    power = abs(windows[: len(windows) // 2 * 2] @ waves) ** 2
    levels = np.log(power @ np.maximum(1 - abs(mel[:, None] - np.arange(1, 41)), 0) + 1e-8)
    return ((levels - levels.mean()) / np.sqrt(levels.var() + 1e-8)).reshape(-1, 80)


def recordings(folder: Path | None) -> Iterator[tuple[int, str, Any]]:
    """The take, the word and the features of each."""
    if folder is None:
        random = np.random.default_rng(0)
        for take, digit in itertools.product(range(25), range(10)):
            at = np.arange(random.integers(2000, 2800))
            note = 3 * at // len(at)
            hertz = random.uniform(0.98, 1.02) * (400 + 300 * ((digit + 3 * note) % 10) + 100 * note)
            tune = 0.5 * np.sin(2 * np.pi * hertz * at / 8000) + random.uniform(-0.05, 0.05, len(at))
            yield take, DIGITS[digit], features_of(tune, 8000)
        return
    for path in sorted(folder.glob("[0-9]_*_[0-9]*.wav")):
        with wave.open(str(path)) as file:
            if (file.getsampwidth(), file.getnchannels()) != (2, 1):
                sys.exit(f"{path} is not 16-bit mono")
            samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
            yield int(path.stem.split("_")[-1]), DIGITS[int(path.name[0])], features_of(samples, file.getframerate())


def pad(utterances: list[Any], ctx: mx.Context) -> tuple[nd.NDArray, nd.NDArray]:
    lengths = [len(utterance) for utterance in utterances]
    padded = [np.pad(utterance, [(0, max(lengths) - len(utterance)), (0, 0)]) for utterance in utterances]
    return nd.array(np.stack(padded, 1), ctx), nd.array(lengths, mx.cpu())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="with files named DIGIT_SPEAKER_TAKE.wav")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--name", default="speech", help="of the files NAME.params and NAME.checkpoint")
    arguments = parser.parse_args()
    corpus = list(recordings(arguments.folder))
    training, test = ([entry[1:] for entry in corpus if (entry[0] < 5) == is_test] for is_test in (False, True))
    if not training or not test:
        sys.exit(f"{arguments.folder} needs takes 0 to 4 to test on, and later ones to train on")

    ctx, net = mx.gpu() if mx.num_gpus() else mx.cpu(), Recogniser()
    net.initialize(mx.init.Xavier(), ctx)
    params, schedule = net.collect_params(), mx.lr_scheduler.CosineScheduler(arguments.steps)
    trainer = gluon.Trainer(params, "adam", {"learning_rate": 3e-3, "lr_scheduler": schedule})
    checkpoint = Path(f"{arguments.name}.checkpoint")
    if checkpoint.exists():
        if int(trainer.load_checkpoint(checkpoint).get("recordings", len(training))) != len(training):
            raise SystemExit(f"{checkpoint} comes from other recordings; delete it, or pass --name")
        print(f"Resuming {checkpoint} after step {trainer.optimizer.num_update}")
    for step in range(trainer.optimizer.num_update + 1, arguments.steps + 1):
        random = np.random.default_rng(step)
        batch = [[training[i] for i in random.integers(len(training), size=n)] for n in random.integers(1, 6, 32)]
        features, lengths = pad([np.concatenate([part for _, part in parts]) for parts in batch], ctx)
        texts = [" ".join(word for word, _ in parts).ljust(30, "_") for parts in batch]
        labels = nd.array([[ALPHABET.index(letter) for letter in text] for text in texts], mx.cpu())
        with mx.autograd.record():
            loss = nd.ctc_loss(net(features, lengths), labels, lengths, zero_infinity=True).mean()
        loss.backward()
        gluon.utils.clip_global_norm([parameter.grad() for parameter in params.values()], 5, check_isfinite=False)
        trainer.step(1)
        if step % 100 == 0 or step == arguments.steps:
            trainer.save_checkpoint(checkpoint, {"recordings": nd.array([len(training)], mx.cpu(), "int64")})
            print(f"[{'#' * (40 * step // arguments.steps):40}] step {step}, loss {loss.item():.2f}", flush=True)

    net.save_parameters(f"{arguments.name}.params")
    features, lengths = pad([part for _, part in test], ctx)
    decoded = nd.ctc_greedy_decode(net(features, lengths), lengths)[0].asnumpy()
    heard = ["".join(ALPHABET[letter] for letter in row if letter).split() for row in decoded]
    errors = sum(max(len(words), 1) - (word in words) for words, (word, _) in zip(heard, test, strict=True))
    print(f"Word error rate {errors / len(test):.2%} on {len(test)} test recordings, on {ctx}")


if __name__ == "__main__":
    main()
