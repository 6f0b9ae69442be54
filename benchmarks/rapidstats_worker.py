"""Run and time rapidstats calls for `rapidstats_peer.py`, in a Python version that rapidstats has a build for."""

import pickle
import sys
import time
from operator import attrgetter

import rapidstats
from rapidstats import metrics


def compute_confusion_fields(fields, y_true, y_pred):
    return attrgetter(*fields)(metrics.confusion_matrix(y_true, y_pred))


def compute_bootstrap_intervals(y_true, y_pred):
    bootstrap = rapidstats.Bootstrap(seed=0)
    return bootstrap.mean_squared_error(y_true, y_pred), bootstrap.r2(y_true, y_pred)


FUNCTIONS = {**vars(metrics), "confusion_fields": compute_confusion_fields, "bootstrap": compute_bootstrap_intervals}


def main():
    """Answer each request with (result, seconds). A request of None repeats the previous call."""
    while sys.stdin.buffer.peek(1):
        if request := pickle.load(sys.stdin.buffer):
            name, arguments = request
        start = time.perf_counter()
        result = FUNCTIONS[name](*arguments)
        pickle.dump((result, time.perf_counter() - start), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
