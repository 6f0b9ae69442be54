"""Synthetic house sales, and two small models of them: the price, and whether a house sells quickly."""

import os

import numpy as np

REGIONS = {"centre": 1.5, "north": 0.85, "south": 1.0, "coast": 1.25}
BUGS = ("log", "thousands", "shuffle", "coast", "stale", "flip", "late", "narrow")
# The switch, as in: BUG=log pytest --model-quality
BUG = os.environ.get("BUG", "")
if BUG and BUG not in BUGS:
    raise ValueError(f"BUG must be one of {', '.join(BUGS)}")


def generate_sales(row_count, seed):
    # The legacy generator's numbers are the same in every NumPy release, which the baseline relies on.
    random = np.random.RandomState(seed)
    region = random.choice(list(REGIONS), row_count)
    area = np.round(random.lognormal(4.55, 0.28, row_count))
    age = random.randint(0, 80, row_count)
    level = np.array([REGIONS[name] for name in region])
    price = np.round(2600 * level * area**0.92 * np.exp(-0.003 * age + random.normal(0, 0.055, row_count)), -2)
    is_quick = random.logistic(size=row_count) < 1.5 - 0.09 * age + 2 * (region == "centre")
    return {"region": region, "area": area, "age": age}, price, np.where(is_quick, "quick", "slow")


def encode_features(houses):
    regions = [houses["region"] == name for name in REGIONS if name != "south"]
    return np.column_stack([np.ones(len(houses["age"])), np.log(houses["area"]) - 4.5, houses["age"] / 40, *regions])


def predict_price(houses):
    """Least squares on the logarithm of the price."""
    training_houses, price, _ = generate_sales(2000, seed=1)
    weights = np.linalg.lstsq(encode_features(training_houses), np.log(price - 20_000 * (BUG == "stale")), rcond=None)[
        0
    ]
    if BUG == "coast":
        houses = {**houses, "region": np.char.replace(houses["region"], "coast", "Coast")}
    if BUG == "shuffle":
        houses = {name: values[np.argsort(houses["age"], kind="stable")] for name, values in houses.items()}
    logarithm = encode_features(houses) @ weights
    return logarithm if BUG == "log" else np.exp(logarithm) / (1000 if BUG == "thousands" else 1)


def predict_quick_sale(houses):
    """Logistic regression, by Newton's method."""
    training_houses, _, speed = generate_sales(2000, seed=1)
    x = encode_features(training_houses)
    weights = np.zeros(x.shape[1])
    for _ in range(10):
        probability = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.solve(
            x.T * (probability * (1 - probability)) @ x, x.T @ ((speed == "quick") - probability)
        )
    probability = 1 / (1 + np.exp(-encode_features(houses) @ weights))
    return 1 - probability if BUG == "flip" else probability
