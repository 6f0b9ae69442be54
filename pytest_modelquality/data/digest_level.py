"""How much of an input has to be digested for a baseline. A stream must know this before it is read."""

from enum import IntEnum


class DigestLevel(IntEnum):
    NONE = 0
    ROWS = 1  # The fingerprint.
    LOADED_FEATURES = 2  # Also the features that are read anyway.
    ALL_FEATURES = 3  # Also the columns of a file or a Dask data frame that no check uses.

    @property
    def has_features(self) -> bool:
        return self >= DigestLevel.LOADED_FEATURES
