"""Every error is a `BloomgateError`, and also the built-in error that one would expect."""


class BloomgateError(Exception):
    """The base of all of bloomgate's errors."""


class OptionError(BloomgateError, ValueError):
    """An option cannot be used, alone or with the others."""


class DataError(BloomgateError, ValueError):
    """The data is malformed or ambiguous. The message names the file and the line."""


class MissingFieldError(DataError):
    """No row has a field that was asked for. The message lists the fields that there are."""


class RowTypeError(BloomgateError, TypeError):
    """A value cannot be a key. The message names its position, and the gate is as it was."""


class FileError(BloomgateError, OSError):
    """A file could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file."""


class StateError(BloomgateError, ValueError):
    """A stored gate is damaged, in use, or has other settings."""


class GateLostError(StateError):
    """Redis has forgotten some or all of a gate, which would now call old keys new. See `accept_loss`."""


class RedisError(BloomgateError, ConnectionError):
    """Redis cannot be reached, or refused. The keys of the failed offer are still new: offer them again."""


class GateFullError(BloomgateError):
    """A gate with `on_full="error"` is at its capacity. The refused call changed nothing."""
