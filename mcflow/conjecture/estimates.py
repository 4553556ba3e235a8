"""FDR / alpha of one model, by whichever estimator of low variance suits it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mcflow.arrays import Floats
from mcflow.covariance.roots import FactorRoot, Root
from mcflow.evidence import Normal
from mcflow.kernels.normals import fill_normals
from mcflow.models import counts, tail
from mcflow.models.base import block_size_for
from mcflow.models.groups import Groups
from mcflow.procedures.rules import Rule, critical_values


@dataclass(frozen=True)
class Dense:
    """N(means, Sigma). The nulls, of mean 0, come first."""

    root: Root
    means: Floats
    law: Normal

    @classmethod
    def of(cls, groups: Groups) -> "Dense":
        order = np.argsort(~groups.is_null, kind="stable")
        member_of = np.repeat(order, groups.sizes[order])
        return cls(FactorRoot.of(groups.loadings[member_of]), groups.means[member_of], groups.law)

    @property
    def m(self) -> int:
        return len(self.means)

    @property
    def m0(self) -> int:
        return int((self.means == 0).sum())


class Estimate(NamedTuple):
    ratio: float
    se: float
    observations: int
    """How many independent values the standard error rests on."""


def model_table(model: Dense | Groups) -> dict[str, Any]:
    """The `[model]` of a spec."""
    if isinstance(model, Groups):
        return {"kind": "factor_blocks", "sampler": "leave_one_out", "blocks": model.tables()}
    arrays = {"mean": model.means.tolist(), "covariance": model.root.matrix().tolist()}
    return {"kind": "gaussian", "sampler": "tail", **arrays}


def estimate_ratio(
    model: Dense | Groups, rule: Rule, replicates: int, rng: np.random.Generator
) -> Estimate:
    if isinstance(model, Groups) and model.m <= 10 * model.is_null.sum() ** 2:
        model = Dense.of(model)  # leaving one out costs a chain for each group of nulls
    draw = _tail_terms if isinstance(model, Dense) else _run_means
    ratios = draw(model, rule, replicates, rng) / rule.alpha
    # A term that is rare enough to be missed must not leave the error looking like 0.
    unseen = (1 + math.log(model.m)) / replicates
    se = math.hypot(ratios.std(ddof=1) / math.sqrt(len(ratios)), unseen)
    return Estimate(float(ratios.mean()), se, len(ratios))


def _run_means(groups: Any, rule: Rule, replicates: int, rng: np.random.Generator) -> Floats:
    cutoffs, runs = counts.cutoffs_of(rule, groups), max(replicates // counts.STRATA, 2)
    batches = (min(16, runs - done) for done in range(0, runs, 16))
    terms = (counts.leave_one_out(groups, cutoffs, batch, rng)[0] for batch in batches)
    return np.concatenate([batch.reshape(-1, counts.STRATA).mean(axis=1) for batch in terms])


def _tail_terms(model: Any, rule: Rule, replicates: int, rng: np.random.Generator) -> Floats:
    covariance, levels = model.root.matrix(), critical_values(rule, model.m)
    batch = min(block_size_for(model.m), replicates)
    noise, out = np.empty((batch, model.root.width)), np.empty((batch, model.m))
    terms = np.empty((-(-replicates // batch), batch))
    for row in terms:
        fill_normals(rng, noise)
        statistics = model.root.apply(noise, out)
        statistics += model.means
        uniforms = rng.random((batch, tail.UNIFORMS))
        row[:] = tail.tail_terms(statistics, covariance, model.m0, levels, model.law, uniforms)[0]
    return terms.ravel()
