"""Each notebook runs, at the small size in its size cell's metadata."""

import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT

pytestmark = pytest.mark.notebooks


def has_figure(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return any("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert has_figure(notebook), "commit it with its figures: make notebooks"
    (size,) = (cell for cell in notebook.cells if "quick" in cell.metadata)
    size.source = size.metadata["quick"]
    shutil.copytree(ROOT / "workflows", tmp_path / "workflows")
    (tmp_path / "notebooks").mkdir()
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()
    assert has_figure(notebook)
