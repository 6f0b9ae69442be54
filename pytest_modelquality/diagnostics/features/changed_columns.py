"""The feature columns whose values differ from those that the baseline was evaluated with, on the same rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ...data.columns import Column
from ...data.row_digest import digest_features
from ..context import DiagnosticContext, locate_rows


class ColumnChanges(NamedTuple):
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    moved: Mapping[str, str] = frozendict()  # For a changed column, the baseline's column whose values it now holds.
    compared_count: int = 0
    old_columns: Mapping[str, Column] = frozendict()  # In the context's rows. Only a baseline source has them.

    @property
    def names(self) -> tuple[str, ...]:
        return self.changed + self.removed


def find_column_changes(context: DiagnosticContext) -> ColumnChanges:
    """Compare the digests of the features with those of a baseline source's columns, or else with the stored ones."""
    inputs, features = context.evaluator.inputs, context.batch.features
    baseline, batch = inputs.baseline, inputs.evaluators.batch
    if baseline.source_features is not None:
        if batch is None or (baseline.overlap and baseline.overlap.shared_count != len(batch)):
            return ColumnChanges()
        old_digests = digest_features([replace(batch, features=baseline.source_features)])
        changes = _compare_digests(old_digests, digest_features([batch]), context)
        old_features = baseline.source_features.take(locate_rows(context.batch, batch))
        return changes._replace(old_columns={name: old_features[name] for name in changes.names})
    if not (baseline.stored and baseline.stored.feature_digests) or baseline.has_changed_rows:
        return ColumnChanges()
    # Of a file, only the sample has the columns that no check reads.
    for rows in (batch, inputs.sample.batch):
        if rows is not None and len(rows) == baseline.stored.row_count and len(rows.features) >= len(features):
            return _compare_digests(baseline.stored.feature_digests, digest_features([rows]), context)
    return _compare_digests(baseline.stored.feature_digests, inputs.compute_feature_digests(), context)


def _compare_digests(old: Mapping[str, str], new: Mapping[str, str], context: DiagnosticContext) -> ColumnChanges:
    changed = tuple(name for name, digest in new.items() if old.get(name, digest) != digest)
    old_names, new_digests = {old[name]: name for name in changed}, set(new.values())
    # A renamed column keeps its digest.
    removed = tuple(name for name in old if name not in context.batch.features and old[name] not in new_digests)
    moved = {name: old_names[new[name]] for name in changed if new[name] in old_names}
    return ColumnChanges(changed, removed, moved, len(old.keys() & new.keys()) + len(removed))
