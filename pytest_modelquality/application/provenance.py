"""The package version and the git commit that a report records."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ..baselines.git import Repository
from ..exceptions import ModelQualityError
from ..results import Provenance


def read_provenance(directory: Path) -> Provenance:
    """Return the provenance of a run in `directory`. A field that cannot be determined stays empty."""
    provenance, repository = Provenance(), Repository(directory)
    with suppress(metadata.PackageNotFoundError):
        provenance = provenance._replace(version=metadata.version("pytest-modelquality"))
    if commit := repository.resolve_commit("HEAD"):
        with suppress(ModelQualityError):
            changes = repository.run_git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
            provenance = provenance._replace(commit=commit, is_dirty=bool(changes))
    return provenance
