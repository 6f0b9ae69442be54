"""Several labels together with several training runs."""

import numpy as np

from pytest_modelquality import Predictions, evaluate


def test_label_that_no_run_predicts_fails_does_not_regress():
    y = np.random.default_rng(0).integers(2, size=(200, 2))
    runs = (Predictions(y, y * [1, 0], baseline_pred=y, run_id=run_index) for run_index in range(2))
    assert not evaluate(runs, "precision(average=micro) does not regress", task="multilabel")
