"""What the labels of a sweep stand for, by value, so that a store can tell when one has changed."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NotRequired, TypedDict

import numpy as np

from mcflow import pi0, procedures
from mcflow.covariance.custom import PluginFamily
from mcflow.errors import InputError, explained
from mcflow.metrics.wanted import CUSTOM
from mcflow.models.base import Model
from mcflow.models.gaussian import Gaussian
from mcflow.models.plugin import PluginModel
from mcflow.plugins.fingerprint import fingerprint
from mcflow.plugins.plugin import plugins_in, replaced
from mcflow.randomness import Block, noise_version, stream
from mcflow.sweep.axes import Label
from mcflow.sweep.grid import SCENARIO
from mcflow.sweep.simulate import add_block
from mcflow.sweep.spec import Sweep
from mcflow.sweep.witness import Setting, Trial, Witness, agree, made_up_setting, summary

_CATALOGUES = {"procedure": procedures.PROCEDURES, "estimator": pi0.ESTIMATORS, "metric": CUSTOM}
PYTHON = "{}.{}".format(*sys.version_info)


class Identity(TypedDict):
    digest: str
    """Of the numbers, names and options."""
    code: NotRequired[str]
    python: NotRequired[str]
    """The version whose bytecode `code` is a digest of."""
    witness: NotRequired[Witness]
    controls: NotRequired[list[Any]]
    """A procedure's rate, and its coordinate. It has no bearing on the numbers."""


Identities = dict[str, dict[str, Identity]]
"""By axis and label. The axes include "kind" and "metric", and "procedure" has the baselines."""


def is_same(one: Identity | None, other: Identity | None) -> bool:
    if one is None or other is None:
        return one is other
    is_comparable = one.get("python", PYTHON) == other.get("python", PYTHON)
    return (
        one["digest"] == other["digest"]
        and (one.get("code") == other.get("code") or not is_comparable)
        and agree(one.get("witness", {}), other.get("witness", {}))
    )


def definitions(sweep: Sweep) -> Iterator[tuple[str, str, Any]]:
    """Each axis and label whose meaning must be recorded, with the value that it stands for."""
    if (revision := sweep.grid.model_class.revision) and isinstance(sweep.grid.kind.values[0], str):
        yield "kind", str(sweep.grid.kind.labels[0]), revision
    for axis in (sweep.grid.kind, *sweep.grid.axes):
        for label, value in axis.items.items() if isinstance(axis.labels[0], str) else ():
            if not isinstance(content := sweep.grid.content(axis.name, value), Label):
                yield axis.name, label, content
    for name, entries in sweep.entries.items():
        yield from ((name, label, entry) for label, entry in entries.items())


def identity_of(axis: str, value: Any) -> Identity:
    plugins = list(plugins_in(value))
    if catalogue := _CATALOGUES.get(axis):
        named, options = catalogue.split(value)
        value = catalogue.canonical(named) if isinstance(named, str) else named, options
    identity = Identity(digest=fingerprint(replaced(value, lambda _: "plug-in")))
    if plugins:
        identity["code"], identity["python"] = fingerprint([p.digest for p in plugins]), PYTHON
    return identity


def has_exact_oracle(sweep: Sweep, entry: Any) -> bool:
    """Older stores have the same name for a comparison with `resamples` draws."""
    return "limit" in procedures.build(entry).needs and "joint" in sweep.grid.model_class.null_draws


def identify(sweep: Sweep, models: Iterable[Model] | None = None) -> Identities:
    """Plug-ins are witnessed on `models`: by default, on those that stand for the whole grid."""
    found: Identities = {}
    for axis, label, value in definitions(sweep):
        found.setdefault(axis, {})[label] = identity = identity_of(axis, value)
        if axis == "procedure":
            if stated := procedures.build(value).guarantee:
                identity["controls"] = [stated.rate, *(stated.at or ())]
            if has_exact_oracle(sweep, value):
                identity["digest"] = fingerprint([identity["digest"], "exact"])
    if any("code" in identity for labels in found.values() for identity in labels.values()):
        try:
            for axis, label, witness in _witnesses(sweep, models or sweep.grid.representatives()):
                # A plug-in that only scenarios name is theirs.
                owners = [found[axis][label]] if label in found.get(axis, ()) else []
                owners += [found[SCENARIO][name] for name in _scenarios_with(sweep, label)]
                for identity in owners:
                    identity.setdefault("witness", {}).update(witness)
        except Exception as error:
            raise explained(error) from None
    return found


def _scenarios_with(sweep: Sweep, plugin: str) -> Iterator[str]:
    for axis in (axis for axis in sweep.grid.given if axis.name == SCENARIO):
        for name, keys in axis.items.items():
            yield from [name] * any(one.name == plugin for one in plugins_in(keys))


def check_alike(sweep: Sweep, expected: Identities) -> None:
    """On a worker, which may have other files or libraries."""
    for axis, labels in identify(sweep, islice(sweep.grid.representatives(), 4)).items():
        for label, identity in labels.items():
            if not is_same(identity, expected[axis][label]):
                raise unlike_on_worker(label)


def unlike_on_worker(label: str) -> InputError:
    return InputError(
        f"'{label}' behaves otherwise on a worker than on the driver; a file that it reads, or a"
        " library, is missing or differs there"
    )


def try_out(sweep: Sweep) -> None:
    """Refuse a method that fails on the first model, or whose answers depend on the batch."""
    trials = [trial for _, trial in _trials(sweep)]
    try:
        model = sweep.grid.model(0)
        if trials or sweep.needs & {"sigma", "signs", "joint"}:
            for method in sweep.specimens.values():
                block, sums = Block(0, 0, 2, sweep.resamples), np.zeros((1, *sweep.row_shape))
                sampler, nothing = sweep.sampler(model, method), np.zeros((1, 2), int)
                add_block(sampler, [method], sweep.rule_metrics, block, nothing, sums)
        if trials:
            settings = _settings(sweep, {m.setting for m in sweep.grid.representatives()})
            for trial, setting in product(trials, dict.fromkeys([settings[0], settings[-1]])):
                trial.check_alone(setting)
        if not agree(*(_of_models(sweep, model) for _ in range(2))):
            raise InputError(
                "the model or its covariance gives other numbers when it is run again; take all"
                " randomness from `rng`"
            )
    except Exception as error:
        raise explained(error) from None


def _witnesses(sweep: Sweep, models: Iterable[Model]) -> Iterator[tuple[str, str, Witness]]:
    trials, settings, seen = list(_trials(sweep)), set(), set()
    for model in models:
        settings |= {model.setting} if trials else set()
        if (plugin := _plugin_of(sweep, model)) and plugin[2] not in seen:
            seen.add(plugin[2])
            yield plugin[0], plugin[1], _of_models(sweep, model)
    for axis, trial in trials:
        yield axis, trial.name, trial.witness(_settings(sweep, settings))


def _settings(sweep: Sweep, of_models: Iterable[tuple[int, Any]]) -> list[Setting]:
    every = {made_up_setting(m, law, a) for m, law in of_models for a in sweep.alpha}
    return sorted(every, key=lambda setting: (setting[0], str(setting)))


def _trials(sweep: Sweep) -> Iterator[tuple[str, Trial]]:
    builders: Mapping[str, Any] = {"procedure": procedures.build, "estimator": pi0.build}
    for axis, build in builders.items():
        for label, entry in sweep.entries[axis].items():
            if any(plugins_in(entry)):
                yield axis, Trial.of(label, build(entry))
    yield from (("metric", Trial.of(metric.name, metric)) for metric in sweep.custom_metrics)


def _plugin_of(sweep: Sweep, model: Model) -> Sequence[str] | None:
    """The axis and label of a model's plug-in, and a key for the settings that it was given."""
    if any(plugins_in(sweep.grid.kind.values)):
        return "kind", sweep.grid.kind.labels[0], fingerprint([model.identity, noise_version()])
    if isinstance(model, Gaussian) and isinstance(family := model.family, PluginFamily):
        return "covariance", family.plugin.name, fingerprint(model.member)
    return None


def _of_models(sweep: Sweep, model: Model) -> Witness:
    if (plugin := _plugin_of(sweep, model)) is None:
        return {}
    rng, block = stream(0, "witness"), Block(0, 0, 4)
    if isinstance(model, Gaussian) and plugin[0] == "covariance":
        assert isinstance(model.family, PluginFamily)
        return {plugin[2]: summary(model.family.matrix(model.m, rng))}
    sample = model.draw_sample(rng, 4, 4) if isinstance(model, PluginModel) else model.sample(block)
    return {plugin[2]: summary(sample.evidence.statistics + sample.is_null)}
