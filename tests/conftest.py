from pathlib import Path

import pytest
from hypothesis import settings

import mcflow
from mcflow.clusters import connect

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def client():
    with connect(workers=2) as client:
        yield client


@pytest.fixture(scope="session")
def run_sweep(client, tmp_path_factory):
    """Run a spec into a fresh store."""
    return lambda spec, **options: mcflow.run(
        spec, tmp_path_factory.mktemp("cube"), client, **options
    )


@pytest.fixture
def caplog(caplog):
    caplog.handler.setLevel(0)  # a Dask cluster quietens every handler of its logger, this one too
    return caplog
