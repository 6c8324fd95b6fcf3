"""Steps as a few plain arrays, for a checkpoint and for the path that a result keeps."""

import json
import zlib
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from gwsel.models.problem import Estimate
from gwsel.selection.curve import Step


def pack_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value, default=lambda number: number.tolist()).encode(), np.uint8)


def unpack_json(packed: np.ndarray) -> Any:
    return json.loads(packed.tobytes())


def pack_variants(lists: Sequence[np.ndarray]) -> np.ndarray:
    """The number of lists, their lengths, and the gaps between their variants, which are small and deflate well."""
    gaps = (np.diff(variants, prepend=0) for variants in lists)
    parts = [part.astype("<i4") for part in (np.array([len(lists), *map(len, lists)]), *gaps)]
    return np.frombuffer(zlib.compress(np.concatenate(parts).data, 1), np.uint8)


def unpack_variants(packed: np.ndarray) -> list[np.ndarray]:
    numbers = np.frombuffer(zlib.decompress(packed.data), "<i4")
    lengths, gaps = np.split(numbers[1:], [numbers[0]])
    return [part.cumsum(dtype=np.int64) for part in _cut(gaps, lengths)]


def _cut(values: np.ndarray, lengths: Any) -> list[np.ndarray]:
    return np.split(values, np.cumsum(lengths, dtype=int))[:-1]


def pack_steps(steps: Sequence[Step], dtype: type = np.float64) -> dict[str, np.ndarray]:
    """The effects of the variants are rounded to `dtype`, and nothing else is."""
    estimates = [estimate for step in steps for estimate in step.estimates]
    rows = [
        (
            step.lam,
            [len(each.gamma) for each in step.estimates],
            step.losses,
            step.training_loss,
            step.figures,
        )
        for step in steps
    ]
    return {
        "steps": pack_json(rows),
        "variants": pack_variants([each.variants for each in estimates]),
        "beta": np.concatenate([[], *(each.beta for each in estimates)], dtype=dtype),
        "gamma": np.concatenate([[], *(each.gamma for each in estimates)]),
    }


def unpack_steps(packed: Mapping[str, np.ndarray]) -> list[Step]:
    rows, variants = unpack_json(packed["steps"]), unpack_variants(packed["variants"])
    betas = _cut(packed["beta"].astype(np.float64), list(map(len, variants)))
    gammas = _cut(packed["gamma"], [rank for row in rows for rank in row[1]])
    estimates = map(Estimate, variants, betas, gammas)
    return [
        Step(lam, list(islice(estimates, len(ranks))), np.array(losses), loss, figures)
        for lam, ranks, losses, loss, figures in rows
    ]
