"""One analysis of one subject's runs: the whole recording, a window of it or a surrogate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS, Procedure
from mcflow.errors import InputError
from mcflow.graphs.recording import is_flat
from mcflow.graphs.settings import GraphSettings
from mcflow.procedures import cai_liu
from mcflow.procedures.adjust import adjusted_p
from mcflow.randomness import stream
from mcflow.statistics import draw_keys, pairs
from mcflow.statistics.series.cleaning import Run
from mcflow.statistics.series.runs import combined, mean_correlation
from mcflow.statistics.series.series_test import Edges, SeriesTest

_NO_SIGNAL = 1e-7


@dataclass(frozen=True)
class Analysis:
    settings: GraphSettings
    is_testable: Bools
    """For each region."""
    edges: Edges
    """Of the testable pairs."""

    def __post_init__(self) -> None:
        least, alpha = cai_liu.least_level(self.edges.evidence.m), self.settings.alpha
        for label, method in self.settings.methods.items():
            if method.name in ("lct", "lct_bootstrap") and alpha < least:
                raise InputError(
                    f"'{label}' cannot hold alpha = {alpha:g}: at any level, it finds a false edge"
                    f" among {self.is_testable.sum()} unlinked regions in {least:.0%} of runs; use"
                    " 'bh'"
                )

    def variables(self, r: Floats) -> dict[str, Any]:
        """Those of a graph's Dataset. An untestable pair has NaN."""
        evidence = self.edges.evidence
        adjusted = self.spread(adjusted_p(self.settings.method, evidence)[0])
        per_pair = {
            "r": self.spread(r),
            "statistic": self.spread(evidence.statistics[0]),
            "p": self.spread(evidence.p[0]),
            "p_adjusted": adjusted,
            "significant": adjusted <= self.settings.alpha,
            "n_effective": self.spread(self.edges.n_effective[0]),
        }
        variables = {name: ("edge", values) for name, values in per_pair.items()} | {
            "testable": ("region", self.is_testable),
            "tests": evidence.m,
            "edges": per_pair["significant"].sum(),
        }
        if self.settings.beside:
            methods = self.settings.methods
            counts = [int(np.nansum(self.found(method))) for method in methods.values()]
            variables["procedure"] = "procedure", np.array(list(methods), object)
            variables["edges_by_procedure"] = "procedure", counts
        return variables

    def found(self, method: Procedure | None = None) -> Floats:
        """1 for an edge, 0 for none, or NaN. Resampling stops early once it can find none."""
        method, alpha, evidence = (
            method or self.settings.method,
            self.settings.alpha,
            self.edges.evidence,
        )
        if method.needs & NULL_DRAWS:
            return self.spread(method.reject(evidence, alpha)[0])
        return self.spread(adjusted_p(method, evidence)[0] <= alpha)

    def spread(self, tested: np.ndarray) -> Floats:
        return over_all_pairs(tested, self.is_testable)


def tested_pairs(is_testable: Bools) -> Bools:
    sources, targets = pairs(len(is_testable))
    return is_testable[sources] & is_testable[targets]


def over_all_pairs(tested: np.ndarray, is_testable: Bools) -> Floats:
    values = np.full(math.comb(len(is_testable), 2), np.nan)
    values[tested_pairs(is_testable)] = tested
    return values


def testable(runs: Sequence[Run], test: SeriesTest) -> tuple[list[Run], Bools]:
    """The runs on those regions that have something to correlate in all of them."""
    is_testable = ~np.any([is_flat(run.series) for run in runs], axis=0)
    for run in runs:
        # Wavelets see nothing of a straight line, and a region may be one of the confounds.
        if (test.wavelet_scale or run.confounds.size) and is_testable.sum() > 1:
            rows = test.cleaned(replace(run, series=run.series[:, is_testable])).rows
            is_testable[is_testable] = rows.std(axis=0) > _NO_SIGNAL
    if is_testable.sum() < 2:
        raise InputError(
            f"{is_testable.sum()} of {len(is_testable)} regions vary; a graph needs two"
        )
    return [replace(run, series=run.series[:, is_testable]) for run in runs], is_testable


def correlations(runs: Sequence[Run], test: SeriesTest) -> Floats:
    """Of the cleaned series of testable regions, with no whitening."""
    cleaned = [test.cleaned(run) for run in runs]
    for one in cleaned:
        test.check(one)
    r = np.array([test.correlations(one.rows)[1] for one in cleaned])
    return mean_correlation(r, np.array([[len(one.rows) - one.basis.shape[1]] for one in cleaned]))


def analyse(runs: Sequence[Run], settings: GraphSettings, purpose: str) -> Analysis:
    """`purpose` keys the draws of the resampling procedures."""
    test = settings.test
    if test.independent and len(runs) > 1:
        raise InputError("'independent' rows have no runs; give them as one table")
    runs, is_testable = testable(runs, test)
    keys, each = draw_keys(stream(settings.seed, purpose), 2 * len(runs)).reshape(-1, 1, 2), []
    for run, its_keys in zip(runs, keys, strict=True):
        test.check(prepared := test.prepare(run))
        each.append(test.edges([prepared], its_keys, settings.resamples))
    return Analysis(settings, is_testable, combined(each))
