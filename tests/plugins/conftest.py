import textwrap

import pytest

import mcflow
from tests.helpers import saved


class Lab:
    """A user's folder: some modules, a spec beside them, and a store."""

    def __init__(self, folder, client):
        self.folder, self.client, self.store = folder, client, folder / "cube.zarr"
        folder.mkdir(exist_ok=True)

    def write(self, files):
        for name, text in ({"mylab.py": files} if isinstance(files, str) else files).items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text).lstrip())

    def edit(self, old, new):
        files = [
            p
            for p in self.folder.rglob("*")
            if p.suffix in (".py", ".txt") and old in p.read_text()
        ]
        assert files
        for path in files:
            path.write_text(path.read_text().replace(old, new))

    def spec(self, **keys):
        keys = {"replicates": 4000, "procedures": ["mylab:f"], "model": {"m": 20}, **keys}
        return saved(keys, self.folder / "spec.toml")

    def run(self, store="", recompute=(), drop=(), **keys):
        store = self.store if store == "" else store
        return mcflow.run(self.spec(**keys), store, self.client, recompute=recompute, drop=drop)


@pytest.fixture
def lab(tmp_path, client):
    return Lab(tmp_path / "lab", client)
