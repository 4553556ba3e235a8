"""The worst two-sided FDR of each procedure at alpha = 0.05, into atlas.csv, and certificates for
the smallest violations. The searches are kept in results/, so more seconds extend them.

python workflows/conjecture/atlas.py [SECONDS]
"""

import json
import sys
from pathlib import Path

import pandas as pd

import mcflow
from mcflow.conjecture.certificates import MOST_ENUMERATED

HERE = Path(__file__).parent
UNPROVED = "bky tsbh storey closed_bh bh_oracle bh_2000 gbs benjamini_liu blanchard_roquain bh su"
PROVED = "by closed_by e_bh shifted_bh dby dbh"
"""These hold their level for every Sigma, so only their worst ratio is asked."""
QUESTIONS = {name: ({"procedure": name}, (2, 3, 4, 5, 20, 100)) for name in UNPROVED.split()}
QUESTIONS |= {
    "bh, t on 5 degrees": ({"df": 5}, (2, 3, 5, 20, 100)),
    "bh, balanced many-to-one": ({"within": "many_to_one"}, (2, 5, 20, 100)),
    "bh, all pairs": ({"within": "all_pairs"}, (3, 6, 21, 105)),
}
QUESTIONS |= {name: ({"procedure": name}, (5, 20, 100)) for name in PROVED.split()}


def is_proved(name, found):
    if found.m > MOST_ENUMERATED or found.groups.factors > 1 or name not in UNPROVED.split():
        return False
    try:
        entry = {"name": name, "m0": found.groups.m0} if name == "bh_oracle" else name
        certificate = mcflow.certify(found.blocks, procedure=entry).certificate
    except mcflow.InputError:
        return False
    if certificate:
        text = json.dumps(certificate, indent=2) + "\n"
        (HERE / "certificates" / f"{name}_m_{found.m}.json").write_text(text)
    return bool(certificate)


if __name__ == "__main__":
    seconds = float(sys.argv[1]) if sys.argv[1:] else 60
    (journals := Path("results/conjecture/atlas")).mkdir(parents=True, exist_ok=True)
    rows = []
    for place, (name, (keys, sizes)) in enumerate(QUESTIONS.items()):
        has_failed = False
        for m in (m for m in sizes if m > 4 or not has_failed):
            where = {"journal": journals / f"{place}_{m}", "workers": 1, "progress": False}
            found = mcflow.search(m, seconds=seconds, **keys, **where)
            kind = "computed" if found.exact else "estimated"
            kind = "proved" if found.violates and is_proved(name, found) else kind
            has_failed |= found.violates
            blocks = json.dumps([list(block.values()) for block in found.blocks])
            shown = blocks if len(found.blocks) <= 6 else ""
            rows.append((name, m, found.ratio, found.error, kind, found.violates, shown))
            print(*rows[-1][:-1], flush=True)
    columns = ["procedure", "m", "ratio", "error", "kind", "violates", "blocks"]
    pd.DataFrame(rows, columns=columns).to_csv(HERE / "atlas.csv", index=False, float_format="%.8g")
