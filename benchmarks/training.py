"""A recogniser's training step, and its LSTM alone."""

import timing


def run(device: str, options: timing.Options) -> None:
    raise NotImplementedError
