"""Every failure is an `Error`, and also the built-in exception that fits its cause."""

import builtins
import errno


class Error(RuntimeError):
    """Also raised as it is, for a call that is not valid at this point."""

    def __str__(self) -> str:
        # KeyError would quote the message, and OSError would put its number first.
        return str(self.args[0]) if len(self.args) == 1 else super().__str__()


MXNetError = Error


class ValueError(Error, builtins.ValueError):
    """A bad shape, axis, option or element."""


class TypeError(Error, builtins.TypeError):
    """A dtype or an argument's type that does not fit."""


class IndexError(Error, builtins.IndexError):
    """An index out of range."""


class KeyError(Error, builtins.KeyError):
    """An unknown op, attribute or name."""


class DeferredInitializationError(Error):
    """A parameter whose shape is not known yet."""


class NotImplementedError(Error, builtins.NotImplementedError):
    """A part of MXNet that ndrt lacks."""


class OSError(Error, builtins.OSError):
    """The operating system refused a read or a write."""


class FileNotFoundError(OSError, builtins.FileNotFoundError):
    """There is no such file or folder."""


class PermissionError(OSError, builtins.PermissionError):
    """The file may not be read or written."""


class FormatError(ValueError):
    """A damaged or foreign file."""


class MemoryError(Error, builtins.MemoryError):
    """No memory, even with the caches emptied."""


class DeviceError(Error):
    """No usable GPU, or a failed CUDA call."""


class DeviceFault(DeviceError):
    """A kernel crashed, and the GPU is lost to this process."""


class BufferError(ValueError, builtins.BufferError):
    """Memory cannot be shared in the way that was asked."""


# By the numbers of ndrt::ErrorKind.
_BY_KIND: dict[int, type[Error]] = {
    1: ValueError,
    2: TypeError,
    3: IndexError,
    4: KeyError,
    6: DeferredInitializationError,
    7: OSError,
    8: FormatError,
    9: MemoryError,
    10: DeviceError,
    11: DeviceFault,
}
_BY_ERRNO: dict[int, type[Error]] = {
    errno.ENOENT: FileNotFoundError,
    errno.EACCES: PermissionError,
    errno.EPERM: PermissionError,
}


def _make(kind: int, message: str, system_code: int) -> Error:
    error = _BY_ERRNO.get(system_code, _BY_KIND.get(kind, Error))(message)
    if isinstance(error, OSError) and system_code != 0:
        error.errno = system_code
    return error
