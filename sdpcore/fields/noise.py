"""Standard normals in float32, several times as fast as NumPy's, because no step branches.

A pair of normals is the Box-Muller transform of 64 bits, and the bits are SplitMix64's hash of the pair's
position. The radius takes 42 of them, so the tail is cut only where 1e-13 of the mass is left, at 7.7 sd.
"""

import numpy as np
from numba import njit
from numpy import float32, int32, uint64

from sdpcore.arrays import Array

GOLDEN = uint64(0x9E3779B97F4A7C15)
WORDS_IN_CACHE = 2048
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})

# glibc hands freed arrays back to the system, and paging them in again takes longer than filling them.
# Freeing one large block, never touched, raises its threshold for that above the size of a batch.
np.empty(31 * 2**20, np.uint8)


def normals(rng: np.random.Generator, count: int, dimension: int) -> Array:
    """(count, dimension), one row a replicate. An entry is the same whatever the shape around it is."""
    words = np.empty((count, (dimension + 1) // 2), uint64)
    if words.size:
        _fill(words.reshape(-1), words.shape[1], uint64(rng.bit_generator.random_raw()))
    return words.view(float32)[:, :dimension]


@_compiled
def _mix(word: uint64) -> uint64:
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@_compiled
def _fill(words: Array, width: int, key: uint64) -> None:
    done = 0
    for row in range(len(words) // width):
        start, end = _mix(key + uint64(row) * GOLDEN), (row + 1) * width
        line = words[end - width : end]
        for column in range(width):
            line[column] = _mix(start + uint64(column) * GOLDEN)
        if end - done >= WORDS_IN_CACHE or end == len(words):
            box_muller(words[done:end])
            done = end


@_compiled
def box_muller(words: Array) -> None:
    """Replace each word by two normals. Polynomials stand in for log and sin, which do not vectorise."""
    for index in range(len(words)):
        word = words[index]
        high, low = int32(word >> uint64(40)), int32((word >> uint64(22)) & uint64(0x3FFFF))
        uniform = float32(high) * float32(2.0**-24) + (float32(low) + float32(0.5)) * float32(2.0**-42)

        # uniform = 2^exponent f with f within a factor sqrt(2) of 1, and log f = 2 atanh((f - 1) / (f + 1)).
        bits = float32(uniform).view(int32)
        exponent = int32(int32(bits - 0x3F3504F3) >> 23)
        fraction = int32(bits - (exponent << 23)).view(float32)
        x = (fraction - float32(1)) / (fraction + float32(1))
        y = x * x
        atanh = x + x * y * (
            float32(1 / 3) + y * (float32(1 / 5) + y * (float32(1 / 7) + y * float32(1 / 9)))
        )
        length = np.sqrt(float32(exponent) * float32(-0.6931471805599453) - float32(2) * atanh)

        # sqrt(2) (cos, sin) of an angle in the first quadrant, from its offset from 45 degrees.
        x = (float32(int32(word & uint64(0xFFFFF))) - float32(2**19 - 0.5)) * float32(np.pi / 2**21)
        y = x * x
        sine = x - x * y * (
            float32(1 / 6) - y * (float32(1 / 120) - y * (float32(1 / 5040) - y * float32(1 / 362880)))
        )
        cosine = float32(1) - y * (
            float32(1 / 2) - y * (float32(1 / 24) - y * (float32(1 / 720) - y * float32(1 / 40320)))
        )
        first = uint64(float32(length * (cosine - sine)).view(np.uint32))
        second = uint64(float32(length * (cosine + sine)).view(np.uint32))
        signs = ((word & uint64(1 << 20)) << uint64(11)) | ((word & uint64(1 << 21)) << uint64(42))
        words[index] = (first | (second << uint64(32))) ^ signs
