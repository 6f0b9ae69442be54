keep_predictions: true
models:
  price:
    checks: [mae does not regress anywhere, mae <= baseline where y_true > 160]
  spam:
    positive: spam
    min_overlap: 80%
    checks: [log_loss does not regress, precision >= baseline]
  demand:
    min_overlap: 80%
    columns: {row_id: [store, day], run_id: seed}
    checks: [mae does not regress]
