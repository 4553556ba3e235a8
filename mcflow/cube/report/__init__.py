"""One self-contained HTML page for a cube."""

import math
from importlib.resources import files
from typing import Any

import jinja2
import tomli_w
import xarray as xr

from mcflow.cube.opening import MERGED, is_graph, manifest_of, status_of
from mcflow.cube.queries import probes
from mcflow.cube.queries.exceeding import exceeding
from mcflow.cube.queries.tables import for_people, groups, tidy
from mcflow.cube.report.figures import figures, graph_figures, probe_figures
from mcflow.graphs.export import edge_table, overall, summary

MOST_ROWS = 500


def render(cube: xr.Dataset, title: str) -> str:
    """Everything that came from the user is escaped by the template."""
    cube, template = cube.compute(), files(__name__).joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined)
    if is_graph(cube):
        return page.render(title=title, **_of_graph(cube))
    if MERGED in cube.attrs:
        return page.render(title=title, status=None, spec="", versions=[], **_of_sweep(cube))
    manifest = manifest_of(cube)
    return page.render(
        title=title,
        status=status_of(cube),
        spec=tomli_w.dumps(_as_typed(manifest["spec"])),
        versions=manifest["versions"],
        **(_of_probe(cube) if probes.is_probe(cube) else _of_sweep(cube)),
    )


def _of_graph(graph: xr.Dataset) -> dict[str, Any]:
    edges = edge_table(graph).query("significant").sort_values("p")
    return {
        "status": None,
        "spec": tomli_w.dumps(graph.attrs),
        "versions": [],
        "verdict": None if "subject" in graph.dims else summary(graph),
        "figures": list(graph_figures(graph)),
        "excess": None,
        "tables": [_table(overall(graph), None), _table(edges.drop(columns="significant"), None)],
    }


def _of_sweep(cube: xr.Dataset) -> dict[str, Any]:
    return {
        "verdict": None,
        "figures": list(figures(cube)),
        "excess": _table(exceeding(cube), None) if "fdr" in cube else None,
        "tables": [
            _table(tidy(cube, names, MOST_ROWS), math.prod(cube[names[0]].shape))
            for names in groups(cube)
        ],
    }


def _of_probe(cube: xr.Dataset) -> dict[str, Any]:
    table = probes.candidates(cube).rename(columns={"se": "ratio_se"})
    return {
        "verdict": probes.verdict(cube),
        "figures": list(probe_figures(cube)),
        "excess": None,
        "tables": [_table(table.sort_values(["lower", "ratio"], ascending=False), None)],
    }


def _table(rows: Any, total: int | None) -> dict[str, Any]:
    shown = for_people(rows.iloc[:MOST_ROWS]).to_dict("split")
    cells = [
        [f"{x:.6g}".replace("nan", "-") if isinstance(x, float) else x for x in row]
        for row in shown["data"]
    ]
    return {"columns": shown["columns"], "rows": cells, "total": total or len(rows)}


def _as_typed(value: Any) -> Any:
    """A recorded spec, less the keys that were not set."""
    if not isinstance(value, dict):
        return value
    kept = {key: _as_typed(item) for key, item in value.items()}
    return {
        key: item for key, item in kept.items() if item not in (None, [], {}) and item is not False
    }
