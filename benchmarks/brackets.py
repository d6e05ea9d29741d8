"""How tight the `wasserstein` bracket is: the ratio of its ends, where 1 would be the distance itself."""

from collections.abc import Iterator

import numpy as np

import sdpcore

ORDERS = {
    "sup": {},
    "l2, p = r = 2": {"norm": "l2", "p": 2, "r": 2},
    "l1": {"norm": "l1"},
    "l2": {"norm": "l2"},
    "sup, p = r = 2": {"p": 2, "r": 2},
}
SUP, QUADRATIC = list(ORDERS)[:2]
LINE, SQUARE = {"grid": [64]}, {"grid": [12, 12]}
SCATTERED = {"points": np.random.default_rng(0).random((100, 2)).tolist()}


def process(alpha, lengthscale=0.2, family="matern", **more):
    kernel = {"family": family, "lengthscale": lengthscale} | ({"nu": 1.5} if family == "matern" else {})
    return {"alpha": alpha, "kernel": kernel} | more


def request(sites, first, second, orders=SUP):
    return {"kind": "wasserstein", "sites": sites, "first": first, "second": second, "seed": 1} | ORDERS[
        orders
    ]


# (alpha, lengthscale) of each side on 64 sites, and the ratios to reach in SUP and in QUADRATIC.
TARGETS = {
    ((1, 0.2), (5, 0.2)): (1.37, 1.31),
    ((2, 0.2), (3, 0.2)): (1.45, 1.80),
    ((2, 0.1), (2, 0.4)): (1.63, 1.00),
    ((1, 0.1), (5, 0.4)): (2.04, 1.15),
}
OTHERS = {
    "12 x 12, exponential, alpha 0.5 and 3": (
        SQUARE,
        process(0.5, 0.3, "exponential"),
        process(3, 0.3, "exponential"),
    ),
    "12 x 12, spherical and squared exponential, alpha 4": (
        SQUARE,
        process(4, 0.8, "spherical"),
        process(4, 0.3, "squared_exponential"),
    ),
    "100 scattered sites, (2, 0.2) and (8, 0.5)": (SCATTERED, process(2), process(8, 0.5)),
    "64 sites, (1, 0.4) and (5, 0.1)": (LINE, process(1, 0.4), process(5, 0.1)),
    "64 sites, alpha 2 and 20": (LINE, process(2), process(20)),
    "64 sites, alpha 10 and 20": (LINE, process(10), process(20)),
    "64 sites, alpha 10 and 100": (LINE, process(10), process(100)),
    "64 sites, alpha 50 and 100": (LINE, process(50), process(100)),
    "64 sites, alpha 2, discount 0 and 0.5": (LINE, process(2), process(2, discount=0.5)),
    "64 sites, alpha 1 and 5, means 0.5 and 0": (LINE, process(1, mean=0.5), process(5)),
}


def ratio(request) -> str:
    result = sdpcore.run(request)
    lower, upper = (result.estimate(name).value for name in ("lower_bound", "upper_bound"))
    return f"{lower:.3f} to {upper:.3f}, ratio {upper / lower:.2f}"


def measure() -> Iterator[tuple[str, str, str]]:
    for (first, second), targets in TARGETS.items():
        for orders, target in zip((SUP, QUADRATIC), targets, strict=True):
            measured = ratio(request(LINE, process(*first), process(*second), orders))
            yield f"64 sites, {first} and {second}, {orders}", measured, f"{target:.2f} + 5%, goal 1.25"
    for orders in list(ORDERS)[2:]:
        yield f"64 sites, alpha 1 and 5, {orders}", ratio(request(LINE, process(1), process(5), orders)), ""
    for title, case in OTHERS.items():
        for orders in (SUP, QUADRATIC):
            yield f"{title}, {orders}", ratio(request(*case, orders)), ""
