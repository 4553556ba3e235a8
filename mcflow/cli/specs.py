"""`init` and `keys`: help with writing a spec."""

from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import click

from mcflow.errors import InputError
from mcflow.inputs.paths import checked_path


@click.command()
@click.argument("file", default="sweep.toml")
def init(file: str) -> None:
    """Write a starter spec."""
    starter = files(__package__).joinpath("starter.toml").read_text("utf-8")
    if checked_path(file).exists():
        raise InputError(f"{file} exists already; name another file")
    Path(file).write_text(starter.replace("sweep.toml", file), "utf-8")
    click.echo(f"Wrote {file}. Next: mcflow run {file} -o {Path(file).stem}.zarr", err=True)


@click.command()
@click.argument("kind", default="gaussian")
def keys(kind: str) -> None:
    """List the keys of a kind of model, and the names that a spec may use."""
    from mcflow.models import MODELS
    from mcflow.pi0 import ESTIMATORS
    from mcflow.procedures import guarantees

    model, page = MODELS.find(kind), click.HelpFormatter()
    with page.section(f"Keys of [model] for kind = {MODELS.label(kind)}"):
        page.write_dl([(key, _help(field)) for key, field in model.model_fields.items()])
    for key, catalogue in model.catalogues.items():
        with page.section(f"Values of {key}, and their keys"):
            page.write_dl([(n, ", ".join(catalogue.find(n).model_fields)) for n in catalogue.homes])
    with page.section("Procedures, by the rate that they control and its conditions"):
        stated = [(f"{rate}: {under}", names) for rate, under, names in guarantees.rows()]
        page.write_dl([*stated, ("nothing", "uncorrected")])
    for catalogue in (MODELS, ESTIMATORS):
        with page.section(f"{catalogue.what.capitalize()}s"):
            page.write_text(", ".join(catalogue.homes))
    click.echo(page.getvalue(), nl=False)


def _help(field: Any) -> str:
    choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    has_default = not field.is_required() and field.default is not None
    return " ".join(
        [
            *[field.description] * bool(field.description),
            *[f"One of {', '.join(choices)}."] * bool(choices),
            *["[required]"] * field.is_required(),
            *[f"[default: {field.default}]"] * has_default,
        ]
    )
