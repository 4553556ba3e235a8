"""Multiple testing procedures, by name. To add one, write it as a user would and list it here."""

from functools import cache

from mcflow.contracts import Procedure
from mcflow.errors import InputError
from mcflow.plugins.catalogue import Catalogue
from mcflow.plugins.plugin import is_plugin_name
from mcflow.procedures.adapters import as_procedure
from mcflow.procedures.weighted import WEIGHTED

_HOMES = {
    "stepwise": "uncorrected bonferroni sidak holm holm_sidak hochberg bh by",
    "listed": "su e_bh gbs benjamini_liu blanchard_roquain rom",
    "generalised": "lehmann_romano romano_shaikh",
    "hommel": "hommel",
    "closed": "closed_bh closed_by",
    "adaptive": "storey bky tsbh adaptive_bh bh_2000 bh_oracle",
    "dbh": "dbh dby",
    "shifted": "shifted_bh",
    "graphical": "fixed_sequence graphical",
    "maximum": "dunnett dunnett_stepdown tukey maxt_oracle maxt_oracle_stepdown",
    "resampling": "maxt maxt_stepdown romano_wolf romano_wolf_stepdown"
    " westfall_young westfall_young_stepdown",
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
        "fdr_tsbh": "tsbh",
        "fdr_gbs": "gbs",
    },
)


def build(entry: object) -> Procedure:
    """The procedure that an `entry` of a spec stands for, with `reject` and perhaps `adjusted`.

    Example:
        >>> from mcflow.procedures import build
        >>> build("holm").guarantee.rate
        'fwer'
    """
    if isinstance(entry, Procedure):
        return entry
    name, (named, given) = PROCEDURES.name(entry), PROCEDURES.split(entry)
    if isinstance(named, str) and name in WEIGHTED and given:
        for key in given.keys() - {"weights"}:
            raise InputError(f"the procedure '{name}' has no option '{key}', only 'weights'")
        entry = {"name": WEIGHTED[name], **given}
    thing, options = PROCEDURES.build(entry)
    return as_procedure(thing, options, name)


def build_for_data(entry: object) -> Procedure:
    """Building costs as much as a short list's work. A plug-in may be edited, though."""
    return (
        _built_in(entry) if isinstance(entry, str) and not is_plugin_name(entry) else build(entry)
    )


_built_in = cache(build)
