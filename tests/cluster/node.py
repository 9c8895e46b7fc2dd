"""`ray start` for a host without a route out: python node.py ADDRESS [OPTION ...]

Ray finds its own address by asking for the route to a public one, so it is told instead.
"""

import sys
from unittest import mock

from ray._private import ray_constants, services
from ray.scripts.scripts import start

address, *options = sys.argv[1:]
with (
    mock.patch.object(services, "node_ip_address_from_perspective", return_value=address),
    mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True),
):
    start([f"--node-ip-address={address}", *options])
