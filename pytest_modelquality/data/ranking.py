"""Validation of a ranker's batch: its queries, relevances and scores."""

from dataclasses import replace

from ..exceptions import ModelQualityError
from .arrays import reject_rows
from .batch import ModelOutput, PredictionBatch
from .target import ScoreLayout


def prepare_ranking(batch: PredictionBatch) -> PredictionBatch:
    """Return `batch` with a score vector for each model, and with the queries as clusters unless it has others.

    A model without scores is ranked by its predictions, such as predicted ratings.
    """
    if "query_id" not in batch.keys:
        raise ModelQualityError(
            "Ranking metrics need query_id, the query or user whose rows are ranked together. Name its column with "
            "`columns: {query_id: NAME}`, or pass Predictions(y_true, y_score=..., query_id=...).",
            code="missing_role",
            role="query_id",
        )
    if batch.y.min(initial=0) < 0:
        hint = "With query_id, it is the relevance: 0 for an irrelevant row, and above 0 for a relevant one."
        reject_rows("y_true", batch.y, batch.y < 0, "negative", hint, code="negative_relevance")
    candidate, baseline = batch.candidate, batch.baseline
    if baseline and baseline.score is None and candidate.pred is not None and candidate.score is not None:
        raise ModelQualityError(
            "The model is ranked by y_score and not by y_pred, so its baseline needs baseline_score too, "
            "but has only baseline_pred.",
            code="missing_role",
            role="baseline_score",
        )
    outputs, renamed_roles = dict(batch.outputs), dict[str, str]()
    for model, output in batch.outputs.items():
        if output.score_layout is ScoreLayout.MATRIX:
            raise ModelQualityError(
                f"With query_id, {model.score_role} must have one score per row, got the shape "
                f"{output.require_score().shape}. For a classifier's probabilities, select one column.",
                code="ranking_score_matrix",
                role=model.score_role,
            )
        outputs[model] = ModelOutput(None, output.pred if output.score is None else output.score)
        if output.score is None:
            renamed_roles[model.pred_role] = model.score_role
    return replace(
        batch,
        outputs=outputs,
        clusters=batch.clusters or batch.keys["query_id"],
        column_roles={name: renamed_roles.get(role, role) for name, role in batch.column_roles.items()},
        narrow_dtypes={renamed_roles.get(role, role): dtypes for role, dtypes in batch.narrow_dtypes.items()},
    )
