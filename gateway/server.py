"""A gateway worker: `python -m duet_machines.gateway.server FD`, where FD is a socket that is already listening."""

import socket
import sys

from ..core.kit.heartbeats import Duty
from ..core.kit.logs import configure_logs, log_crashes
from ..core.kit.runtime import Runtime
from ..core.kit.serving import serve
from ..core.kit.settings import Settings
from .app import Gateway

if __name__ == "__main__":
    configure_logs()
    log_crashes()
    runtime = Runtime(Settings())
    gateway = Gateway(runtime, is_alone=True)
    serve(gateway, socket.socket(fileno=int(sys.argv[1])), runtime, gateway, Duty.GATEWAY)
