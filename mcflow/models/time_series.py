"""Autocorrelated series with a known graph, tested as `mcflow.infer_graph` tests a recording."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import scipy  # it loads a part on first use
from pydantic import Field, model_validator
from scipy import fft

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Method
from mcflow.errors import InputError
from mcflow.inputs.record import Array, Correlation, Count, Integer, Real, Share
from mcflow.models.base import Model, Sample
from mcflow.models.correlation import MOST_VALUES, MOST_VARIABLES, CorrelationModel
from mcflow.models.correlation_graphs import Shape
from mcflow.randomness import Block
from mcflow.statistics import draw_keys, standardise, upper
from mcflow.statistics.series import wavelets
from mcflow.statistics.series.cleaning import Run, basis_of, without
from mcflow.statistics.series.series_test import SeriesTest
from mcflow.statistics.series.surrogates import shifted_apart

Process = Literal[
    "white",
    "ar1",
    "ar2",
    "long_memory",
    "band_passed",
    "filtered",
    "mixed",
    "spiky",
    "bursty",
    "recording",
]
Frequency = Annotated[Real, Field(ge=0, le=0.5)]

_STRETCH = 4
"""Series are cut from a periodic one this many times longer, so that their ends do not meet."""
_BURST = 10
_ORDER = 5
_SMOOTH = 0.95


class TimeSeries(Model):
    """d series of n points; the null pairs are those with no edge in a graph."""

    null_draws: ClassVar[frozenset[str]] = frozenset({"estimated", "bootstrap"})
    file_keys: ClassVar = {"recording": "series"}
    revision: ClassVar = 1

    d: Annotated[Integer, Field(ge=2, le=MOST_VARIABLES)]
    """The number of regions."""
    n: Annotated[Integer, Field(ge=4)]
    """The number of time points."""
    recording: Array | None = None
    """Time points by regions. The process "recording" shifts d of its columns apart."""
    process: Process = "white"
    """"mixed" is AR(1) from 0 to phi across regions. "spiky" is AR(1) on Student's t(3) shocks.
    "bursty" is AR(1) with stretches of threefold amplitude, which all regions share.
    "filtered" is white noise run both ways through a Butterworth filter, so its ends ring."""
    phi: Annotated[Real, Field(gt=-1, lt=1)] = 0.9
    """The AR(1) coefficient, or the modulus of the roots of AR(2)."""
    period: Annotated[Real, Field(ge=2)] = 12.0
    """The time points in a cycle of AR(2)."""
    memory: Annotated[Real, Field(gt=-0.5, lt=0.5)] = 0.45
    """The order of fractional integration of long memory."""
    low: Frequency = 0.02
    high: Frequency = 0.16
    """The pass band, in cycles per time point: 0.01 to 0.08 Hz at 2 s between points."""
    filter: Literal["none", "high_pass", "low_pass", "band_pass", "ideal"] = "none"
    """Run over the series before any regression: Butterworth's both ways, or an ideal band-pass."""
    confounds: Annotated[Integer, Field(ge=0, le=1000)] = 0
    """How many are regressed out of every region."""
    confound_process: Literal["white", "smooth", "spiky"] = "white"
    contamination: Annotated[Real, Field(ge=0, le=100)] = 0.0
    """The standard deviation of the confounds' part of each series, over that of its own part."""
    censored: Annotated[Real, Field(ge=0, le=0.5)] = 0.0
    """The share of the frames that are left out, after the filter."""
    declared: Literal["nothing", "count", "confounds"] = "nothing"
    """What the test is told: nothing, how many confounds were regressed out, or the confounds."""
    graph: Shape = "independent"
    density: Share = 0.2
    between: Share = 0.01
    communities: Count = 2
    """The graph's keys are those of the correlation model."""
    draw: Integer | None = None
    """Which random graph."""
    rho: Correlation | None = None
    """The correlation, or partial correlation, on an edge."""
    rho_share: Real | None = None
    """rho as a share of the largest that the graph allows."""
    partial: bool = False
    wavelet_scale: Annotated[Integer, Field(ge=0, le=30)] = 0
    """0 tests the series themselves."""
    independent: bool = False
    """Take the rows as independent, as the thesis's formulas do."""
    whiten: bool = True
    sided: Literal["one", "two"] = "two"

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.n * self.d > MOST_VALUES // _STRETCH:
            raise InputError(f"n = {self.n}: n d may be at most {MOST_VALUES // _STRETCH:,}")
        if (self.high - self.low) * self.n < 1:
            raise InputError(f"the band from low = {self.low} to high = {self.high} is below 1 / n")
        is_butterworth = self.process == "filtered" or self.filter.endswith("_pass")
        if is_butterworth and not (self.low > 0 and self.high < 0.5 and self.n >= 40):
            raise InputError("a Butterworth filter needs low > 0, high < 0.5 and n >= 40")
        kept = self.n - round(self.censored * self.n)
        free = min(kept, 2 * (self.high - self.low) * self.n) if self.filter == "ideal" else kept
        if self.confounds and self.confounds > free - 4:
            raise InputError(
                f"confounds = {self.confounds}: the series have only {free:.0f} dimensions"
            )
        if self.process == "recording":
            if self.recording is None or self.recording.ndim != 2:
                raise InputError("the process 'recording' needs the key 'recording_file'")
            if self.n > len(self.recording) or self.d > self.recording.shape[1]:
                raise InputError(
                    f"(n, d) = {self.n, self.d}: the recording is {self.recording.shape}"
                )
            if not (np.ptp(self.recording, axis=0) > 0).all():
                raise InputError("the recording has a flat region or a missing cell")
        self.test.row_count(kept)
        self._links  # noqa: B018 - validates the graph
        return self

    def check(self, methods: Sequence[Method]) -> None:
        self.test.check(self.test.prepare(self.runs(Block(self.seed, 0, 1))[0]))

    @property
    def ignored(self) -> set[str]:
        return (
            set()
            if self.confounds
            else {"confound_process", "contamination"} & self.model_fields_set
        )

    @cached_property
    def test(self) -> SeriesTest:
        return SeriesTest(
            self.partial,
            self.wavelet_scale,
            whiten=self.whiten,
            independent=self.independent,
            two_sided=self.sided == "two",
        )

    @cached_property
    def _links(self) -> CorrelationModel:
        keys = {key: value for key, value in self if key in CorrelationModel.model_fields}
        return CorrelationModel(**keys | {"n": self.test.row_count(self.n), "statistic": "fisher"})

    @property
    def is_drawn(self) -> bool:
        return self._links.is_drawn

    @property
    def sigma(self) -> Floats:
        return self._links.correlation

    @property
    def statistics_sigma(self) -> Floats:
        raise InputError("a time_series model has no known correlations of its statistics")

    @property
    def block_size(self) -> int:
        return 2 ** max(0, int(math.log2(2**17 / (max(self.n, self.d) * self.d))))

    def sample(self, block: Block) -> Sample:
        batch = [self.test.prepare(run) for run in self.runs(block)]
        keys = draw_keys(block.rng("resampling"), 2 * block.replicates).reshape(-1, 2)
        return Sample(
            self.test.edges(batch, keys, block.resamples).evidence, self._is_null, self._links.signs
        )

    @cached_property
    def _is_null(self) -> Bools:
        """Sources of unlike spectra cancel at lag 0 only, so to a whitening test a pair that
        shares any of them is linked."""
        is_whitened = self.whiten and not self.independent and not self.wavelet_scale
        if not is_whitened or self.process not in ("mixed", "recording"):
            return self._links.is_null
        loadings = np.abs(np.linalg.inv(self._mixing).T if self.partial else self._mixing)
        is_apart = upper(loadings @ loadings.T) < 1e-9
        return self._links.is_null & (is_apart | (upper(self._links.truth) != 0))

    def runs(self, block: Block) -> list[Run]:
        """Each replicate, cleaned as far as the test does not do that itself."""
        series, confounds = self.series(block), self._confounds(block)
        if self.contamination and self.confounds:
            part = confounds @ block.normals("loadings", self.confounds, self.d)
            scale = series.std(axis=1, keepdims=True) / part.std(axis=1, keepdims=True)
            series = series + self.contamination * scale * part
        series, alike = self._filtered(series, self.filter), self._filtered(confounds, self.filter)
        lots = block.rng("censoring", self.n).random((block.replicates, self.n))
        runs = []
        for k, order in enumerate(lots.argsort(axis=1)):
            frames = np.sort(order[round(self.censored * self.n) :])
            kept = series[k, frames]
            if self.declared == "confounds":
                runs.append(Run.of(kept, confounds[k, frames], frames, regressed=0))
                continue
            if self.confounds:
                kept = without(basis_of(alike[k, frames]), kept)
            runs.append(
                Run.of(kept, regressed=self.confounds if self.declared == "count" else None)
            )
        return runs

    def _confounds(self, block: Block) -> Floats:
        if not self.confounds:
            return np.zeros((block.replicates, self.n, 0))
        noise = block.normals("confounds", self.n, self.confounds)
        if self.confound_process == "smooth":
            return scipy.signal.lfilter([1], [1, -_SMOOTH], noise, axis=1)
        return noise**5 if self.confound_process == "spiky" else noise

    def _filtered(self, columns: Floats, name: str) -> Floats:
        if name == "none" or not columns.size:
            return columns
        if name == "ideal":
            frequency = fft.rfftfreq(self.n)[:, None]
            is_passed = (self.low <= frequency) & (frequency <= self.high)
            return fft.irfft(fft.rfft(columns, axis=1) * is_passed, self.n, axis=1)
        cutoffs = {"high_pass": self.low, "low_pass": self.high}.get(name, (self.low, self.high))
        sections = scipy.signal.butter(_ORDER, cutoffs, name.replace("_", ""), fs=1, output="sos")
        return scipy.signal.sosfiltfilt(sections, columns, axis=1)

    def series(self, block: Block) -> Floats:
        """Shape (replicates, n, d): independent sources, mixed to the graph's correlations."""
        if self.process == "recording":
            rng = block.rng("shifts", self.d)
            copies = [shifted_apart(self._regions, rng)[: self.n] for _ in range(block.replicates)]
            return np.stack(copies) @ self._mixing.T
        key = self.d, self.n, self.process, self.phi, self.period, self.memory, self.low, self.high
        return block.shared("sources", key, lambda: self._sources(block)) @ self._mixing.T

    @cached_property
    def _mixing(self) -> Floats:
        """Scaled so that sources of unlike spectra have one variance at the tested scale."""
        factor = np.linalg.cholesky(self._links.correlation)
        if self.process == "recording":
            length, power = len(self._regions), np.abs(fft.rfft(self._regions, axis=0)).T ** 2
        else:
            length, power = _STRETCH * self.n, np.atleast_2d(self._gain) ** 2
        if self.wavelet_scale:
            power = (
                power
                * np.abs(wavelets.response(length, self.wavelet_scale, self.test.wavelet)) ** 2
            )
        variance = fft.irfft(power, length)[:, 0]
        return factor * np.sqrt(variance.mean() / variance)

    @cached_property
    def _regions(self) -> Floats:
        assert self.recording is not None
        return standardise(self.recording[:, : self.d])

    def _sources(self, block: Block) -> Floats:
        if self.process == "white":
            return block.normals("white", self.n, self.d)
        if self.process == "filtered":
            return self._filtered(block.normals("white", self.n, self.d), "band_pass")
        length = _STRETCH * self.n
        shocks: Floats
        if self.process == "spiky":
            shocks = block.rng("spikes", self.d, length).standard_t(
                3, (block.replicates, self.d, length)
            )
        else:
            shocks = block.normals("shocks", self.d, length)
        sources = fft.irfft(fft.rfft(shocks) * self._gain, length)[..., : self.n].mT
        if self.process == "bursty":
            is_calm = (
                block.rng("bursts", self.n).random((block.replicates, self.n // _BURST + 1)) < 0.9
            )
            return sources * np.where(is_calm, 1.0, 3.0).repeat(_BURST, axis=1)[:, : self.n, None]
        return sources

    @cached_property
    def _gain(self) -> Floats:
        """The root of the spectrum at each Fourier frequency; for "mixed", of each region."""
        frequency = fft.rfftfreq(_STRETCH * self.n)
        lag = np.exp(-2j * np.pi * frequency)
        match self.process:
            case "white":
                return np.ones_like(frequency)
            case "ar2":
                root = self.phi * np.exp(2j * np.pi / self.period)
                return 1 / np.abs((1 - root * lag) * (1 - root.conjugate() * lag))
            case "long_memory":
                return np.maximum(np.abs(1 - lag), frequency[1]) ** -self.memory
            case "band_passed" | "filtered":
                return 1.0 * ((self.low <= frequency) & (frequency <= self.high))
            case "mixed":
                return 1 / np.abs(1 - np.linspace(0, self.phi, self.d)[:, None] * lag)
        return 1 / np.abs(1 - self.phi * lag)
