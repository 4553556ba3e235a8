"""A procedure's decisions on a user's own statistics."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS, Procedure
from mcflow.covariance import FAMILIES, build_family, keys_of, member_root
from mcflow.covariance.dense import check_dense_size, dense_root
from mcflow.covariance.joint import JointNull
from mcflow.covariance.roots import BlockRoot, Root
from mcflow.errors import InputError, explained, unknown
from mcflow.evidence import Evidence, NegatedP, NullLaw, null_law
from mcflow.inputs import defaults
from mcflow.inputs.containers import as_floats, checked_p_values, like
from mcflow.inputs.record import Integer, Level, Record
from mcflow.inputs.types import ProcedureLike
from mcflow.procedures import PROCEDURES, build_for_data
from mcflow.procedures.adjust import adjusted_p
from mcflow.procedures.stepwise import Stepwise
from mcflow.randomness import stream

_FEW = 16
_LARGEST = 1e100
"""It stands for an infinite statistic."""


class _Settings(Record):
    alpha: Level
    df: Annotated[float, Field(ge=1)] | None
    sided: Literal["one", "two"]
    seed: Integer
    given: Literal["statistics", "p", "e"]

    @property
    def law(self) -> NullLaw:
        return null_law(self.df, self.sided) if self.given == "statistics" else NegatedP()


def reject(
    statistics: ArrayLike,
    procedure: ProcedureLike = defaults.PROCEDURE,
    *,
    alpha: float = defaults.ALPHA,
    sigma: ArrayLike | Mapping[str, Any] | None = None,
    df: float | None = None,
    sided: Literal["one", "two"] = "two",
    seed: int = defaults.SEED,
    given: Literal["statistics", "p", "e"] | None = None,
) -> Any:
    """Which hypotheses a procedure rejects: booleans, in the shape and container of the input.

    Args:
        statistics: z statistics, or t if `df` is given. Each row of a table is one family, unless
            the table is a single column. NaN is left out of its family.
        procedure: A name, a table of a `name` and its options, or your own.
        alpha: The level.
        sigma: The statistics' correlation matrix, or a family as a spec writes it:
            `{"covariance": "ar1", "rho": 0.8}`. A DataFrame is matched by its labels. Without it,
            Dunnett's procedures take the arms to be as large as the control.
        df: The degrees of freedom of the one estimate of the variance.
        sided: With "one", large statistics are significant.
        seed: For procedures that draw random numbers. Fix it before you see the data.
        given: "p" or "e" if the values are p-values or e-values. The default is "e" for `e_bh`.

    Example:
        >>> mcflow.reject([3.6, 2.9, 0.4], "dbh", sigma={"covariance": "ar1", "rho": 0.8})
        [True, True, False]
    """
    built = build_for_data(procedure)
    is_of_e = built.name == "e_bh" and not PROCEDURES.split(procedure)[1]
    given = given or ("e" if is_of_e else "statistics")
    settings = _Settings(alpha=alpha, df=df, sided=sided, seed=seed, given=given)
    if built.name == "e_bh" and given == "e":
        built = build_for_data("bh")
    if built.needs & NULL_DRAWS:
        raise InputError(f"'{built.name}' resamples observations; here there are only statistics")
    values = _values(statistics, given)
    if values.size == 0:
        return like(statistics, values > 0)
    is_column = values.ndim == 2 and values.shape[1] == 1
    rows = values.reshape(1, -1) if is_column else np.atleast_1d(values)
    rows = rows.reshape(-1, rows.shape[-1])
    root = _root(_in_order(sigma, statistics, is_column), rows.shape[1], built)
    if not (is_missing := np.isnan(rows)).any():
        return like(statistics, _decide(built, rows, root, settings).reshape(values.shape))
    found, alike = np.zeros(rows.shape, bool), defaultdict(list)
    for place, gaps in enumerate(is_missing):
        alike[gaps.tobytes()].append(place)
    for places in alike.values():
        if (is_present := ~is_missing[places[0]]).any():
            cells = np.ix_(places, is_present)
            found[cells] = _decide(built, rows[cells], _among(root, is_present), settings)
    return like(statistics, found.reshape(values.shape))


def _values(given: Any, kind: str) -> Floats:
    """On the scale of `Evidence.statistics`."""
    if kind == "p":
        return -checked_p_values(given)
    values = as_floats(given, "statistics" if kind == "statistics" else "e-values")
    if kind == "statistics":
        return values.clip(-_LARGEST, _LARGEST)
    if (values < 0).any():
        raise InputError("an e-value is negative; for z or t, pass given='statistics'")
    return -1 / np.maximum(values, 1)


def _in_order(sigma: Any, statistics: Any, is_column: bool) -> Any:
    """A labelled matrix in the order of labelled statistics."""
    axes, names = getattr(statistics, "axes", None), getattr(sigma, "columns", None)
    if names is None:
        return sigma
    if set(sigma.index) == set(names) and names.is_unique:
        sigma = sigma.loc[names]
    labels = axes[0 if is_column else -1] if axes else None
    if labels is None:
        return sigma
    if "integer" in (labels.inferred_type, names.inferred_type) and set(labels) != set(names):
        return sigma  # one side is only numbered
    if not names.is_unique or not labels.is_unique:
        raise InputError("a name is repeated, so sigma cannot be matched with the statistics")
    for label in labels.difference(names, sort=False)[:1]:
        raise InputError(f"sigma has no row for '{label}'")
    order = names.get_indexer(labels)
    return sigma.iloc[order, order]


def _root(sigma: Any, m: int, procedure: Procedure) -> Root | None:
    if sigma is None and procedure.name in ("dunnett", "dunnett_stepdown"):
        return BlockRoot(m, m, 0.5)
    if sigma is None:
        if procedure.needs & {"joint", "sigma"}:
            raise InputError(f"'{procedure.name}' needs sigma, the correlations of the statistics")
        return None
    if not isinstance(sigma, str | Mapping):
        check_dense_size(m)
        return dense_root(as_floats(sigma, "sigma"), m)
    keys = {"covariance": sigma} if isinstance(sigma, str) else dict(sigma)
    name = FAMILIES.canonical(str(keys.pop("covariance", "")))
    for key in keys.keys() - keys_of(name):
        raise unknown(f"key of {name}", key, keys_of(name))
    if (family := build_family(name, keys)).is_random:
        raise InputError(f"sigma: '{name}' is a random family, and no one matrix")
    try:
        family.check(m)
    except ValueError as error:
        raise InputError(f"sigma: {error}") from None
    return member_root(family, m, 0, 0)


def _among(root: Root | None, is_present: Bools) -> Root | None:
    if root is None or is_present.all():
        return root
    if type(root) is Root or (isinstance(root, BlockRoot) and root.size >= root.m):
        return replace(root, m=int(is_present.sum()))
    check_dense_size(root.m)
    return dense_root(root.matrix()[np.ix_(is_present, is_present)], int(is_present.sum()))


def _decide(procedure: Procedure, rows: Floats, root: Root | None, settings: _Settings) -> Bools:
    evidence = Evidence(rows, law := settings.law, is_data=True)
    if len(rows) < _FEW and isinstance(getattr(procedure.adjusted, "__self__", None), Stepwise):
        # The same decisions, without a table of critical values that would hardly be used.
        return adjusted_p(procedure, evidence) <= settings.alpha
    evidence.stream = lambda purpose, run: stream(settings.seed, purpose, run)
    if root:
        joint = JointNull.of(root, law)
        evidence.find_sigma, evidence.find_joint = root.matrix, lambda: joint
    if procedure.check:
        procedure.check(evidence.m, law)
    try:
        return procedure.reject(evidence, settings.alpha)
    except Exception as error:
        raise explained(error) from None
