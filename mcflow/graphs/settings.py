"""How a recording is to be analysed."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mcflow import procedures
from mcflow.contracts import NULL_DRAWS, Procedure
from mcflow.errors import InputError, unknown
from mcflow.inputs import defaults
from mcflow.inputs.record import Count, Integer, Level, Listed, Real, Record
from mcflow.statistics import STATISTICS
from mcflow.statistics.series import wavelets
from mcflow.statistics.series.series_test import SeriesTest


class GraphSettings(Record):
    """The options of `infer_graph`, which says what each means."""

    alpha: Level = defaults.ALPHA
    procedure: Any = defaults.GRAPH_PROCEDURE
    beside: Listed[Any] = ()
    sided: Literal["one", "two"] = "two"
    confound_columns: Listed[str] = ()
    max_motion: Annotated[Real, Field(gt=0)] | None = None
    detrend: Annotated[int, Field(ge=0, le=20)] = 0
    regressed: Annotated[Integer, Field(ge=0)] | None = None
    encoding: str | None = None
    whiten: bool = True
    partial: bool = False
    independent: bool = False
    statistic: str | None = None
    wavelet_scale: Annotated[Integer, Field(ge=1, le=30)] | None = None
    band: tuple[Real, Real] | None = None
    tr: Annotated[Real, Field(gt=0)] | None = None
    wavelet: str = wavelets.WAVELET
    surrogates: Annotated[Integer, Field(ge=0, le=10**6)] = 0
    window: Count | None = None
    windows: Annotated[Integer, Field(ge=2)] = defaults.WINDOWS
    resamples: Annotated[Count, Field(le=10**7)] = defaults.RESAMPLES
    seed: Integer = defaults.SEED

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.statistic is not None and self.statistic not in STATISTICS:
            raise unknown("statistic", self.statistic, STATISTICS)
        if self.statistic is not None and not self.independent:
            raise InputError("'statistic' picks among the formulas for 'independent' rows")
        if self.band and self.wavelet_scale:
            raise InputError("give 'band' or 'wavelet_scale', not both")
        if not self.test.wavelet_scale and self.wavelet != wavelets.WAVELET:
            raise InputError("'wavelet' needs 'wavelet_scale' or 'band'")
        for label, method in self.methods.items():
            if method.needs & {"oracle", "sigma", "joint", "df", "m0"}:
                raise InputError(f"'{label}' needs the true correlations; use 'maxt_stepdown'")
            if method.adjusted is None:
                raise InputError(f"'{label}' has no adjusted(evidence) method")
            if method.needs & NULL_DRAWS and self.alpha * (1 + self.resamples) < 1:
                raise InputError(
                    f"resamples = {self.resamples} is too few to reach alpha = {self.alpha}"
                )
        return self

    @cached_property
    def methods(self) -> dict[str, Procedure]:
        entries = self.procedure, *self.beside
        return {procedures.PROCEDURES.label(entry): procedures.build(entry) for entry in entries}

    @property
    def method(self) -> Procedure:
        return self.methods[self.label]

    @property
    def label(self) -> str:
        return procedures.PROCEDURES.label(self.procedure)

    @cached_property
    def test(self) -> SeriesTest:
        scale = self.wavelet_scale or 0
        if self.band:
            if self.tr is None:
                raise InputError("'band' needs 'tr', the seconds between time points")
            scale = wavelets.scale_of_band(*self.band, self.tr)
        statistic = self.statistic or "fisher"
        options = self.independent, statistic, self.sided == "two", self.whiten
        return SeriesTest(self.partial, scale, self.wavelet, *options)

    @property
    def attributes(self) -> dict[str, Any]:
        """The record of the analysis, in types that Zarr, netCDF and GraphML can all hold."""
        record = {
            "alpha": self.alpha,
            "procedure": self.label,
            "correlation": "partial" if self.partial else "plain",
            "rows": "independent" if self.independent else "autocorrelated",
        }
        if self.sided == "one":
            record["sided"] = "one"
        if self.independent:
            record["statistic"] = self.test.statistic
        if scale := self.test.wavelet_scale:
            record |= {"wavelet": self.wavelet, "wavelet_scale": scale}
            if self.tr:
                record["low_hz"], record["high_hz"] = wavelets.octave(scale, self.tr)
        if any(method.needs & NULL_DRAWS for method in self.methods.values()):
            record["resamples"] = self.resamples
        if self.window:
            record["window_length"] = self.window
        if self.surrogates:
            record["surrogates"] = self.surrogates
        return record | {"seed": self.seed}


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that are settings."""
    return {key: arguments[key] for key in GraphSettings.model_fields if key in arguments}
