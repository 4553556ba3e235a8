"""The exact error rates of stepwise procedures in block one-factor models."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mcflow import procedures
from mcflow.conjecture.exact import two_stage
from mcflow.conjecture.exact.factor_integral import FactorIntegral
from mcflow.conjecture.exact.student import StudentIntegral
from mcflow.contracts import Law, Procedure, Rule, Steps
from mcflow.covariance.joint import JointNull
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Student
from mcflow.inputs import defaults
from mcflow.inputs.record import Level, Record
from mcflow.inputs.types import Blocks, ProcedureLike
from mcflow.kernels import kinds
from mcflow.models.base import Model
from mcflow.models.cohen import CohenWorstCase
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.procedures.counted import cutoffs

MOST_TESTS = 10**6
MOST_GROUPS = 500
MOST_WORK = 2e12
"""Multiplications: a few minutes."""
Integral = FactorIntegral | StudentIntegral


@dataclass(frozen=True)
class ExactRates:
    """Each error bounds what truncation lost, and adds an estimate of the quadrature's error."""

    value: float
    """The FDR."""
    error: float
    fwer: float
    fwer_error: float
    power: float
    """The mean share of the non-nulls that is rejected; NaN if there is none."""
    power_error: float


class Settings(Record):
    alpha: Annotated[Level, Field(ge=1e-200)]
    tolerance: Annotated[float, Field(ge=1e-12, le=1e-2)] = defaults.TOLERANCE


def exact_fdr(
    model: Blocks | Law | Groups,
    alpha: float = defaults.ALPHA,
    *,
    procedure: ProcedureLike = defaults.PROCEDURE,
    sided: Literal["two", "one"] | None = None,
    df: float | None = None,
    tolerance: float = defaults.TOLERANCE,
) -> ExactRates:
    """The FDR, FWER and power of a procedure in a one-factor model, computed and not simulated.

    Args:
        model: A list of blocks (size, mean, loading), or a sweep's model that is made of such.
        alpha: The level.
        procedure: A stepwise one, yours too, or `bky`, `tsbh` or `storey`.
        sided: Of the tests on a list of blocks. The default is "two".
        df: Makes them t tests that share one estimate of the variance.
        tolerance: The error allowed, relative to alpha m0 / m.

    Example:
        >>> rates = mcflow.exact_fdr([(8, 0, 0), (2, 3, 0)], alpha=0.05)  # independent tests
        >>> round(rates.value, 8)
        0.04
    """
    settings = Settings(alpha=alpha, tolerance=tolerance)
    rule = Rule(procedures.build(procedure), settings.alpha)
    groups = one_factor_groups(model, rule.alpha, sided, df)
    return evaluate(planned(groups, rule, settings.tolerance))


def steps_of(procedure: Procedure, groups: Groups, alpha: float) -> Steps:
    """Its critical values in this model, if they do not depend on the data."""
    if procedure.check:
        procedure.check(groups.m, groups.law)
    evidence = Evidence(np.zeros((0, groups.m)), groups.law, m0=groups.m0)
    evidence.find_joint = lambda: JointNull.of(groups.root(), groups.law)
    evidence.find_sigma = lambda: groups.root().matrix()
    if steps := procedure.steps_in(evidence, alpha):
        return steps
    raise InputError(
        f"'{procedure.name}' is not stepwise or two-stage with fixed critical values in this model;"
        " simulate it with `mcflow run`"
    )


def one_factor_groups(
    model: Any, alpha: float, sided: str | None = None, df: float | None = None
) -> Groups:
    if isinstance(model, CohenWorstCase):
        model = model.groups_against(alpha)
    elif not isinstance(model, Model | Groups):
        model = FactorBlocks(blocks=model, sided=sided or "two", df=df)
    groups = model if isinstance(model, Groups) else getattr(model, "groups", None)
    if groups is None or groups.factors > 1:
        raise InputError(
            "exact values need blocks on one factor: `factor_blocks`, or a `gaussian` model that is"
            " independent or equicorrelated with rho >= 0; simulate others with `mcflow run`"
        )
    if sided is not None and groups.law.two_sided != (sided == "two"):
        raise InputError(f"sided = '{sided}' contradicts the model")
    if df is not None and groups.law.df != df:
        raise InputError(f"df = {df} contradicts the model")
    return groups.merged()


def integral_for(groups: Groups, rule: Rule, tolerance: float) -> Integral:
    way, m, law = rule.procedure.adaptive, groups.m, groups.law
    m0, m1, order = max(groups.m0, 1), max(m - groups.m0, 1), 6 if tolerance < 1e-6 else 3
    integral: FactorIntegral
    if way and way.kind in (kinds.TWO_STAGE, kinds.STOREY):
        if m > two_stage.MOST_TESTS:
            raise _too_large(groups)
        table = law.score(two_stage.ladders(way, m, rule.alpha)).clip(-1e100).ravel()
        tolerances = tolerance * np.array([rule.alpha, rule.alpha, m1])
        integral = two_stage.TwoStageIntegral(groups, table, tolerances, order)
    else:
        steps = steps_of(rule.procedure, groups, rule.alpha)
        levels = steps.critical_values(m, rule.alpha)
        independent_fdr = min((levels / np.arange(1, m + 1)).max() * m0, m0 * rule.alpha, 1)
        scales = np.array([independent_fdr, min(levels[-1] * m0, 1), m1])
        table, tolerances = (
            cutoffs(steps, rule.alpha, m, law)[1:].clip(-1e100),
            np.maximum(tolerance * scales, 1e-250),
        )
        integral = FactorIntegral(groups, table, tolerances, order, steps.direction == "down")
    return StudentIntegral(integral) if isinstance(law, Student) else integral


def planned(groups: Groups, rule: Rule, tolerance: float) -> Integral:
    """The integral, unless it is too large to compute."""
    if groups.m <= MOST_TESTS and len(groups.sizes) <= MOST_GROUPS:
        integral = integral_for(groups, rule, tolerance)
        if integral.work() <= MOST_WORK:
            return integral
    raise _too_large(groups)


def evaluate(integral: Integral) -> ExactRates:
    try:
        values, errors = integral.rates()
    except MemoryError:
        raise _too_large(integral.groups) from None
    per_test = np.array([1, 1, integral.groups.m - integral.groups.m0 or math.nan])
    return ExactRates(*np.column_stack([values / per_test, errors / per_test]).ravel().tolist())


def _too_large(groups: Groups) -> InputError:
    return InputError(
        f"m = {groups.m:,} in {len(groups.sizes)} blocks is too large for the exact engine;"
        ' simulate it with `mcflow run` and sampler = "leave_one_out" or "tilted"'
    )
