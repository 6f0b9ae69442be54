"""The quantiles that go with a repair of the point predictions."""

import numpy as np

from ..data.batch import ModelOutput, PredictionBatch
from ..metrics.forecasts import MEAN_PINBALL_LOSS
from ..metrics.terms import MetricInput


@np.errstate(all="ignore")
def repair_quantiles(batch: PredictionBatch, output: ModelOutput) -> ModelOutput:
    """Return `output` with the candidate's quantiles: unchanged or changed like its predictions, as fits best."""
    quantiles, pred, repaired = batch.candidate.require_score(), batch.candidate.require_pred(), output.require_pred()
    order = np.argsort(pred)
    alternatives = (
        quantiles,
        quantiles + (repaired - pred)[:, np.newaxis],
        quantiles * (repaired / pred)[:, np.newaxis],
        np.interp(quantiles, pred[order], repaired[order]),
    )

    def compute_loss(output: ModelOutput) -> float:
        loss = np.average(MetricInput(batch.y, output, target=batch.target)[MEAN_PINBALL_LOSS], weights=batch.weight)
        return float(np.nan_to_num(loss, nan=np.inf))

    return min((ModelOutput(repaired, values) for values in alternatives), key=compute_loss)
