"""The exact error rates of stepwise procedures in block one-factor models."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mcflow import procedures
from mcflow.conjecture.exact.factor_integral import FactorIntegral
from mcflow.contracts import Procedure, Rule, Steps
from mcflow.covariance.joint import JointNull
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.inputs import defaults
from mcflow.inputs.record import Level, Record
from mcflow.models.base import Model
from mcflow.models.cohen import CohenWorstCase
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.groups import Groups
from mcflow.procedures.counted import cutoffs

MOST_TESTS = 10**6
MOST_GROUPS = 500
MOST_WORK = 2e12
"""Multiplications: a few minutes."""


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
    model: Any,
    alpha: float = defaults.ALPHA,
    *,
    procedure: object = defaults.PROCEDURE,
    sided: Literal["two", "one"] | None = None,
    tolerance: float = defaults.TOLERANCE,
) -> ExactRates:
    """The FDR, with the FWER and the power, of a stepwise procedure.

    `model` is a list of blocks (size, mean, loading), two-sided unless `sided` says otherwise, or
    a model of a sweep that is made of such blocks. `tolerance` is relative to alpha m0 / m for BH.
    """
    settings = Settings(alpha=alpha, tolerance=tolerance)
    rule = Rule(procedures.build(procedure), settings.alpha)
    return evaluate(planned(one_factor_groups(model, rule.alpha, sided), rule, settings.tolerance))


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
        f"'{procedure.name}' is not a stepwise procedure with fixed critical values in this model;"
        " simulate it with `mcflow run`"
    )


def step_up_rule(entry: object, alpha: float) -> Rule:
    procedure = procedures.build(entry)
    if procedure.steps is None or procedure.steps.direction != "up":
        raise InputError(
            f"'{procedure.name}' is not a step-up procedure with fixed critical values;"
            " simulate it with `mcflow run`"
        )
    return Rule(procedure, alpha)


def one_factor_groups(model: Any, alpha: float, sided: str | None = None) -> Groups:
    if isinstance(model, CohenWorstCase):
        model = model.groups_against(alpha)
    elif not isinstance(model, Model | Groups):
        model = FactorBlocks(blocks=model, sided=sided or "two")
    groups = model if isinstance(model, Groups) else getattr(model, "groups", None)
    if groups is None or groups.factors > 1:
        raise InputError(
            "exact values need blocks on one factor: `factor_blocks`, or a `gaussian` model that is"
            " independent or equicorrelated with rho >= 0; simulate others with `mcflow run`"
        )
    if sided is not None and groups.law.two_sided != (sided == "two"):
        raise InputError(f"sided = '{sided}' contradicts the model")
    return groups.merged()


def integral_for(groups: Groups, rule: Rule, tolerance: float) -> FactorIntegral:
    steps = steps_of(rule.procedure, groups, rule.alpha)
    levels = steps.critical_values(groups.m, rule.alpha)
    m0, m1 = max(groups.m0, 1), max(groups.m - groups.m0, 1)
    independent_fdr = (levels / np.arange(1, groups.m + 1)).max() * m0
    scales = np.array([min(independent_fdr, 1), min(levels[-1] * m0, 1), m1])
    table = cutoffs(steps, rule.alpha, groups.m, groups.law)[1:]
    order = 6 if tolerance < 1e-6 else 3
    return FactorIntegral(
        groups, table, np.maximum(tolerance * scales, 1e-250), order, steps.direction == "down"
    )


def planned(groups: Groups, rule: Rule, tolerance: float) -> FactorIntegral:
    """The integral, unless it is too large to compute."""
    if groups.m <= MOST_TESTS and len(groups.sizes) <= MOST_GROUPS:
        integral = integral_for(groups, rule, tolerance)
        if integral.work() <= MOST_WORK:
            return integral
    raise _too_large(groups)


def evaluate(integral: FactorIntegral) -> ExactRates:
    try:
        values, errors = integral.rates()
    except MemoryError:
        raise _too_large(integral.groups) from None
    per_test = np.array([1, 1, integral.groups.m - integral.groups.m0 or math.nan])
    return ExactRates(*np.column_stack([values / per_test, errors / per_test]).ravel().tolist())


def _too_large(groups: Groups) -> InputError:
    return InputError(
        f"m = {groups.m:,} in {len(groups.sizes)} blocks is too large for the exact engine;"
        ' simulate it with `mcflow run` and sampler = "leave_one_out"'
    )
