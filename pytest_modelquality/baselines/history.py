"""The committed versions of a baseline file, from git."""

import io
import os
import re
from pathlib import Path
from typing import NamedTuple

from ..exceptions import ModelQualityError
from ..model_id import ModelId
from .git import Repository
from .serialization import Baseline, deserialize_baselines

MAX_COMMIT_COUNT = 200
_MIN_RENAME_SIMILARITY = "20%"  # A commit may move the file and change every value in it.
# One commit of `git log --raw -z` with the format below, and its change to the one path.
_LOG_FORMAT = "%x00%h%x00%cs%x00%s"
_LOG_ENTRY = re.compile(rb"\0([0-9a-f]+)\0([\d-]+)\0([^\0]*)\0\n?:\d+ \d+ [0-9a-f]+ ([0-9a-f]+) ([A-Z])")


class BaselineVersion(NamedTuple):
    commit: str  # Abbreviated.
    date: str  # Of the commit, as YYYY-MM-DD.
    subject: str
    baselines: dict[ModelId, Baseline] | None  # None if the file cannot be read at that commit.


class BaselineLog(NamedTuple):
    versions: list[BaselineVersion]  # The oldest comes first.
    is_shallow: bool
    is_truncated: bool


def read_baseline_log(path: Path) -> BaselineLog:
    """Return the versions of the baseline at `path` along HEAD's first parents, also from before it was moved."""
    repository = Repository(path.parent, {"GIT_LITERAL_PATHSPECS": "1"})
    is_shallow = repository.is_shallow()
    if repository.resolve_commit("HEAD") is None:
        return BaselineLog([], is_shallow, False)
    log = repository.run_git(
        *("log", "--follow", "--first-parent", "--raw", "--no-abbrev", "-z", "--no-show-signature", "--no-color"),
        f"--find-renames={_MIN_RENAME_SIMILARITY}",
        f"--max-count={MAX_COMMIT_COUNT + 1}",
        f"--format={_LOG_FORMAT}",
        "--",
        path.name,
    )
    entries = []
    for *fields, status in _LOG_ENTRY.findall(log):
        if status != b"D":
            entries.append([field.decode(errors="replace") for field in fields])
        if status == b"C":  # A copy of another config's baseline starts a history of its own.
            break
    object_ids = "".join(f"{entry[3]}\n" for entry in entries[:MAX_COMMIT_COUNT])
    contents = io.BytesIO(repository.run_git("cat-file", "--batch", input_bytes=os.fsencode(object_ids)))
    versions = [
        BaselineVersion(commit[:8], date, subject, _read_next_object(contents))
        for commit, date, subject, _ in entries[:MAX_COMMIT_COUNT]
    ]
    return BaselineLog(versions[::-1], is_shallow, len(entries) > MAX_COMMIT_COUNT)


def _read_next_object(contents: io.BytesIO) -> dict[ModelId, Baseline] | None:
    size = contents.readline().split()[-1]
    try:
        return deserialize_baselines(contents.read(int(size) + 1), "") if size.isdigit() else None
    except ModelQualityError:
        return None
