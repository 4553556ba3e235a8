"""A probe as a sweep: screen many random models, race the contenders, confirm the leaders."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy import special

from mcflow.arrays import Floats, Ints
from mcflow.contracts import Metric
from mcflow.inputs import defaults
from mcflow.inputs.record import Count
from mcflow.metrics.builtin import BY_NAME, FDR
from mcflow.metrics.counts import Counts
from mcflow.metrics.sums import OBSERVATIONS, REPLICATES, estimate
from mcflow.models.candidates import Candidate
from mcflow.sweep import view
from mcflow.sweep.spec import Sweep
from mcflow.sweep.view import Variable

STAGES = {"screen": 1, "race": 4, "final": 16, "confirm": 128}
"""Each stage's multiple of `replicates`."""
_KEPT = 10
"""One in this many goes on to the next stage."""
NULLS = Metric[Counts](
    "m0", "true nulls", lambda c: (np.full(c.total.shape, c.outcomes.m0), 1), needs=frozenset()
)
"""Measured on the workers, since it is drawn after Sigma."""


def ratio_to_level(rows: Floats, alpha: float, m: Any) -> tuple[Floats, Floats]:
    """A rate over alpha, and its standard error, from the sums of a weighted sampler."""
    fdr, se = estimate(FDR, rows)
    return fdr / alpha, np.hypot(se / alpha, unseen(m, rows[..., REPLICATES]))


def unseen(m: Any, replicates: Any) -> Any:
    """A term that is rare enough to be missed must not leave the error looking like 0."""
    return (1 + np.log(m)) / np.maximum(replicates, 1)


class Standing(NamedTuple):
    """Each candidate as of the last stage that it has finished."""

    stage: Ints
    rows: Floats
    ratio: Floats
    se: Floats
    upper: Floats


class Probe(Sweep):
    main_stage: ClassVar[str] = "screen"

    replicates: Annotated[Count, Field(ge=4096, le=2**20)] = defaults.SCREEN_REPLICATES
    """For each candidate in the screen."""
    leaders: Count = defaults.LEADERS
    rate: Literal["fdr", "fwer"] = "fdr"

    @cached_property
    def rule_metrics(self) -> list[Metric[Counts]]:
        return [BY_NAME[self.rate], NULLS]

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(STAGES)

    @cached_property
    def _outlines(self) -> dict[str, np.ndarray]:
        first = self.grid.model(0)
        assert isinstance(first, Candidate)
        outlines = (first.outline_of(number)[:3] for number in range(self.grid.size))
        families, sizes, shapes = zip(*outlines, strict=True)
        parameters = [f"{key}={value}" for shape in shapes for key, value in shape.items()]
        return {
            "family": np.array(families),
            "parameter": np.array(parameters),
            "m": np.array(sizes),
        }

    def due(self, stage: str, sums: Mapping[str, Floats], earlier: Mapping[str, Ints]) -> Ints:
        due = np.zeros(self.shape, np.int64)
        if any((sums[name][..., 0, REPLICATES] < earlier[name]).any() for name in earlier):
            return due
        chosen: Any = slice(None)
        if earlier:
            now = self._standing(np.arange(self.grid.size), sums, earlier)
            if stage == "confirm":
                chosen = np.argsort(-now.ratio, kind="stable")[: self.leaders]
            else:
                entrants = max(self.grid.size // _KEPT ** len(earlier), self.leaders)
                chosen = np.argsort(-now.upper, kind="stable")[:entrants]
                chosen = chosen[now.upper[chosen] > 1]
        due[chosen] = self.replicates * STAGES[stage]
        return due

    def _standing(
        self, points: Ints, sums: Mapping[str, Floats], due: Mapping[str, Ints]
    ) -> Standing:
        m, alpha = self._outlines["m"][points], self.alpha[0]
        stage, last = np.zeros(len(points), np.int64), np.zeros_like(sums["screen"][:, 0, 0])
        upper = np.full(len(points), np.nan)
        for place, name in enumerate(due, 1):
            rows, wanted = sums[name][:, 0, 0], due[name][:, 0]
            is_done = (wanted > 0) & (rows[:, REPLICATES] >= wanted)
            stage[is_done], last[is_done] = place, rows[is_done]
            ratio, se = ratio_to_level(last, alpha, m)
            upper = np.fmin(upper, ratio + _margin(last, self.grid.size * len(STAGES)) * se)
        return Standing(stage, last, ratio, se, upper)

    def coordinates(self) -> Iterator[Variable]:
        for variable in super().coordinates():
            is_method = variable.name in self.method_axes
            yield (
                Variable(variable.name, (), variable.values.reshape(())) if is_method else variable
            )
        for name, values in self._outlines.items():
            yield Variable(name, ("candidate",), values)

    def variables(
        self, points: Ints, sums: Mapping[str, Floats], due: Mapping[str, Ints]
    ) -> Iterator[Variable]:
        now, alpha = self._standing(points, sums, due), self.alpha[0]
        done = sum(np.minimum(sums[name][..., 0, REPLICATES], due[name]) for name in due)
        # The leaders were chosen before their last numbers were drawn, so only they count.
        lower = now.ratio - _margin(now.rows, min(self.leaders, self.grid.size)) * now.se
        lower[now.stage < len(STAGES)] = np.nan
        confidence = f"with {1 - defaults.PROBE_RISK:.1%} confidence"
        for name, values, description in (
            ("replicates", np.ravel(done).astype(np.int64), "finished replicates, of all stages"),
            (
                "replicates_target",
                np.ravel(sum(due.values())),
                "replicates to run, as known so far",
            ),
            (self.rate, now.ratio * alpha, BY_NAME[self.rate].description),
            (f"{self.rate}_se", now.se * alpha, f"standard error of {self.rate}"),
            ("ratio", now.ratio, f"{self.rate.upper()} / alpha"),
            ("ratio_se", now.se, "standard error of ratio"),
            ("lower", lower, f"lower limit of the ratio of all leaders at once, {confidence}"),
            (
                "upper",
                now.upper,
                f"upper limit of the ratio of all candidates at once, {confidence}",
            ),
            ("m0", estimate(NULLS, sums["screen"][:, 0, 1])[0], NULLS.description),
        ):
            yield Variable(name, (), values, description)
        yield view.flags("stage", (), now.stage, "last stage finished", ("none", *STAGES))
        yield from view.provenance("", (), now.rows)


def _margin(rows: Floats, claims: int) -> Floats:
    """In standard errors."""
    return -special.stdtrit(rows[:, OBSERVATIONS] - 1, defaults.PROBE_RISK / claims)
