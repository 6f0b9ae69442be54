keep_predictions: true
models:
  price:
    checks: [mae does not regress, mae <= baseline where y_true > 160]
  spam:
    positive: spam
    checks: [log_loss does not regress, precision >= baseline]
