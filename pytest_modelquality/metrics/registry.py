"""The lookup of built-in and users' metrics by any spelling of their names."""

import os
import re
import unicodedata
from pathlib import Path

from . import (
    agreement,
    classification,
    curves,
    forecasts,
    gini,
    goodness_of_fit,
    model_checks,
    probabilities,
    regression,
    skill_scores,
    stability,
)
from .definition import BoundMetric, MetricDefinition
lazy from . import ranking

CONFIG_NAMES = ("metrics.yml", "metrics.yaml")
BUILT_IN = (
    *regression.METRICS,
    *goodness_of_fit.METRICS,
    *forecasts.METRICS,
    *classification.METRICS,
    *agreement.METRICS,
    *curves.METRICS,
    *probabilities.METRICS,
    *gini.METRICS,
    *skill_scores.METRICS,
    *stability.METRICS,
    *model_checks.METRICS,
)


def normalize_name(name: str) -> str:
    """Remove case, spacing and punctuation from `name`, so that R², R^2 and r2 are equal."""
    return re.sub(r"[\s_^'*‐-―-]+", "", unicodedata.normalize("NFKC", name)).casefold()


_BUILT_IN_BY_NAME = {normalize_name(name): metric for metric in BUILT_IN for name in (metric.name, *metric.aliases)}
CUSTOM_METRICS: dict[str, dict[Path, MetricDefinition]] = {}  # By normalized name, then by source file.


def find_builtin(name: str) -> MetricDefinition | None:
    return _BUILT_IN_BY_NAME.get(normalize_name(name)) or find_ranking_metric(name)


def find_ranking_metric(name: str) -> MetricDefinition | None:
    """Ranking metrics are not in `BUILT_IN`, because `recall` and `precision` are for classifiers too."""
    name = normalize_name(name)
    matches = (metric for metric in ranking.METRICS if name in map(normalize_name, (metric.name, *metric.aliases)))
    return next(matches, None)


def select_ranking_variant(metric: BoundMetric) -> BoundMetric:
    """Return the ranking metric that a plain `recall` or `precision` means for a ranker, and any other unchanged."""
    definition = metric.definition.is_builtin and not metric.explicit_arguments and find_ranking_metric(metric.key)
    return BoundMetric(definition) if definition else metric


def get_builtin(name: str) -> BoundMetric:
    """Return the built-in metric `name` with its default arguments."""
    return BoundMetric(_BUILT_IN_BY_NAME[normalize_name(name)])


def register_metric(metric: MetricDefinition, source_path: Path) -> None:
    """Register a user's metric. It replaces an earlier one with the same name from the same file."""
    definitions = CUSTOM_METRICS.setdefault(normalize_name(metric.name), {})
    definitions.pop(source_path, None)  # Keep the order of registration, which breaks ties in `find_metric`.
    definitions[source_path] = metric


def find_metric(name: str, reference_path: Path) -> MetricDefinition | None:
    """Return the metric `name`. If several files of a monorepo define it, the closest to `reference_path` wins.

    A user's metric takes precedence over a built-in one, unless its file belongs to another project.
    """
    definitions = CUSTOM_METRICS.get(normalize_name(name), {})
    if builtin := find_builtin(name):
        definitions = {
            path: metric for path, metric in definitions.items() if not _is_in_other_project(path, reference_path)
        }
    if not definitions:
        return builtin

    def compute_proximity(source_path: Path) -> tuple[int, bool]:
        common_depth = sum(map(reference_path.is_relative_to, (source_path, *source_path.parents)))
        return common_depth, reference_path.is_relative_to(source_path.parent)

    return definitions[max(reversed(definitions), key=compute_proximity)]


def _is_in_other_project(source_path: Path, reference_path: Path) -> bool:
    """Return whether `source_path` is under a directory that has a config and does not contain `reference_path`."""
    directories = (directory for directory in source_path.parents if not reference_path.is_relative_to(directory))
    return any(os.path.isfile(directory / name) for directory in directories for name in CONFIG_NAMES)


def is_overridden(metric: BoundMetric) -> bool:
    """Return whether `metric` is a built-in whose name a user's metric has too."""
    return metric.definition.is_builtin and normalize_name(metric.definition.name) in CUSTOM_METRICS


def list_spellings() -> dict[str, str]:
    """Return the canonical name for every name and alias."""
    custom_metrics = [metric for definitions in CUSTOM_METRICS.values() for metric in definitions.values()]
    metrics = (*BUILT_IN, *ranking.METRICS, *custom_metrics)
    return {name: metric.name for metric in metrics for name in (metric.name, *metric.aliases)}
