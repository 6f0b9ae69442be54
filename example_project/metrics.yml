keep_predictions: true  # the data is synthetic, so predictions may be stored with the baseline
models:
  price:
    checks:
      - mae <= 10000
      - r2 >= 0.7
      - mape <= 8% per region
      - mae does not regress anywhere
    warn:
      - max_error <= 60000
  quick_sale:
    positive: quick
    checks:
      - roc_auc >= 0.85
      - recall >= baseline - 0.05
  demand:
    columns:
      y_true: viewings
      y_pred: forecast
      y_quantiles: {0.1: low, 0.9: high}
      series_id: agency
      time: date
      cutoff: cutoff
    history_fixture: past_viewings
    checks:
      - mase(season=7) does not regress
      - coverage(level=80%) >= 0.75
