"""A cube as a paper shows it: in the order of its spec, and under the usual names."""

import json
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from mcflow.cube.opening import MERGED
from mcflow.errors import InputError
from mcflow.inputs.record import as_list
from mcflow.pi0.names import ESTIMATORS
from mcflow.procedures import PROCEDURES

_IN_ORDER = "mcflow_in_order"
_SYMBOLS = {"alpha": "α", "gamma": "γ", "lambda": "λ", "phi": "φ", "rho": "ρ", "theta": "θ"}
_SYMBOLS |= {"pi0": "π₀", "m0": "m₀"}
_USUAL = {
    "procedure": {
        "uncorrected": "Uncorrected",
        "bonferroni": "Bonferroni",
        "sidak": "Šidák",
        "holm": "Holm",
        "holm_sidak": "Holm-Šidák",
        "hochberg": "Hochberg",
        "hommel": "Hommel",
        "rom": "Rom",
        "bh": "BH",
        "by": "BY",
        "su": "Su",
        "e_bh": "e-BH",
        "gbs": "GBS",
        "benjamini_liu": "Benjamini-Liu",
        "blanchard_roquain": "Blanchard-Roquain",
        "lehmann_romano": "Lehmann-Romano",
        "romano_shaikh": "Romano-Shaikh",
        "closed_bh": "Closed BH",
        "closed_by": "Closed BY",
        "storey": "Storey",
        "bky": "BKY",
        "tsbh": "Two-stage BH",
        "adaptive_bh": "Adaptive BH",
        "bh_2000": "BH 2000",
        "bh_oracle": "Oracle BH",
        "dbh": "dBH",
        "dby": "dBY",
        "shifted_bh": "Shifted BH",
        "fixed_sequence": "Fixed sequence",
        "graphical": "Graphical",
        "dunnett": "Dunnett",
        "tukey": "Tukey",
        "maxt": "maxT",
        "maxt_oracle": "Oracle maxT",
        "romano_wolf": "Romano-Wolf",
        "westfall_young": "Westfall-Young",
        "lct": "LCT",
        "lct_bootstrap": "Bootstrap LCT",
        "bh_bootstrap": "Bootstrap BH",
    },
    "estimator": {
        **{name: name.replace("_", " ").capitalize() for name in ESTIMATORS.homes},
        "qvalue_bootstrap": "qvalue bootstrap",
        "celisse_robin": "Celisse-Robin",
        "one_step": "One-step",
    },
    "covariance": {"ar1": "AR(1)", "lkj": "LKJ", "toeplitz": "Toeplitz", "wishart": "Wishart"},
}
_USUAL["procedure"] |= {
    name: f"{_USUAL['procedure'][name.removesuffix('_stepdown')]} step-down"
    for name in PROCEDURES.homes
    if name.endswith("_stepdown")
}


def axis_name(axis: Hashable) -> str:
    return _SYMBOLS.get(str(axis), str(axis))


def usual_name(axis: Hashable, label: Any) -> str:
    """Such as "Storey (λ = 0.5)" for "storey(lambda=0.5)". Any other label is as it was given."""
    if isinstance(label, float):
        return f"{label:.10g}"
    name, *options = re.split(r"\((?=\w+=.*\)$)", str(label), maxsplit=1)
    if name not in _USUAL.get(str(axis), {}):
        return str(label)
    spelt = (re.sub(r"(\w+)=", lambda key: f"{axis_name(key[1])} = ", text) for text in options)
    return " (".join([_USUAL[str(axis)][name], *spelt])


def names_along(cube: xr.Dataset, axis: Hashable) -> list[str]:
    """A plug-in keeps its label, and so do all if two would look alike."""
    labels = np.ravel(cube[axis]).tolist()
    identities = about(cube).get("identities", {}).get(axis, {})
    names = [
        str(label) if _is_plugin(label, identities) else usual_name(axis, label) for label in labels
    ]
    return names if len(set(names)) == len(names) else list(map(str, labels))


def _is_plugin(label: Any, identities: Mapping[str, Any]) -> bool:
    return "(" not in str(label) and "code" in identities.get(label, {})


def about(cube: xr.Dataset) -> dict[str, Any]:
    """What the cube records of its making, as far as it still has it."""
    return json.loads(cube.attrs.get(MERGED) or cube.attrs.get("mcflow") or "{}")


def listed_order(recorded: Mapping[str, Any]) -> dict[str, list[str]]:
    """The labels of each axis of names, as the spec lists them."""
    if "spec" not in recorded:
        return recorded.get("order", {})
    spec = recorded["spec"]
    order: dict[str, list[Any]] = {}
    for key, values in spec.get("model", {}).items():
        names = [one.get("name") if isinstance(one, dict) else one for one in as_list(values)]
        if len(names) > 1 and all(isinstance(name, str) for name in names):
            order[key] = names
    for axis, catalogue in ("procedure", PROCEDURES), ("estimator", ESTIMATORS):
        for entry in as_list(spec.get(f"{axis}s", ())):
            named = _as_named(entry)
            with suppress(InputError):  # a function of the user's, which goes by its name alone
                named = catalogue.label(named)
            order.setdefault(axis, []).append(named if isinstance(named, str) else named["name"])
    return order


def _as_named(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return entry.get("$object") or {key: _as_named(value) for key, value in entry.items()}


def in_spec_order(cube: xr.Dataset) -> xr.Dataset:
    """A store sorts its labels. An axis that has been put in another order since stays so."""
    if cube.attrs.get(_IN_ORDER):
        return cube
    for axis, order in listed_order(about(cube)).items():
        if axis in cube.dims and (labels := cube[axis].values.tolist()) == sorted(labels):
            places = {name: place for place, name in reversed(list(enumerate(order)))}
            last = len(order)
            ranks = [places.get(x, places.get(str(x).partition("(")[0], last)) for x in labels]
            cube = cube.isel({axis: np.argsort(ranks, kind="stable")})
    return cube.assign_attrs({_IN_ORDER: 1})
