"""The zygote of a node inside Airflow. It imports Airflow once, so its forks share that memory and start at once."""

import os
import socket
import sys
from pathlib import Path

from airflow.configuration import conf
from airflow.providers_manager import ProvidersManager

from triggerer.airflow.loop.host import AirflowLoopHost
from triggerer.airflow.node.service import SERVICE
from triggerer.airflow.services.host import ServiceHost
from triggerer.runtime.hosts import zygote
from triggerer.runtime.hosts.forking import LOOP

if __name__ == "__main__":
    # Airflow's command line does these two for its own triggerer, and hooks count on them.
    if conf.get("core", "security") == "kerberos":
        os.environ.update(KRB5CCNAME=conf.get("kerberos", "ccache"), KRB5_KTNAME=conf.get("kerberos", "keytab"))
    ProvidersManager().initialize_providers_configuration()
    zygote.LOOP_HOSTS.update({LOOP: AirflowLoopHost, SERVICE: ServiceHost})
    zygote.main(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
    os._exit(0)
