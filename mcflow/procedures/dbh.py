"""Dependence-adjusted BH (Fithian and Lei, 2022): FDR <= alpha m0 / m for any known Sigma.

Each hypothesis that BH nearly rejects is kept if its own contribution to the FDR, given what is
independent of its statistic, would be at most alpha / m. `dbh_integral` computes that.
"""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mcflow.arrays import Bools, Floats, Ints
from mcflow.contracts import Steps
from mcflow.covariance.joint import joint_of
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal, NullLaw, Student
from mcflow.inputs.record import Real, Record
from mcflow.kernels import kernel
from mcflow.procedures.dbh_integral import Setting, columns_of, contributions, score_table
from mcflow.procedures.rejecting import rejected
from mcflow.procedures.stepwise import bh, harmonic

MOST_TESTS = 10**5
_BH = Steps("up", bh.critical_values)


class DependenceAdjusted(Record):
    needs: ClassVar[tuple[str, ...]] = "joint", "rng"

    def gamma_for(self, m: int) -> float:
        """The number of rejections is estimated by BH's at gamma alpha."""
        return 1 / harmonic(m)

    def check_setting(self, m: int, law: NullLaw) -> None:
        if not isinstance(law, Normal | Student):
            raise InputError("'dbh' and 'dby' need z or t statistics, not p-values alone")
        if m > MOST_TESTS:
            raise InputError(f"m = {m:,}: 'dbh' and 'dby' take up to {MOST_TESTS:,} tests")

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        rows, places, loads, estimates = self.calibrated(evidence, alpha, is_decision=True)
        assert evidence.stream
        keys = evidence.stream("pruning", 0).bit_generator.random_raw(evidence.shape[0])
        found, is_kept = np.zeros(evidence.shape, bool), loads <= alpha
        _prune(rows[is_kept], places[is_kept], estimates[is_kept], keys, found)
        return found

    def calibrated(
        self, evidence: Evidence, alpha: float, is_decision: bool = False
    ) -> tuple[Ints, Ints, Floats, Ints]:
        """The replicate and place of each hypothesis that BH rejects at 2 alpha, with its m g and
        its estimate of the rejections. For a decision, m g is only on the right side of alpha."""
        law, m = evidence.law, evidence.m
        assert isinstance(law, Normal | Student)
        flat = np.flatnonzero(rejected(_BH, evidence, min(2 * alpha, 0.999)))
        (rows, places), chosen = np.divmod(flat, m), evidence.statistics.reshape(-1)[flat]
        p, gamma = law.p_value(np.abs(chosen) if law.two_sided else chosen), self.gamma_for(m)
        sure = alpha * max(min(gamma, 1 / harmonic(m)), 1 / m) * is_decision
        limit = alpha if is_decision else np.nan
        setting = Setting(alpha, gamma, sure, limit, float(law.df), law.two_sided)
        table, columns = score_table(law, alpha / m), columns_of(joint_of(evidence).root)
        loads, sizes = contributions(evidence.statistics, rows, places, p, setting, table, columns)
        return rows, places, loads, sizes


class DependenceAdjustedBH(DependenceAdjusted):
    gamma: Annotated[Real, Field(gt=0, le=1)] = 0.9

    def gamma_for(self, m: int) -> float:
        return self.gamma


@kernel
def _uniform(key: np.uint64, place: int) -> float:
    """SplitMix64, so that a hypothesis has one draw whichever others need theirs."""
    x = key + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((x ^ (x >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _prune(rows: Ints, places: Ints, estimates: Ints, keys: Ints, found: Bools) -> None:
    """BH on u_i R_i, which keeps all of a set that is as large as each of its estimates."""
    marks, first = np.empty(len(rows)), 0
    while first < len(rows):
        row, last = rows[first], first
        while last < len(rows) and rows[last] == row:
            marks[last] = _uniform(keys[row], places[last]) * estimates[last]
            last += 1
        size, before = last - first, -1
        while size != before:
            before, size = size, 0
            for k in range(first, last):
                found[row, places[k]] = marks[k] <= before
                size += marks[k] <= before
        first = last


dbh, dby = DependenceAdjustedBH, DependenceAdjusted
