"""What a plug-in does on a few seeded inputs, from no signal to strong.

That shows what no digest does: a file that it reads, or a library that has changed. The same
trial shows whether it gives a replicate the same answer alone as in a batch.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.contracts import NULL_DRAWS, Estimator, Needs, Procedure, Sample
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NullLaw
from mcflow.metrics.wanted import CustomMetric

Summary = list[float]
Witness = dict[str, Summary]
"""For each setting that was tried, a summary of the output."""
Setting = tuple[int, NullLaw, float]
"""m, the law of a null statistic, and alpha."""

MOST_HYPOTHESES = 10**5
_TOLERANCE = 1e-6
_SEEDS = 20
"""Two honest samples of this size fail to overlap once in 10^11."""


def made_up_setting(m: int, law: NullLaw, alpha: float) -> Setting:
    return min(m, MOST_HYPOTHESES), law, alpha


def uniforms(key: int, *shape: int) -> Floats:
    """From raw bits, which no version of NumPy or of mcflow changes."""
    return ((np.random.PCG64(key).random_raw(shape) >> 11) + 0.5) * 2.0**-53


def summary(output: np.ndarray) -> Summary:
    """Its length and two projections, so that rounding on another processor is no change."""
    values = np.nan_to_num(np.ravel(output).astype(float), nan=0.123, posinf=1e9, neginf=-1e9)
    projections = (uniforms(1, 2, values.size) - 0.5) @ values
    return [float(f"{x:.10g}") for x in (np.linalg.norm(values), *projections)]


def agree(one: Mapping[str, Summary], other: Mapping[str, Summary]) -> bool:
    return all(
        np.allclose(one[key], other[key], rtol=0, atol=_TOLERANCE * one[key][0])
        for key in one.keys() & other.keys()
    )


@dataclass(frozen=True)
class Trial:
    """One method, as a function from a sample and a level to a row for each replicate."""

    name: str
    apply: Callable[[Sample, float], np.ndarray]
    needs: Needs

    @classmethod
    def of(cls, name: str, method: Procedure | Estimator | CustomMetric) -> "Trial":
        if isinstance(method, Procedure):
            return cls(name, partial(_of_procedure, method), method.needs)
        if isinstance(method, CustomMetric):
            return cls(name, lambda s, a: method(s, a, s.evidence.p <= a / 4), method.metric.needs)
        return cls(name, lambda sample, _: method.estimate(sample.evidence), method.needs)

    def output(self, setting: Setting, rows: slice = slice(None), seed: int = 0) -> np.ndarray:
        return self.apply(_made_up(setting, rows, seed), setting[2])

    def witness(self, settings: list[Setting]) -> Witness:
        """A method may reject made-up data, and that is its behaviour too."""
        found = {}
        for setting in settings:
            try:
                found[str(setting)] = summary(self.output(setting))
            except Exception:
                found[str(setting)] = [0.0, -1.0, -1.0]
        return found

    def check_alone(self, setting: Setting) -> None:
        seeds = range(_SEEDS if "rng" in self.needs else 1)
        try:
            batches = np.array([self.output(setting, seed=seed) for seed in seeds], float)
        except Exception:
            return
        if _is_apart(batches[:1], self.output(setting)[None]):
            raise InputError(
                f"'{self.name}' gives another answer when it is run again. For random numbers, give"
                " it a parameter `rng`; and keep nothing from one call to the next"
            )
        for row in np.linspace(0, batches.shape[1] - 1, 8).astype(int):
            alone = [self.output(setting, slice(row, row + 1), seed)[0] for seed in seeds]
            if _is_apart(batches[:, row], np.array(alone, float)):
                raise InputError(
                    f"'{self.name}' mixes replicates: one gets another answer alone than in a"
                    " batch. Arrays have shape (replicates, m), so work along axis=1 and take m"
                    " from shape[1], or wrap a function of one vector in mcflow.each_replicate"
                )


def _is_apart(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether, for some entry, two samples along the first axis have no range in common."""
    with np.errstate(invalid="ignore"):
        gap = np.maximum(one.min(axis=0) - other.max(axis=0), other.min(axis=0) - one.max(axis=0))
    return bool((gap > _TOLERANCE * np.abs(one).max(axis=0)).any())


def _of_procedure(procedure: Procedure, sample: Sample, alpha: float) -> np.ndarray:
    evidence = sample.evidence
    if procedure.steps:
        levels = procedure.steps.critical_values(evidence.m, alpha)
        return np.broadcast_to(np.log(levels + 1e-300), evidence.shape)
    evidence.m0 = sample.m0 if "m0" in procedure.needs else None
    return procedure.reject(evidence, alpha)


def _made_up(setting: Setting, rows: slice, seed: int) -> Sample:
    m, law, alpha = setting
    replicates = int(np.clip(4096 // m, 8, 128))
    u, chosen, signs = uniforms(0, 3, replicates, m)
    strength = np.linspace(0, 1, replicates)[:, None]
    is_null = chosen >= strength * uniforms(2, replicates, 1) ** 0.3
    # Signals spread evenly in log p, past Bonferroni's level, so that any threshold has neighbours.
    p = np.where(is_null, u, (alpha / m / 30) ** u)
    statistics = law.score(p) * np.where(law.two_sided & (signs < 0.5), -1, 1)
    evidence = Evidence(
        np.ascontiguousarray(statistics[rows]),
        law,
        dict.fromkeys(NULL_DRAWS, _MadeUpDraws(m)),
        lambda: 0.7 * np.eye(m) + 0.3,
        lambda purpose, run: np.random.Generator(np.random.PCG64(seed)),
    )
    return Sample(evidence, is_null[rows])


@dataclass(frozen=True)
class _MadeUpDraws:
    m: int
    resamples: int = 199
    run: int = 1

    def chunks(self, pool: int) -> Iterator[Floats]:
        yield special.ndtri(uniforms(3, self.resamples, self.m))
