"""Evaluate each model once, however many checks and xdist workers need its record."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
lazy import hashlib

lazy from filelock import FileLock

from ..application.project import ModelRecord
from ..baselines.store import write_atomically
from ..results import decode_record, encode_record
from .items import QualifiedModelId


class RecordCache:
    def __init__(self, shared_directory: str | None) -> None:
        """Create a cache that also holds its records in `shared_directory`, if that is given."""
        self._shared_directory = shared_directory
        self._records: dict[QualifiedModelId, ModelRecord] = {}

    def get(self, key: QualifiedModelId) -> ModelRecord | None:
        """Return the record if any worker has computed it, after waiting for one that is doing so."""
        if key in self._records or not self._shared_directory:
            return self._records.get(key)
        with _lock_record(key, Path(self._shared_directory)) as path:
            return _read_record(path)

    def get_or_compute(self, key: QualifiedModelId, compute: Callable[[], ModelRecord]) -> ModelRecord:
        if key not in self._records:
            directory = self._shared_directory
            self._records[key] = _compute_under_lock(key, compute, Path(directory)) if directory else compute()
        return self._records[key]


def _compute_under_lock(key: QualifiedModelId, compute: Callable[[], ModelRecord], directory: Path) -> ModelRecord:
    with _lock_record(key, directory) as path:
        if (record := _read_record(path)) is None:
            record = compute()
            write_atomically(path, encode_record(record).encode())
        return record


@contextmanager
def _lock_record(key: QualifiedModelId, directory: Path) -> Generator[Path]:
    """Hold an exclusive lock on the record's file, and yield its path."""
    directory.mkdir(parents=True, exist_ok=True)  # A remote worker has its own file system.
    path = directory / hashlib.sha256(encode_record(key).encode()).hexdigest()
    with FileLock(path.with_suffix(".lock")):  # The operating system releases it if a worker crashes.
        yield path


def _read_record(path: Path) -> ModelRecord | None:
    return decode_record(ModelRecord, path.read_text("utf-8")) if path.exists() else None
