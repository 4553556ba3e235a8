"""mcflow pi0: the share of true nulls in a file of p-values."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcflow.cli.files import OUTPUT, force_option, writing
from mcflow.cli.output import json_option, print_json, print_table
from mcflow.cli.tests_file import adjusted, reading_options, with_columns
from mcflow.errors import InputError
from mcflow.inputs import defaults

if TYPE_CHECKING:
    from mcflow.pi0.estimate import Pi0Estimate

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option(
    "-e",
    "--estimator",
    "names",
    multiple=True,
    metavar="NAME",
    help="A name that `mcflow keys` lists; 'all'; or your own as module:function."
    f" May be repeated.  [default: {defaults.ESTIMATOR}]",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the estimator, such as lambda=0.8.",
)
@click.option(
    "--qvalues",
    "target",
    type=OUTPUT,
    help="Write the table here, with q-values added.",
)
@force_option
@json_option
@reading_options
def pi0(
    file: str,
    names: tuple[str, ...],
    settings: tuple[str, ...],
    read: Callable[[], Any],
    total: int | None,
    force: bool,
    target: Path | None,
    as_json: bool,
) -> None:
    """Estimate the share of true nulls from a file of p-values."""
    from mcflow.kernels import only_once
    from mcflow.pi0 import ESTIMATORS
    from mcflow.pi0.estimate import PValueList, with_options

    is_asked_for, names = bool(names), names or (defaults.ESTIMATOR,)
    if "all" in names:
        built_in = [name for name in ESTIMATORS.homes if name != "oracle"]
        names = tuple(dict.fromkeys(built_in + [name for name in names if name != "all"]))
    if len(names) > 1 and (settings or target):
        raise InputError(f"{'--set' if settings else '--qvalues'} needs a single estimator")
    options = dict(map(_setting, settings))
    with writing([target], [file], force):
        checked = PValueList((tests := read()).p, total)
        if checked.is_partial and is_asked_for:
            raise InputError("an estimator needs every p-value; with --total, name none")
        if checked.is_partial:  # the one tail whose count is known
            names, options = ("storey",), {"lambda": min(checked.largest, 0.5)}
        with only_once(checked.batch.n):
            estimates = [checked.estimate(with_options(name, options)) for name in names]
        for doubt in dict.fromkeys(doubt for estimate in estimates for doubt in estimate.warnings):
            log.warning("warning: %s", doubt)
        if target:
            _write_qvalues(tests, estimates[0], is_asked_for, total, target)
    if as_json:
        rows = [asdict(estimate) | {"interval": estimate.interval()} for estimate in estimates]
        print_json(rows if len(rows) > 1 else rows[0])
    else:
        _print_estimates(estimates)


def _setting(text: str) -> tuple[str, object]:
    import tomllib

    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: expected KEY=VALUE")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value


def _write_qvalues(
    tests: Any, estimate: "Pi0Estimate", is_asked_for: bool, total: int | None, target: Path
) -> None:
    from mcflow.procedures.qvalues import procedure_for
    from mcflow.writers import write_table

    procedure, how = procedure_for(estimate, is_asked_for)
    q, shown = adjusted(tests, procedure, total)
    write_table(with_columns(tests, {"q": shown}), target, as_typed=True)
    log.info("%s: q-values with %s; %d are at most 0.05", target, how, (q <= 0.05).sum())


def _print_estimates(estimates: "list[Pi0Estimate]") -> None:
    import pandas as pd

    def row(estimate: "Pi0Estimate") -> tuple[str, ...]:
        low, high = estimate.interval()
        error = ("-", "-") if estimate.note else (f"{estimate.se:.4f}", f"{low:.4f} to {high:.4f}")
        return estimate.estimator, f"{estimate.value:.4f}", *error

    columns = ["estimator", "pi0", "se", "95% interval"]
    print_table(pd.DataFrame(map(row, estimates), columns=columns))
    for estimate in estimates:
        if estimate.note:
            log.info("%s has no standard error: %s", estimate.estimator, estimate.note)
