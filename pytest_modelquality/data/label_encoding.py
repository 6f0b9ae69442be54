"""The classes of a classifier: which there are, their order, and which is the positive one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list, format_literal, suggest_names
from .arrays import Array
from .columns import Level, get_sort_key, matches_literal

MAX_CLASSES = 100_000


class LabelEncoding(NamedTuple):
    """Labels are encoded as indices into `names`, which is also the order of a score matrix's columns.

    The name None represents the negative class while no row of it has been observed.
    `non_targets` are the names that neither y_true, `classes` nor a score matrix has. They never make a task
    multiclass, and in a binary task the indices 0 and 1 are its two classes.
    """

    names: tuple[Level, ...]
    positive: int | None = None
    non_targets: frozenset[Level] = frozenset()
    is_declared: bool = False  # The order of `names` is that of the setting `classes`.

    @property
    def targets(self) -> list[Level]:
        return [name for name in self.names if name is not None and name not in self.non_targets]

    @property
    def is_binary(self) -> bool:
        return len(self.targets) <= 2

    def get_index(self, literal: str) -> int:
        """Return the index of the class that a user wrote as `literal`."""
        for class_index, name in enumerate(self.names):
            if matches_literal(name, literal):
                return class_index
        class_names = [format_literal(name) for name in self.names if name is not None]
        raise ModelQualityError(
            f"There is no class {literal!r}. {suggest_names(literal, class_names, 'classes')}",
            code="unknown_class",
            label=literal,
            class_labels=self.format_labels(),
        )

    def format_label(self, class_index: int) -> str:
        if self.names[class_index] is None and self.positive is not None:
            return f"not {self.format_label(self.positive)}"
        return format_literal(self.names[class_index])

    def format_labels(self) -> tuple[str, ...]:
        """Return the label of every class. An error that names classes passes them on for redaction."""
        return tuple(map(self.format_label, range(len(self.names))))

    def require_positive(self, required_by: str) -> int:
        """Return the index of the positive class, or raise an error that says `required_by` needs one."""
        if self.positive is None:
            names = self.names[:2] if self.is_binary else self.names
            choices = [f"`positive: {format_literal(name)}`" for name in names]
            raise ModelQualityError(
                f"{required_by} needs to know which of the classes {format_list(names)} is the positive one. "
                f"Set {format_list(choices, 3, conjunction='or')}.",
                code="positive_class_required",
                required_by=required_by,
                classes=names,
                class_labels=self.format_labels(),
            )
        return self.positive


INDICATOR_CLASSES = LabelEncoding((0, 1), positive=1)  # Those of each label of a multi-label task.


def merge_classes(parts: Iterable[LabelEncoding | None]) -> LabelEncoding:
    """Return the union of the labels of several batches, in order of appearance and with no positive class."""
    names: dict[Level, None] = {}
    targets: set[Level] = set()
    for part in filter(None, parts):
        names |= dict.fromkeys(part.names)
        targets.update(part.targets)
    return LabelEncoding(tuple(names), None, frozenset(names.keys() - targets))


def recode_labels(class_indices: Array, new_indices: list[int]) -> Array:
    """Return `new_indices[class_indices]`, without a copy if no index changes."""
    if new_indices == list(range(len(new_indices))):
        return class_indices
    recoded: Array = np.array(new_indices, np.intp).take(class_indices)
    return recoded


def validate_label_types(first_source: str, first_label: Level, second_source: str, second_label: Level) -> None:
    """Raise an error if one label is text and the other is not. The sources name where the labels occur."""
    if isinstance(first_label, str) != isinstance(second_label, str):
        first_type, second_type = type(first_label).__name__, type(second_label).__name__
        raise ModelQualityError(
            f"{first_source} holds labels of type {first_type}, but {second_source} of type {second_type}, "
            "so none would match. Convert them to one type.",
            details=f"They hold, for example, {first_label!r} and {second_label!r}.",
            code="label_type_mismatch",
            sources=(first_source, second_source),
            types=(first_type, second_type),
        )


def has_default_positive(labels: Iterable[Level]) -> bool:
    """Return whether `labels` are 0/1, -1/1 or booleans, whose positive class is 1 unless `positive` is set."""
    return (label_set := set(labels)) <= {0, 1} or label_set <= {-1, 1}


def resolve_classes(
    observed: LabelEncoding, declared: Sequence[Level] | None, positive: str | None, score_width: int, is_complete: bool
) -> LabelEncoding:
    """Determine the final classes from the `observed` labels and the settings `classes` and `positive`.

    Until the labels are complete, it is no error that `positive` names a class that has not been observed.
    """
    labels: list[Level] = sorted({label for label in observed.names if label is not None}, key=get_sort_key)
    if len(labels) > MAX_CLASSES:
        raise ModelQualityError(
            f"There are {len(labels):,} different labels, over the limit of {MAX_CLASSES:,} classes. "
            "If they are continuous values, use regression metrics.",
            code="too_many_classes",
            class_count=len(labels),
            limit=MAX_CLASSES,
        )
    if not labels:
        return LabelEncoding(())
    names = _infer_classes(labels, score_width) if declared is None else _validate_declared_classes(labels, declared)
    has_matrix = score_width > 1
    if has_matrix and score_width != len(names):
        raise ModelQualityError(
            f"y_score has {score_width} columns, but the classes are {format_list(names)}. "
            "Give `classes` in the order of the columns, such as classes=model.classes_.",
            code="score_width_mismatch",
            score_width=score_width,
            class_count=len(names),
        )
    targets = names.copy() if declared is not None or has_matrix else sorted(observed.targets, key=get_sort_key)
    if not (is_complete or score_width):
        return LabelEncoding(tuple(names), None, frozenset(names) - frozenset(targets))
    literal = "1" if positive is None and has_default_positive(targets) else positive

    def is_positive(name: Level) -> bool:
        return literal is not None and matches_literal(name, literal)

    may_be_unobserved = len(targets) == 1 and (len(names) == 1 or positive is None or not is_complete)
    if literal is not None and may_be_unobserved and not any(map(is_positive, names)):
        positive_label = parse_label(names[0], literal)
        if isinstance(positive_label, str) == isinstance(names[0], str):
            names.append(positive_label)
    if len(targets) <= 2 < len(names):  # The two classes of a binary task get the indices 0 and 1.
        names.sort(key=lambda name: 0 if name in targets else 1 if is_positive(name) else 2)
    classes = LabelEncoding(tuple(names), None, frozenset(names) - frozenset(targets), declared is not None)
    if literal is not None:
        classes = classes._replace(positive=classes.get_index(literal))
    if score_width == 1 and (len(targets) > 2 or classes.require_positive("A single column of scores") > 1):
        raise ModelQualityError(
            f"y_score has one column, but there are {len(names)} classes: {format_list(names)}. "
            "Give one column of scores for each class.",
            code="score_width_mismatch",
            score_width=score_width,
            class_count=len(names),
        )
    if len(names) == 1 and classes.positive is not None:
        return classes._replace(names=(*names, None))
    return classes


def _infer_classes(labels: list[Level], score_width: int) -> list[Level]:
    """Return one class per score column if `labels` are valid column indices, else `labels`."""
    if score_width > 1 and all(isinstance(label, int) and 0 <= label < score_width for label in labels):
        return [False, True] if isinstance(labels[0], bool) and score_width == 2 else list(range(score_width))
    return labels


def _validate_declared_classes(labels: list[Level], declared: Sequence[Level]) -> list[Level]:
    """Return the `declared` classes in the type of `labels`, all of which they must include."""
    names = parse_declared_classes(labels[0], declared)
    if len(set(names)) < len(names):
        raise ModelQualityError(
            f"`classes` names a class twice: {format_list(names, 20)}.", code="duplicate_classes", classes=names
        )
    if undeclared := sorted(set(labels) - set(names), key=get_sort_key):
        raise ModelQualityError(
            f"Some labels are not among `classes`, which has {format_list(map(repr, names), 20)}.",
            details=f"They are {format_list(map(repr, undeclared))}.",
            code="undeclared_labels",
            labels=undeclared,
        )
    return names


def parse_declared_classes(example: Level, declared: Sequence[Level]) -> list[Level]:
    """Convert classes to the type of the label `example`. Classes from metrics.yml are always text."""
    return [parse_label(example, name) if isinstance(name, str) else name for name in declared]


def parse_label(example: Level, literal: str) -> Level:
    """Convert `literal` to the type of the label `example`, or return it unchanged if that is impossible."""
    if isinstance(example, bool):
        return next((value for value in (False, True) if matches_literal(value, literal)), literal)
    if isinstance(example, int):
        with suppress(ValueError):
            return int(re.sub(r"\.0*$", "", literal))
    return literal
