"""Multiple testing procedures, by name. `rules` states what a procedure is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.catalogue import Catalogue
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.procedures.rules import is_stepwise

_HOMES = {
    "stepwise": "uncorrected bonferroni sidak holm holm_sidak hochberg bh by",
    "hommel": "hommel",
    "adaptive": "bky",
    "resampling": "maxt maxt_stepdown maxt_oracle maxt_oracle_stepdown"
    " romano_wolf romano_wolf_stepdown",
    "cai_liu": "lct lct_bootstrap bh_bootstrap",
}
PROCEDURES = Catalogue(
    "procedure",
    {name: f"{__name__}.{home}:{name}" for home, names in _HOMES.items() for name in names.split()}
    | {"storey": f"{__name__}.adaptive:Storey", "adaptive_bh": f"{__name__}.plug_in_bh:AdaptiveBH"},
    aliases={  # as R's p.adjust and statsmodels spell them
        "none": "uncorrected",
        "bonf": "bonferroni",
        "simes_hochberg": "hochberg",
        "fdr": "bh",
        "fdr_bh": "bh",
        "benjamini_hochberg": "bh",
        "fdr_by": "by",
        "benjamini_yekutieli": "by",
        "fdr_tsbky": "bky",
    },
)


@dataclass(frozen=True)
class FunctionProcedure:
    """A user's `function(p, alpha)`: p-values of shape (replicates, m) to the rejected ones."""

    function: Callable[[Floats, float], Bools]

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        return np.asarray(self.function(evidence.p.copy(), alpha))  # it may sort in place


def build(entry: Any) -> Any:
    """The procedure that a spec's entry stands for."""
    procedure = PROCEDURES.build(entry)
    if is_stepwise(procedure) or hasattr(procedure, "reject"):
        return procedure
    if callable(procedure):
        return FunctionProcedure(procedure)
    raise InputError(
        f"{entry!r} is no procedure: give a name, a function of (p, alpha), or an object with"
        " reject(evidence, alpha) or critical_values(m, alpha)"
    )
