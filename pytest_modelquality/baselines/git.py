"""Read files at a git revision, including those in submodules and in Git LFS."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..exceptions import ModelQualityError

_SYMLINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_UNSET_VARIABLES = (
    # git exports these to hooks. They override repository discovery: with GIT_DIR, any directory is a top level.
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    # With this one, Git LFS returns the pointer instead of the content.
    "GIT_LFS_SKIP_SMUDGE",
)
_SHALLOW_CLONE_HINT = (
    "This clone is shallow: fetch its history (`git fetch --unshallow`, or `fetch-depth: 0` on GitHub)."
)


class _TreeEntry(NamedTuple):
    mode: str
    object_id: str


class Repository:
    """A working tree in which git commands run. `variables` are added to their environment."""

    def __init__(self, directory: Path, variables: Mapping[str, str] = frozendict()) -> None:
        self.directory, self._variables = directory, variables

    def run_git(self, *arguments: str, input_bytes: bytes = b"") -> bytes:
        environment = {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES}
        try:
            process = subprocess.run(
                ["git", *arguments],
                cwd=self.directory,
                env={**environment, **self._variables},
                input=input_bytes,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            message = f"git is needed to read other revisions, and did not start: {error.strerror}."
            raise ModelQualityError(message, code="git_unavailable") from None
        if process.returncode:
            first_line, _, other_lines = process.stderr.decode(errors="replace").strip().partition("\n")
            summary = f"git says {first_line}"
            raise ModelQualityError(summary, details=other_lines, code="git_failed")
        return process.stdout

    def read_line(self, *arguments: str) -> str:
        return os.fsdecode(self.run_git(*arguments).rstrip(b"\r\n"))

    def resolve_commit(self, name: str) -> str | None:
        with suppress(ModelQualityError):
            return self.read_line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return None

    def is_shallow(self) -> bool:
        return self.read_line("rev-parse", "--is-shallow-repository") == "true"


class Revision:
    """The tree of one commit. `name` is the revision as the user wrote it."""

    def __init__(self, name: str, commit: str, repository: Repository, is_tip: bool = True) -> None:
        self.name, self.commit, self._repository = name, commit, repository
        self.root_directory = repository.directory
        self.is_tip = is_tip  # False if `commit` is a merge base that `name` is ahead of.

    @cached_property
    def _entries(self) -> dict[str, _TreeEntry]:
        """Return the tree's files and submodules by relative path."""
        entries = {}
        for record in self._repository.run_git("ls-tree", "-r", "-z", self.commit).split(b"\0")[:-1]:
            mode, _, object_id, path = os.fsdecode(record).replace("\t", " ", 1).split(" ", 3)
            entries[path] = _TreeEntry(mode, object_id)
        return entries

    @cached_property
    def _submodules(self) -> dict[Path, Revision | None]:
        """Return each submodule at the commit that this one records, or None if that commit is unavailable."""
        submodules: dict[Path, Revision | None] = {}
        for path, entry in self._entries.items():
            if entry.mode == _SUBMODULE_MODE:
                repository, commit = Repository(self.root_directory / path), entry.object_id
                is_available = is_checked_out(repository.directory) and repository.resolve_commit(commit)
                submodules[repository.directory] = Revision(self.name, commit, repository) if is_available else None
        return submodules

    def find_files(self, names: tuple[str, ...]) -> Iterator[Path]:
        """Yield the files whose base name is in `names`, also from available submodules."""
        yield from (self.root_directory / path for path in self._entries if path.rpartition("/")[2] in names)
        for submodule in filter(None, self._submodules.values()):
            yield from submodule.find_files(names)

    def find_unavailable_submodules(self) -> Iterator[Path]:
        for directory, submodule in self._submodules.items():
            yield from submodule.find_unavailable_submodules() if submodule else [directory]

    def read_file(self, path: Path) -> bytes | None:
        """Return the content that a checkout would give, or None if the revision has no such file."""
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(self.root_directory):
            raise ModelQualityError(
                f"{path} is outside the git repository at {self.root_directory}.", code="path_outside_repository"
            )
        for directory in filter(self._submodules.__contains__, path.parents):
            if submodule := self._submodules[directory]:
                return submodule.read_file(path)
            name = directory.relative_to(self.root_directory).as_posix()
            raise ModelQualityError(
                f"{self.name} records commit {self._entries[name].object_id} for the submodule {name}, and this clone "
                "does not have it. Fetch it in the submodule, or use `fetch-depth: 0` on GitHub.",
                code="submodule_commit_unavailable",
            )
        name = path.relative_to(self.root_directory).as_posix()
        if (entry := self._entries.get(name)) is None:
            return None
        if entry.mode == _SYMLINK_MODE:
            raise ModelQualityError(
                f"At {self.name}, {name} is a symbolic link. Commit the file itself.", code="symlink_in_revision"
            )
        return self._repository.run_git("cat-file", "--filters", f"--path={name}", entry.object_id)


def is_checked_out(submodule_directory: Path) -> bool:
    return (submodule_directory / ".git").exists()


def find_revision(name: str, config_directory: Path, working_directory: Path) -> Revision:
    """Return the merge base of HEAD and the revision `name`."""
    if not name or name.startswith("-") or "\0" in name:
        raise ModelQualityError(
            f"--model-quality-against needs a git revision, such as origin/main, not {name!r}.", code="invalid_revision"
        )
    repository = _find_repository(config_directory, working_directory.resolve())
    if (tip := repository.resolve_commit(name)) is None:
        hint = _SHALLOW_CLONE_HINT if repository.is_shallow() else "Check the name, or fetch it with `git fetch`."
        raise ModelQualityError(f"git does not know the revision {name!r}. {hint}", code="unknown_revision")
    if not tip.isalnum():  # "^main" is valid to git, and is no commit.
        raise ModelQualityError(f"--model-quality-against needs one commit, not {name!r}.", code="invalid_revision")
    # During a merge, the working tree descends from MERGE_HEAD too.
    heads = ["HEAD", *filter(None, [repository.resolve_commit("MERGE_HEAD")])]
    try:
        merge_base = repository.read_line("merge-base", tip, *heads)
    except ModelQualityError:
        hint = _SHALLOW_CLONE_HINT if repository.is_shallow() else "Name the branch that this one will be merged into."
        raise ModelQualityError(
            f"HEAD and {name!r} have no merge base to compare with. {hint}", code="no_merge_base"
        ) from None
    return Revision(name, merge_base, repository, is_tip=merge_base == tip)


def _find_repository(config_directory: Path, working_directory: Path) -> Repository:
    """Return the config's repository or, for a submodule, the superproject that contains `working_directory`."""
    variables = {}
    if os.path.isabs(os.environ.get("GIT_WORK_TREE", "")):  # An explicit working tree may have no .git to discover.
        variables = {name: os.environ[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ}
    root_directory = Path(Repository(config_directory, variables).read_line("rev-parse", "--show-toplevel")).resolve()
    candidate = root_directory
    while not working_directory.is_relative_to(candidate):
        superproject = Repository(candidate, variables).read_line("rev-parse", "--show-superproject-working-tree")
        if not superproject or variables:
            return Repository(root_directory, variables)
        candidate = Path(superproject).resolve()
    return Repository(candidate, variables)
