"""The baseline file of one config and its directory of predictions, in the working tree or at a git revision."""

import glob
import os
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

lazy from filelock import FileLock

from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..model_id import ModelId
lazy from .git import Revision
lazy from .serialization import (
    PREDICTION_FILE_PATTERN,
    Baseline,
    PredictionFileInfo,
    deserialize_baselines,
    serialize_baselines,
)


class BaselineStore:
    """Reads and writes the baselines of the config at `config_path`, which messages call `config_display_path`."""

    def __init__(self, config_path: Path, config_display_path: str, revision: Revision | None = None) -> None:
        self.path = config_path.with_suffix(".baseline.json")
        self.predictions_directory = config_path.with_suffix(".baseline")
        self.revision = revision
        self.directory_name = config_display_path.removesuffix(config_path.suffix) + ".baseline"
        self.name = self._format_display_name(f"{self.directory_name}.json")

    @cached_property
    def baselines(self) -> dict[ModelId, Baseline]:
        return self._load_baselines()

    def read_predictions(self, file_info: PredictionFileInfo) -> tuple[bytes, str]:
        """Return the prediction file's content, and its name for messages."""
        display_name = self._format_display_name(f"{self.directory_name}/{file_info.file_name}")
        content = self._read_file(self.predictions_directory / file_info.file_name, display_name)
        if content is None:
            raise ModelQualityError(
                f"{display_name} is missing, but the baseline needs it. Commit that directory too (is it in "
                ".gitignore?), or delete the baseline and run pytest --model-quality-update.",
                code="prediction_file_missing",
            )
        return content, display_name

    def write(
        self, updates: Mapping[ModelId, Baseline], files: Mapping[str, bytes], dropped_ids: Collection[ModelId] = ()
    ) -> None:
        """Merge `updates` into the file's current content, under a lock that excludes other updates.

        `files` holds the content of the prediction files that `updates` refer to, by file name.
        """
        try:
            with _lock_file(self.path):
                current = self._load_baselines()
                self._reject_concurrent_changes(current, updates)
                merged = {model_id: current[model_id] for model_id in current if model_id not in dropped_ids}
                merged.update(updates)
                self._write_files(merged, files)
                self.baselines = merged
                self._remove_files(self._find_unused_files())
        except OSError as error:
            raise ModelQualityError(
                f"{self.name} could not be written: {error.strerror}. It is unchanged.", code="baseline_write_failed"
            ) from None

    def _format_display_name(self, name: str) -> str:
        return f"{name} at {self.revision.name}" if self.revision else name

    def _read_file(self, path: Path, display_name: str) -> bytes | None:
        try:
            return self.revision.read_file(path) if self.revision else path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ModelQualityError(
                f"{display_name} cannot be read: {error.strerror}.", code="baseline_read_failed"
            ) from None

    def _load_baselines(self) -> dict[ModelId, Baseline]:
        content = self._read_file(self.path, self.name)
        return {} if content is None else deserialize_baselines(content, self.name)

    def _reject_concurrent_changes(
        self, current: Mapping[ModelId, Baseline], updates: Mapping[ModelId, Baseline]
    ) -> None:
        """Raise if an update would replace a baseline other than the one that this run compared with."""
        if changed_ids := [
            model_id
            for model_id, update in updates.items()
            if current.get(model_id) not in (self.baselines.get(model_id), update)
        ]:
            raise ModelQualityError(
                f"{self.name} was not written: the baseline of {format_list(changed_ids)} changed during this run. "
                "Run the update again to compare with the new one.",
                code="concurrent_baseline_update",
                model_ids=changed_ids,
            )

    def _write_files(self, baselines: Mapping[ModelId, Baseline], files: Mapping[str, bytes]) -> None:
        """Write the content-addressed predictions first, so that an interrupted write loses nothing."""
        directory = self.predictions_directory
        new_paths = [directory / name for name in files if not (directory / name).exists()]
        try:
            for name, content in files.items():
                directory.mkdir(exist_ok=True)
                write_atomically(directory / name, content)
            write_atomically(self.path, serialize_baselines(baselines))
        except OSError:
            self._remove_files(new_paths)
            raise

    def _find_unused_files(self) -> list[Path]:
        """Return unreferenced predictions and the temporary files of killed updates. The lock must be held."""
        used_names = {baseline.predictions.file_name for baseline in self.baselines.values() if baseline.predictions}
        directory, target = self.predictions_directory, self.path.resolve()
        prediction_paths = [path for path in directory.glob("*.npz") if PREDICTION_FILE_PATTERN.fullmatch(path.name)]
        return [
            *(path for path in prediction_paths if path.name not in used_names),
            *directory.glob(".*.npz.[0-9]*.tmp"),
            *target.parent.glob(f".{glob.escape(target.name)}.[0-9]*.tmp"),
        ]

    def _remove_files(self, paths: list[Path]) -> None:
        with suppress(OSError):
            for path in paths:
                path.unlink(missing_ok=True)
            self.predictions_directory.rmdir()  # Fails unless it is empty.


@contextmanager
def _lock_file(path: Path) -> Generator[None]:
    """Hold an exclusive lock on `path`, through a lock file beside it that is deleted on release."""
    target = path.resolve()
    lock_path = target.with_name(f".{target.name}.lock")
    with FileLock(lock_path):
        try:
            yield
        finally:
            # On Unix, a waiter that then locks the unlinked inode retries. On Windows, filelock deletes the file.
            with suppress(OSError):
                lock_path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path`, so that a reader sees either its old or its new content."""
    target = path.resolve()
    temporary_path = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
