"""The `[metrics]` of a spec, the user's own among them."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mcflow.arrays import Bools
from mcflow.contracts import Guarantee, Metric, Sample, Terms
from mcflow.errors import InputError
from mcflow.inputs.record import Count, Listed, Real, Record
from mcflow.metrics import builtin
from mcflow.metrics.counts import Counts
from mcflow.plugins.asking import OF_EVIDENCE, Asking
from mcflow.plugins.catalogue import Catalogue

CUSTOM = Catalogue("metric", {})


class Metrics(Record):
    """What to measure beyond FDR, FWER, power and rejections."""

    k: Listed[Count] = ()
    gamma: Listed[Annotated[Real, Field(ge=0, lt=1)]] = ()
    pfdr: bool = False
    mfdr: bool = False
    fdp_bins: Annotated[Count, Field(le=200)] | None = None
    power: Listed[Literal["any", "all", "each"]] = ()
    at_least: Listed[Count] = ()
    fnr: bool = False
    directional: bool = False
    baseline: str | dict[str, str] | None = None
    """A procedure, or one for each procedure that has one."""
    custom: Listed[Any] = ()

    def with_rates(self, guarantees: Iterable[Guarantee]) -> "Metrics":
        """A sweep measures what its procedures say that they control."""
        wanted = dict(self)
        for rate, _, at in guarantees:
            wanted |= {at[0]: (*wanted[at[0]], at[1])} if at else {}
            wanted["mfdr"] |= rate == "mfdr"
        return Metrics(**wanted)

    def built_in(self, m: int = 0) -> list[Metric[Counts]]:
        """`m` is the most hypotheses of any model."""
        bins = self.fdp_bins or 0
        return [
            *builtin.ALWAYS,
            *map(builtin.k_fwer, sorted(set(self.k))),
            *map(builtin.exceedance, sorted(set(self.gamma))),
            *[builtin.PFDR] * self.pfdr,
            *[builtin.MFDR] * self.mfdr,
            *(builtin.histogram_bar(place, bins) for place in range(bins)),
            *(builtin.DIFFERENCES if self.baseline else ()),
            *[builtin.POWER_ANY] * ("any" in self.power),
            *[builtin.POWER_ALL] * ("all" in self.power),
            *map(builtin.power_at_least, sorted(set(self.at_least))),
            *[builtin.FNR] * self.fnr,
            *(builtin.DIRECTIONAL if self.directional else ()),
            *map(builtin.power_of, range(m * ("each" in self.power))),
        ]


class CustomMetric:
    """A user's function, which gives one number for each replicate; NaN leaves a replicate out."""

    def __init__(self, entry: Any) -> None:
        if isinstance(named := CUSTOM.split(entry)[0], str):
            raise InputError(f"metrics.custom: write '{named}' as \"module:function\"")
        has_label = isinstance(entry, dict) and "label" in entry
        self.name = CUSTOM.label(entry) if has_label else CUSTOM.name(entry).rpartition(":")[2]
        if (
            not self.name.isidentifier()
            or self.name.startswith("_")
            or self.name in builtin.BY_NAME.keys() - {one.name for one in builtin.OF_TRIALS}
        ):
            raise InputError(
                f"metrics.custom: '{self.name}' cannot name a variable; give a 'label'"
            )
        self._function, options = CUSTOM.build(entry)
        if not callable(self._function):
            raise InputError(f"metrics.custom: '{self.name}' is not a function")
        offered = OF_EVIDENCE | {"rejected", "is_null", "alpha"}
        self._asking = Asking(self._function, options, offered)

    @property
    def metric(self) -> Metric[Counts]:
        title = str(getattr(self._function, "title", self.name))
        low, high = getattr(self._function, "range", (-math.inf, math.inf))
        needs = self._asking.needs | {"counts", "rejected"}
        return Metric(self.name, title, self._terms, title, (low, high), needs=needs)

    def __call__(self, sample: Sample, alpha: float, rejected: Bools) -> np.ndarray:
        is_null = np.broadcast_to(sample.is_null, rejected.shape)
        values = self._asking(
            sample.evidence, "metric", rejected=rejected.copy(), is_null=is_null.copy(), alpha=alpha
        )
        if values.shape != rejected.shape[:1] or values.dtype.kind not in "biuf":
            raise InputError(
                f"the metric '{self.name}' must give one number for each replicate, along axis=1;"
                f" for {len(rejected)} replicates it gave {values.dtype} of shape {values.shape}"
            )
        return values

    def _terms(self, counts: Counts) -> Terms:
        seen = counts.outcomes.decisions
        values = np.array([self(one.sample, one.rule.alpha, one.rejected) for one in seen], float)
        is_defined = ~np.isnan(values)
        return np.where(is_defined, values, 0), is_defined.astype(float)
