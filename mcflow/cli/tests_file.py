"""What `adjust` and `pi0` share: how to read a file of tests, and how to hand it back."""

import functools
import logging
import tomllib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from mcflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mcflow.readers.p_values import Tests

log = logging.getLogger(__name__)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command `read`, which returns the tests in its FILE."""

    @click.option("--column", help="The column of p-values: its name, or else its number.")
    @click.option("--log10", is_flag=True, help="The column holds -log10 p.")
    @click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Keep these rows only.")
    @click.option("--encoding", metavar="NAME", help="Of the text.  [default: utf-8]")
    @click.option("--total", type=int, metavar="M", help="The tests, if the file has the smallest.")
    @functools.wraps(command)
    def with_options(file: str, column: str | None, **rest: Any) -> None:
        from mcflow.readers.p_values import read_tests

        options = {key: rest.pop(key) for key in ("log10", "where", "encoding")}
        command(file=file, read=lambda: read_tests(file, column, **options), **rest)

    return with_options


def as_entry(text: str) -> Any:
    """A name, or a table as a spec writes it: {name="holm", weights=[2, 1]}."""
    try:
        return tomllib.loads(f"entry = {text}")["entry"] if text.startswith("{") else text
    except tomllib.TOMLDecodeError:
        raise InputError(f'{text}: write a table as {{name="storey", lambda=0.8}}') from None


def adjusted(tests: "Tests", procedure: Any, total: int | None = None) -> tuple[Any, Any]:
    """As floats, and for writing: with text for those that a float cannot hold."""
    from mcflow import adjust
    from mcflow.kernels import only_once
    from mcflow.procedures.tiny import adjusted_logs

    with warnings.catch_warnings(record=True) as doubts, only_once(total or tests.p.size):
        warnings.simplefilter("always")
        values = adjust(tests.p, procedure, total=total)
        logs = adjusted_logs(lambda p: adjust(p, procedure, total=total), tests.p, *tests.tiny)
    for doubt in dict.fromkeys(str(doubt.message) for doubt in doubts):
        log.warning("warning: %s", doubt)
    return values, written(values, tests.tiny[0], logs)


def written(values: Any, places: Any, logs: Any) -> Any:
    from mcflow.procedures.tiny import as_text

    if len(places):
        values = values.astype(object)
        values[places] = list(map(as_text, logs))
    return values


def with_columns(tests: "Tests", added: Mapping[str, Any]) -> Iterator["pd.DataFrame"]:
    """The user's rows. A column of theirs that has one of the new names becomes `input_NAME`."""
    done = 0
    for rows in tests.rows():
        rows = rows.rename(columns={name: f"input_{name}" for name in added})
        cut = slice(done, done := done + len(rows))
        yield rows.assign(**{name: values[cut] for name, values in added.items()})
