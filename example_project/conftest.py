import houses
import pytest
import viewings

from pytest_modelquality import Predictions


@pytest.fixture
def price():
    features, true_price, _ = houses.generate_sales(500, seed=2)
    return Predictions(true_price, houses.predict_price(features), features=features)


@pytest.fixture
def quick_sale():
    features, _, speed = houses.generate_sales(500, seed=2)
    return Predictions(speed, y_score=houses.predict_quick_sale(features), features=features)


@pytest.fixture
def demand():
    return viewings.iter_backtest()


@pytest.fixture
def past_viewings():
    return viewings.to_table(viewings.generate_counts(), viewings.DATES)
