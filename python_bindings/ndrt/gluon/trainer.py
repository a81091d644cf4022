"""The trainer."""


class Trainer:
    pass
