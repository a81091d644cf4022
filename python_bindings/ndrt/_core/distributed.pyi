# Written by `./dev generate`, from the extension.
# mypy: disable-error-code="no-untyped-def, override, type-arg"

import typing
def rank() -> int: ...

def size() -> int: ...

def local_rank() -> int:
    """
    The rank among the processes of this machine, by which to choose a GPU.
    """

def barrier() -> None: ...

def set_timeout(seconds: float) -> None:
    """
    How long a call waits for the other ranks before it raises: half an hour at first.
    """

def allreduce(arg: list, /) -> None: ...

def broadcast(arg0: list, arg1: int, /) -> None: ...
