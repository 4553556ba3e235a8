"""Certificates that a two-sided FDR exceeds alpha: making them, and proving them again.

Every number of a certificate is read as the exact fraction that its decimals spell.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from flint import arb, fmpq
from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from mcflow import procedures
from mcflow.conjecture.certificates import checker, rules
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal
from mcflow.inputs.record import Record
from mcflow.inputs.toml import check_plain
from mcflow.inputs.types import Blocks, ProcedureLike

MOST_TESTS = 2000
MOST_STATES = 2000
MOST_ENUMERATED = 4
"""Tests, for a procedure other than BH."""
MOST_PRECISION = 10**7
SOFTENED = (0.9999, 0.99999)
"""Tried in turn for a loading of 1, to make Sigma positive definite. The first is quicker."""

Verdict = Literal["proved", "refuted", "undecided"]


def _exact(value: Any) -> Fraction:
    """A float stands for its shortest decimal, which is what was typed."""
    if len(str(value)) > 400 or not re.fullmatch(
        r"[-+]?[\d.]+([eE][-+]?\d{1,3}|/\d+)?", str(value)
    ):
        raise ValueError(f"{value!r:.40} is not a decimal or a fraction")
    try:
        return Fraction(str(value))
    except ZeroDivisionError:
        raise ValueError(f"{value} divides by 0") from None


Exact = Annotated[Fraction, BeforeValidator(_exact)]


class _Block(Record):
    model_config = ConfigDict(defer_build=False)

    size: Annotated[StrictInt, Field(ge=1)]
    mean: Annotated[Exact, Field(ge=-1000, le=1000)]
    loading: Annotated[Exact, Field(ge=-1, le=1)]


class _Model(Record):
    model_config = ConfigDict(defer_build=False)

    kind: Literal["factor_blocks"]
    sided: Literal["two"]
    blocks: Annotated[list[_Block], Field(min_length=1, max_length=30)]

    @property
    def m(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def is_definite(self) -> bool:
        """Sigma is singular exactly when two statistics have no noise of their own."""
        return sum(block.size for block in self.blocks if abs(block.loading) == 1) < 2


class _Listed(Record):
    model_config = ConfigDict(defer_build=False)
    direction: Literal["up", "down"]
    critical_values: list[Annotated[Exact, Field(ge=0, le=1)]]


def _procedure(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _Listed(**value)
    if not isinstance(value, str) or value not in ("bh", *rules.RULES):
        raise ValueError(
            f"should be one of bh, {', '.join(rules.RULES)}, or a table of critical values"
        )
    return value


class _Statement(Record):
    procedure: Annotated[Any, BeforeValidator(_procedure)]
    alpha: Annotated[Exact, Field(ge=Fraction(1, 10**200), lt=1)]
    model: _Model


class _Certificate(_Statement):
    m: StrictInt
    positive_definite: StrictBool
    fdr_lower: Exact


@dataclass(frozen=True)
class Proof:
    """What `certify` and `verify` return."""

    verdict: Verdict
    """Of FDR > alpha, and when verifying, of all that the certificate states."""
    reason: str
    fdr_lower: str
    fdr_upper: str
    certificate: dict[str, Any] | None
    """Ready for `json.dump`, if the verdict is "proved"."""


def certify(
    blocks: Blocks,
    alpha: float | str = 0.05,
    *,
    procedure: ProcedureLike = "bh",
    positive_definite: bool = False,
) -> Proof:
    """Prove or refute, in interval arithmetic, that a two-sided FDR exceeds alpha in one model.

    Args:
        blocks: Each as (size, mean, loading). A number may be text, such as "37/20".
        alpha: The level.
        procedure: `bh`, `bky`, `tsbh`, `storey` or `closed_bh`; or any stepwise procedure, yours
            too, whose critical values the certificate then lists.
        positive_definite: Lower loadings of 1 a little, if Sigma would otherwise be singular.

    Example:
        >>> mcflow.certify([(59, 0, "7/10"), (1, 10.75, -1)], alpha=1e-8).verdict
        'proved'
    """
    tables = [_table(block) for block in blocks]
    first = _Statement(**_stated(tables, alpha, "bh"))
    model, named = first.model, _as_stated(procedure, first.model.m, float(first.alpha))
    if model.is_definite or not positive_definite:
        return _decide(tables, alpha, named)
    for length in SOFTENED:
        softened = [
            table | {"loading": int(block.loading) * length} if abs(block.loading) == 1 else table
            for table, block in zip(tables, model.blocks, strict=True)
        ]
        if (proof := _decide(softened, alpha, named)).certificate:
            break
    return proof


def _as_stated(entry: object, m: int, alpha: float) -> Any:
    built, label = procedures.build(entry), procedures.PROCEDURES.label(entry)
    named, options = procedures.PROCEDURES.split(entry)
    if isinstance(named, str) and not options and built.name in ("bh", *rules.RULES):
        return built.name
    is_told = built.steps_for and not built.needs  # as `bh_oracle` is, given its m0
    steps = built.steps_in(Evidence(np.zeros((0, m)), Normal()), alpha) if is_told else built.steps
    if not steps:
        raise InputError(
            f"'{label}' has no certificate: that needs fixed critical values, or one of"
            f" {', '.join(rules.RULES)}"
        )
    _check_enumerable(m)
    levels = [f"{level:.15g}" for level in steps.critical_values(m, alpha)]
    return {"direction": steps.direction, "critical_values": levels}


def _check_enumerable(m: int) -> None:
    if m > MOST_ENUMERATED:
        raise InputError(f"m = {m:,}: other procedures than BH are proved up to {MOST_ENUMERATED}")


def _stated(tables: list[dict[str, Any]], alpha: Any, procedure: Any) -> dict[str, Any]:
    model = {"kind": "factor_blocks", "sided": "two", "blocks": tables}
    return {"procedure": procedure, "alpha": alpha, "model": model}


def _decide(tables: list[dict[str, Any]], alpha: Any, procedure: Any) -> Proof:
    stated = _stated(tables, alpha, procedure)
    statement = _Statement(**stated)
    low, high = _enclose(statement)
    lower, upper = _decimal(low, ROUND_FLOOR), _decimal(high, ROUND_CEILING)
    if Fraction(lower) > statement.alpha:
        facts = {"m": statement.model.m, "positive_definite": statement.model.is_definite}
        certificate = json.loads(json.dumps(stated | facts | {"fdr_lower": lower}, default=str))
        return Proof("proved", f"FDR >= {lower} > alpha = {alpha}", lower, upper, certificate)
    if high <= statement.alpha:
        return Proof("refuted", f"FDR <= {upper}, and alpha = {alpha}", lower, upper, None)
    return Proof("undecided", f"the FDR is too near alpha = {alpha} to tell", lower, upper, None)


def verify(certificate: Mapping[str, Any] | str | Path) -> Proof:
    """Prove a certificate again from its model alone. Nothing that it states is taken on trust.

    Args:
        certificate: The path of its JSON file, or its contents.

    Example:
        >>> proof = mcflow.certify([(59, 0, "7/10"), (1, 10.75, -1)], alpha=1e-8)
        >>> mcflow.verify(proof.certificate).verdict
        'proved'
    """
    stated = dict(certificate) if isinstance(certificate, Mapping) else _read(Path(certificate))
    claim = _Certificate(**check_plain(stated))
    if (claim.m, claim.positive_definite) != (claim.model.m, claim.model.is_definite):
        facts = f"m = {claim.model.m} and positive_definite = {claim.model.is_definite}"
        return Proof("refuted", f"the model has {facts}".lower(), "0", "1", None)
    if claim.fdr_lower <= claim.alpha:
        return Proof("refuted", "fdr_lower does not exceed alpha", "0", "1", None)
    low, high = _enclose(claim)
    ends = _decimal(low, ROUND_FLOOR), _decimal(high, ROUND_CEILING)
    claimed = f"FDR >= {stated['fdr_lower']}"
    if low >= claim.fdr_lower:
        reason = f"{claimed} > alpha = {stated['alpha']}, at m = {claim.m}"
        return Proof("proved", reason, *ends, stated)
    verdict: Verdict = "refuted" if high < claim.fdr_lower else "undecided"
    return Proof(verdict, f"{claimed} is claimed; it lies in [{ends[0]}, {ends[1]}]", *ends, None)


def _table(block: Any) -> dict[str, Any]:
    if isinstance(block, Mapping):
        return dict(block)
    if len(block) != 3:
        raise InputError(f"blocks: {block} is not (size, mean, loading)")
    return dict(zip(_Block.model_fields, block, strict=True))


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes(), parse_float=str, object_pairs_hook=_once))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a certificate in JSON: {error}") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader of the file might believe the first of two values, where JSON keeps the last."""
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key '{repeated[0]}' is given twice")
    return dict(pairs)


def _enclose(statement: _Statement) -> tuple[Fraction, Fraction]:
    _check_size(statement.model)
    blocks = [
        checker.Block(block.size, _rational(block.mean), _rational(block.loading))
        for block in statement.model.blocks
    ]
    ball = checker.enclose_fdr(blocks, _rational(statement.alpha), _rule(statement))
    middle, radius = _fraction(ball.mid()), _fraction(ball.rad())
    return max(middle - radius, Fraction(0)), middle + radius


def _rule(statement: _Statement) -> checker.Rule | None:
    if (procedure := statement.procedure) == "bh":
        return None
    _check_enumerable(statement.model.m)
    if isinstance(procedure, str):
        return rules.RULES[procedure]
    if len(levels := procedure.critical_values) != statement.model.m or levels != sorted(levels):
        raise InputError(f"critical_values: give {statement.model.m} that do not decrease")
    return rules.listed(procedure.direction, list(map(_rational, levels)))


def _check_size(model: _Model) -> None:
    noisy = sorted((b for b in model.blocks if abs(b.loading) < 1), key=lambda block: -block.size)
    if model.m > MOST_TESTS:
        raise InputError(f"m = {model.m:,} is past the checker's limit of {MOST_TESTS:,}")
    if math.prod(block.size + 1 for block in noisy[1:]) > MOST_STATES:
        raise InputError(
            f"beside the largest, the noisy blocks have over {MOST_STATES:,} joint counts,"
            " the checker's limit"
        )
    if sum(b.size * b.loading**2 / (1 - b.loading**2) for b in noisy) > MOST_PRECISION:
        raise InputError("a loading is too near 1 for the checker; make it 1, or move it away")


def _rational(value: Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def _fraction(exact: arb) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _decimal(value: Fraction, rounding: str) -> str:
    context = Context(prec=9, rounding=rounding)
    return f"{context.divide(Decimal(value.numerator), Decimal(value.denominator)):g}"
