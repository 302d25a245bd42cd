import fcntl
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("EDGEAGENT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not DATA.is_dir():
        reason = f"no real recordings in {DATA}; set EDGEAGENT_DATA to their folder"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return DATA


@pytest.fixture(scope="session")
def simulator_model(data, tmp_path_factory):
    """Built as the shipped model is, but with no real recording, so that every rig is new to it."""
    from edgeagent.learn import default_model
    from edgeagent.learn.model import load_model

    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "simulator_model.npz"
    with path.with_suffix(".lock").open("w") as lock, pytest.MonkeyPatch.context() as patch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            patch.setattr(default_model, "SIMULATED_MACHINES", 600)
            patch.setattr(default_model, "RIGS", ())
            default_model.build(data).save(path)
    return load_model(path)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running
