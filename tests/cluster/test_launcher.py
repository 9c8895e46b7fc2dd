"""No cloud is at hand, so the launcher's configuration is only read."""

import tomllib

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from tests.graphs import ROOT


@pytest.fixture
def config():
    return yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())


def test_it_meets_rays_schema(config):
    validate_config(prepare_config(config))


def test_every_node_installs_the_projects_dependencies(config):
    ((there, here),) = config["file_mounts"].items()
    assert any(f"-r {there} --extra cluster" in command for command in config["setup_commands"])
    assert "cluster" in tomllib.loads((ROOT / here).read_text())["project"]["optional-dependencies"]


def test_it_opens_no_port_of_its_own(config):
    assert "security_group" not in config["provider"]
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
