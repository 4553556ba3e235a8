"""What each built-in procedure controls, and under which conditions."""

from typing import Any

from mcflow.contracts import Guarantee
from mcflow.errors import InputError

ANY = "any dependence"
INDEPENDENCE = "independence"
SIDAK = "independence, or any two-sided Gaussian tests"
SIMES = "Simes's inequality on the nulls"
PRDS = "independence or PRDS"
KNOWN_SIGMA = "z or t tests of known Sigma"
TWO_SIDED_Z = "two-sided z tests of known Sigma"
ALL_PAIRS = "all pairs of independent groups"
NEARLY = "independence, where it is proved at alpha / (1 - alpha)"
SIMULATED = "independence, by simulation only"
ESTIMATOR = "independence, proved only for a fixed tail"
LARGE_SAMPLES = "large samples"
PIVOTAL = "large samples, with subset pivotality"
SPARSE = "large samples, with many tests that are weakly dependent"

_STATED = {
    ("fwer", ANY): "bonferroni holm fixed_sequence graphical",
    ("fwer", SIDAK): "sidak holm_sidak",
    ("fwer", SIMES): "hochberg hommel",
    ("fwer", INDEPENDENCE): "rom",
    ("fwer", KNOWN_SIGMA): "dunnett dunnett_stepdown maxt_oracle maxt_oracle_stepdown",
    ("fwer", ALL_PAIRS): "tukey",
    ("fwer", LARGE_SAMPLES): "maxt maxt_stepdown romano_wolf romano_wolf_stepdown",
    ("fwer", PIVOTAL): "westfall_young westfall_young_stepdown",
    ("kfwer", ANY): "lehmann_romano romano_shaikh",
    ("fdr", ANY): "by closed_by e_bh",
    ("fdr", KNOWN_SIGMA): "dbh dby",
    ("fdr", TWO_SIDED_Z): "shifted_bh",
    ("fdr", SIMES): "su",
    ("fdr", PRDS): "bh closed_bh bh_oracle",
    ("fdr", INDEPENDENCE): "storey bky gbs benjamini_liu blanchard_roquain",
    ("fdr", NEARLY): "tsbh",
    ("fdr", SIMULATED): "bh_2000",
    ("fdr", ESTIMATOR): "adaptive_bh",
    ("fdr", SPARSE): "lct lct_bootstrap bh_bootstrap",
}
GUARANTEES = {name: Guarantee(*key) for key, names in _STATED.items() for name in names.split()}
"""With the default options. `uncorrected` has none."""
RATES = {"fwer": None, "kfwer": "k", "fdx": "gamma", "fdr": None, "mfdr": None}
"""Each with the attribute that says where it is taken."""


def guarantee_of(thing: Any, name: str) -> Guarantee | None:
    """From the attributes `controls` and `under` of a function or an object, if it has them."""
    stated = GUARANTEES.get(name) if type(thing).__module__.startswith(__package__) else None
    if not isinstance(rate := getattr(thing, "controls", None), str):
        return stated
    if (rate := rate.lower()) not in RATES:
        raise InputError(f"{name}.controls = {rate!r}: it must be one of {', '.join(RATES)}")
    if (key := RATES[rate]) and not isinstance(getattr(thing, key, None), int | float):
        raise InputError(f"'{name}' controls {rate}, so it needs a number as its attribute {key}")
    under = getattr(thing, "under", stated.under if stated else "conditions that it does not state")
    return Guarantee(rate, str(under), (key, getattr(thing, key)) if key else None)


def rows() -> list[tuple[str, str, str]]:
    """The rate, the conditions and the procedures, as `mcflow keys` and the manual list them."""
    return [(rate, under, ", ".join(names.split())) for (rate, under), names in _STATED.items()]
