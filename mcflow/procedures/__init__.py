"""Multiple testing procedures, by name. To add one, write it as a user would and list it here."""

from mcflow.contracts import Procedure
from mcflow.plugins.catalogue import Catalogue
from mcflow.procedures.adapters import as_procedure

_HOMES = {
    "stepwise": "uncorrected bonferroni sidak holm holm_sidak hochberg bh by",
    "hommel": "hommel",
    "adaptive": "storey bky adaptive_bh bh_2000",
    "resampling": "maxt maxt_stepdown maxt_oracle maxt_oracle_stepdown"
    " romano_wolf romano_wolf_stepdown westfall_young westfall_young_stepdown",
    "cai_liu": "lct lct_bootstrap bh_bootstrap",
}
PROCEDURES = Catalogue(
    "procedure",
    {name: f"{__name__}.{home}:{name}" for home, names in _HOMES.items() for name in names.split()},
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


def build(entry: object) -> Procedure:
    """The procedure that a spec's entry stands for."""
    if isinstance(entry, Procedure):
        return entry
    thing, options = PROCEDURES.build(entry)
    return as_procedure(thing, options, PROCEDURES.name(entry))
