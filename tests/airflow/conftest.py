import json

import pytest
from aiohttp import web

from tests.rig.airflow import Airflow
from tests.rig.standin import StandIn, s3_error

collect_ignore = ["files"]


def pytest_collection_modifyitems(items):
    for item in items:
        if "airflow" in getattr(item, "fixturenames", ()) and item.path.parent.name == "airflow":
            item.add_marker(pytest.mark.timeout(1200))  # The first one installs Airflow.


@pytest.fixture(params=[3, pytest.param(2, marks=pytest.mark.slow)], ids="airflow{}".format)
def major(request):
    return request.param


@pytest.fixture
async def airflow(major, postgres, tmp_path):
    async with Airflow(major, postgres, tmp_path) as made:
        yield made
        for process in made.processes:
            print(f"--- {process.log_path.name}\n{process.log[-5000:]}")


@pytest.fixture
def outside(airflow):
    """The S3 and the web server of Airflow's default connections. `/ready` exists once that gate is open."""
    with StandIn() as server:

        def intercept(request):
            if request.path.startswith("/denied"):
                return s3_error(403, "AccessDenied")
            return web.Response() if request.path == "/ready" and (airflow.home / "ready").exists() else None

        server.intercept = intercept
        server.put("lake", "other")
        aws = json.loads(server.connection(config_kwargs={"s3": {"addressing_style": "path"}}))
        airflow.variables |= {"AIRFLOW_CONN_AWS_DEFAULT": json.dumps(aws), "AIRFLOW_CONN_HTTP_DEFAULT": server.url}
        yield server
