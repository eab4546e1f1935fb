"""The errors that cubespot raises on purpose. Each message gives the cause and the remedy."""


class CubespotError(Exception):
    """Base of all errors that the user can put right."""


class ReadError(CubespotError, ValueError):
    """An input is missing, damaged, ambiguous or past a size limit."""


class MismatchError(CubespotError, ValueError):
    """Inputs that are each readable do not fit together, or cannot support the job."""


class OptionError(CubespotError, ValueError):
    """An option is unknown or out of range."""


class OutputError(CubespotError):
    """A result cannot be written where it was asked for."""


class MissingExtraError(CubespotError, ImportError):
    """A feature needs packages that are not installed."""
