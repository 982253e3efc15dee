"""Runs `triggerer audit` in this process."""

import json
import os
import textwrap
from unittest import mock

from click.testing import CliRunner

from triggerer import settings
from triggerer.cli.audit import audit as command


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def audit(*arguments):
    # A command sets up its process: the settings go into the environment, and the logs to the runner's streams.
    with mock.patch.dict(os.environ), mock.patch("triggerer.cli.node_log.configure_logs"):
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    settings.from_environment.cache_clear()
    return result


def sensors_in(*arguments):
    return json.loads(audit(*arguments, "--json").stdout)["sensors"]
