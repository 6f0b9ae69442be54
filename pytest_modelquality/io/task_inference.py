"""Inference of the task from files. It determines the type to which text labels are converted."""

from collections.abc import Sequence

import pyarrow.compute as pc

from ..data.options import InputOptions
from .arrow import to_list
from .cells import is_class_label, is_number, is_word
from .column_selection import get_role_columns
from .file_set import InputFile
from .readers.base import iter_chunks
from .readers.delimited import DelimitedReader

_SAMPLE_ROWS = 1000
_MAX_INFERRED_CLASSES = 100


def is_classification(files: Sequence[InputFile], options: InputOptions) -> bool:
    """Return whether `read_batch` should see class labels: by `options`, or else by the first targets."""
    if options.task:
        return options.task == "classification"
    if "query_id" in options.columns:
        return False
    has_scores = any(name in files[0].column_indices for name in get_role_columns(options, "y_score", "baseline_score"))
    if has_scores or any(option is not None for option in (options.positive, options.threshold, options.classes)):
        return True
    target_column = get_role_columns(options, "y_true")[0]
    if target_column in files[0].partition_values:
        return isinstance(files[0].partition_values[target_column], str)
    for file in files:
        index = file.column_indices[target_column]
        for chunk in iter_chunks(file.reader, [index]):
            targets = [value for value in to_list(chunk.columns[index][:_SAMPLE_ROWS]) if value is not None]
            if isinstance(file.reader, DelimitedReader):
                label_count = sum(map(is_class_label, targets))
            else:
                label_count = sum(isinstance(value, str | bytes | bool) for value in targets)
            return label_count > len(targets) / 2 or _has_shared_word_label(files, options)
    return False


def _has_shared_word_label(files: Sequence[InputFile], options: InputOptions) -> bool:
    """Return whether targets and predictions are a few integers and words, such as 101 and foo, and share a word.

    A typo in a column of numbers is not in both columns.
    """
    labels_by_name: dict[str, set[str]] = {name: set() for name in get_role_columns(options, "y_true", "y_pred")}
    for file in files:
        if not isinstance(file.reader, DelimitedReader) or not labels_by_name.keys() <= file.column_indices.keys():
            return False
        for chunk in iter_chunks(file.reader, [file.column_indices[name] for name in labels_by_name]):
            for name, labels in labels_by_name.items():
                cells = chunk.columns[file.column_indices[name]]
                distinct_cells = pc.unique(cells).drop_null()[: _MAX_INFERRED_CLASSES + 1]
                labels.update(cell.strip() for cell in distinct_cells.to_pylist())
                has_fraction = any(is_number(label) and not label.lstrip("+-").isdigit() for label in labels)
                if has_fraction or len(labels) > _MAX_INFERRED_CLASSES:
                    return False
    return any(map(is_word, set.intersection(*labels_by_name.values())))
