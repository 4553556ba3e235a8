"""How near the FDR of two-sided BH comes to Reiner's and Cohen's bounds."""

from pathlib import Path

import mcflow
from mcflow.conjecture import bounds

HERE, RESULTS = Path(__file__).parent, Path("results/conjecture")
RESULTS.mkdir(parents=True, exist_ok=True)

tables = {}
for study in ("figure_4_1", "reiner_equicorrelated", "cohen_sharpness"):
    tables[study] = mcflow.exact_table(HERE / f"{study}.toml", bounds=True)
    tables[study].to_csv(RESULTS / f"{study}.csv", index=False)

cube = mcflow.run(HERE / "reiner_decay.toml", RESULTS / "reiner_decay.zarr", workers=1)
decay = cube[["fdr", "fdr_se"]].to_dataframe().reset_index()
decay["m0"] = (decay["pi0"] * decay["m"]).round()
decay["reiner"] = bounds.reiner(decay["alpha"], decay["m"], decay["m0"])

for study, table in (*tables.items(), ("reiner_decay", decay)):
    mixed = table[table["m0"] < table["m"]]
    worst = mixed.loc[(mixed["fdr"] / mixed["reiner"]).idxmax()]
    where = worst.filter(["m", "m0", "alpha", "rho", "effect", "fdr", "fdr_se"]).to_dict()
    print(f"{study}, {len(mixed)} cells: FDR / Reiner <= {worst.fdr / worst.reiner:.5f} at {where}")

sharp = tables["cohen_sharpness"]
print((1 - sharp["fdr"] / sharp["cohen"]).groupby(sharp["alpha"]).max().rename("1 - FDR / Cohen"))
