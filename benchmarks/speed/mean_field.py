"""`field_norm` beside NumPy scripts and, where they are installed, GSTools, scikit-learn and parafields."""

import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from scipy import fft, linalg
from scipy.spatial.distance import cdist

from benchmarks.speed import Race, replicates
from benchmarks.speed.truncation import NORMS
from sdpcore import Result, parse
from sdpcore.fields.field import Field
from sdpcore.fields.kernels import stationary

TRIAL_SECONDS = 0.6


def cholesky(sites, kernel):
    at = sites.coordinates() / kernel.lengthscale
    matrix = stationary(kernel, cdist(at, at))
    matrix[np.diag_indices(len(at))] += 1e-10
    factor, rng = linalg.cholesky(matrix, overwrite_a=True, check_finite=False), np.random.default_rng(0)
    return lambda count=512: rng.standard_normal((count, len(at))) @ factor


def circulant(sites, kernel):
    """The smallest embedding whose negative eigenvalues are negligible, and two fields a transform."""
    for factor in range(2, 17):
        around = [np.arange(fft.next_fast_len(factor * (count - 1))) for count in sites.grid]
        lags = [
            np.minimum(at, len(at) - at) / (count - 1) for at, count in zip(around, sites.grid, strict=True)
        ]
        distance = np.sqrt(sum(lag**2 for lag in np.meshgrid(*lags, indexing="ij", sparse=True)))
        spectrum = fft.fftn(stationary(kernel, distance / kernel.lengthscale)).real
        if -spectrum.clip(max=0).mean() < 1e-6:
            break
    amplitudes, rng = np.sqrt(spectrum.clip(0) / spectrum.size), np.random.default_rng(0)
    count, corner = max(2**17 // spectrum.size, 1), (slice(None), *map(slice, sites.grid))

    def draw():
        noise = rng.standard_normal((count, *spectrum.shape, 2)).view(complex)[..., 0]
        fields = fft.fftn(noise * amplitudes, axes=range(1, noise.ndim), overwrite_x=True)[corner]
        return np.concatenate([fields.real, fields.imag]).reshape(2 * count, -1)

    return draw


def gstools(sites, kernel):
    """Its default generator, which is approximate. Its Matern has sqrt(nu) where ours has sqrt(2 nu)."""
    peer, rng = import_module("gstools"), np.random.default_rng(0)
    field = peer.SRF(peer.Matern(dim=sites.dimension, nu=kernel.nu, len_scale=kernel.lengthscale / 2**0.5))
    return lambda: field.structured(sites.axes(), seed=int(rng.integers(2**31))).reshape(1, -1)


def sklearn(sites, kernel):
    peer, at = import_module("sklearn.gaussian_process"), sites.coordinates()
    model = peer.GaussianProcessRegressor(peer.kernels.Matern(kernel.lengthscale, nu=kernel.nu))
    # Each call factors the covariance anew, so a user would make few and large ones.
    return lambda: model.sample_y(at, 20_000).T


def parafields(sites, kernel):
    """Its sites are the centres of cells."""
    rng = np.random.default_rng(0)
    field = import_module("parafields").generate_field(
        cells=sites.grid,
        extensions=[count / (count - 1) for count in sites.grid],
        covariance="matern32",
        corrLength=kernel.lengthscale,
        autotune_embedding_factor=True,
    )

    def draw():
        field.generate(seed=int(rng.integers(2**31)))
        return field.evaluate().reshape(1, -1)

    return draw


def seconds(method, result: Result) -> float:
    """Until a mean of norms meets the tolerance: timed briefly, and scaled."""
    request = parse(result.request)
    norm, kernel = NORMS[request.norm], request.process.kernel
    start = time.perf_counter()
    draw = method(request.sites, kernel)
    set_up, count = time.perf_counter() - start, 0
    while time.perf_counter() - start - set_up < TRIAL_SECONDS:
        count += len(norm(draw()))
    each = (time.perf_counter() - start - set_up) / count
    # A slow method makes too few draws in its trial to show their variance, which is the same for all.
    field, rng = Field(request.sites, kernel), np.random.default_rng(0)
    variance = np.var([norm(field.draw(rng, 20)) for _ in range(15)], ddof=1)
    return set_up + each * replicates(variance, result, result.estimate("field_norm"))


def race(title, sites, kernel, methods, target="", **more):
    request = {"kind": "mean_field", "sites": sites, "process": {"alpha": 3, "kernel": kernel}}
    baselines = {
        NAMES[method]: partial(seconds, method)
        for method in methods
        if method in (cholesky, circulant) or find_spec(method.__name__)
    }
    return Race(title, request | {"outputs": ["field_norm"]} | more, baselines, target)


NAMES = {
    cholesky: "NumPy, Cholesky",
    circulant: "NumPy, circulant",
    gstools: "GSTools",
    sklearn: "scikit-learn",
    parafields: "parafields",
}
MATERN = {"family": "matern", "nu": 1.5, "lengthscale": 0.2}
ON_GRIDS = [cholesky, circulant, gstools, parafields]
ROUGH, SMOOTH = (
    {"family": "exponential", "lengthscale": 0.05},
    {"family": "squared_exponential", "lengthscale": 0.1},
)


def scattered(count):
    return {"points": np.random.default_rng(count).random((count, 2)).tolist()}


RACES = [
    race("32 x 32, to 1%", {"grid": [32, 32]}, MATERN, [*ON_GRIDS, sklearn], "2x"),
    race("32 x 32, to 0.1%", {"grid": [32, 32]}, MATERN, [*ON_GRIDS, sklearn], "2x", rtol=1e-3),
    race("64 x 64, to 1%", {"grid": [64, 64]}, MATERN, ON_GRIDS, "4x; goal 10x"),
    race("64 x 64, to 0.1%", {"grid": [64, 64]}, MATERN, ON_GRIDS, "4x; goal 10x", rtol=1e-3),
    race("512 x 512, to 1%", {"grid": [512, 512]}, MATERN, [circulant, parafields], "under 2 GiB"),
    race("400 points, exponential, to 0.1%", scattered(400), ROUGH, [cholesky], rtol=1e-3),
    race("4,000 points, exponential, to 0.1%", scattered(4000), ROUGH, [cholesky], rtol=1e-3),
    race("20 sites, Matern 0.8, to 0.1%", {"grid": [20]}, MATERN | {"nu": 0.8}, [cholesky], rtol=1e-3),
    race("200 x 200, exponential, to 0.2%", {"grid": [200, 200]}, ROUGH, [circulant], rtol=2e-3),
    race("100 x 100, squared exponential, l2", {"grid": [100, 100]}, SMOOTH, [circulant], norm="l2"),
    race("32 x 32 x 32, Matern 2.5", {"grid": [32] * 3}, MATERN | {"nu": 2.5}, [circulant]),
]
