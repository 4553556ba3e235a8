"""A sweep's cells by the exact engine, in place of simulation."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mcflow.conjecture import exact
from mcflow.conjecture.bounds import BOUNDS
from mcflow.conjecture.limit import limit_fdr
from mcflow.errors import InputError
from mcflow.sweep import Sweep


def exact_table(
    spec: Any, *, tolerance: float = 1e-10, limit: bool = False, bounds: bool = False
) -> pd.DataFrame:
    """A row for each cell. `limit` adds the FDR for large m, and `bounds` every bound, for BH."""
    sweep = Sweep.load(spec)
    if not sweep.procedures:
        raise InputError("procedures: the exact engine needs one")
    named, dimensions = sweep.method_axes["procedure"], sweep.grid.dimensions
    plans = []  # all made first, so that a cell too large is refused before any work
    for point, labels in enumerate(product(*(axis.labels for axis in dimensions))):
        model = sweep.grid.model(point)
        coordinates = {axis.name: label for axis, label in zip(dimensions, labels, strict=True)}
        for (label, entry), alpha in product(
            zip(named.labels, named.values, strict=True), sweep.method_axes["alpha"].values
        ):
            exact.Settings(alpha=alpha, tolerance=tolerance)
            groups, rule = exact.one_factor_groups(model, alpha), exact.step_up_rule(entry, alpha)
            exact.planned(groups, rule, tolerance)
            cell = coordinates | {
                "m": groups.m,
                "m0": groups.m0,
                "procedure": label,
                "alpha": alpha,
            }
            plans.append((cell, groups, rule))
    rows = []
    for cell, groups, rule in plans:
        rates = exact.evaluate(exact.integral_for(groups, rule, tolerance))
        row = cell | {
            "fdr": rates.value,
            "fdr_error": rates.error,
            "ratio": rates.value / rule.alpha,
        }
        row |= {key: value for key, value in vars(rates).items() if key not in ("value", "error")}
        is_bh = cell["procedure"] == "bh"
        if limit:
            found = limit_fdr(groups, rule.alpha) if is_bh else (np.nan, np.nan)
            row["fdr_limit"], row["fdr_limit_error"] = found
        for name, bound in BOUNDS.items() if bounds else ():
            row[name] = bound.value(rule.alpha, groups.m, groups.m0) if is_bh else np.nan
        rows.append(row)
    return pd.DataFrame(rows)
