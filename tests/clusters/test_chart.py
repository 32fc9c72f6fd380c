import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from venire.config import parse
from venire_clusters import isolation, profiles
from venire_clusters.fleet import Fleet
from venire_serving.quiet import QUIET

ROOT = Path(__file__).parents[2]
LOADS = """
import json, sys
from ray.serve.schema import ServeDeploySchema
from venire_clusters import deployments
for config in json.load(sys.stdin):
    (application,) = ServeDeploySchema.model_validate(config).applications
    assert (application.name, application.import_path) == (deployments.APPLICATION, "venire_clusters.deployments:build")
assert deployments.build(application.args)
"""

pytestmark = pytest.mark.skipif(not shutil.which("helm") and not os.environ.get("CI"), reason="helm is not installed")


def helm(command, name, *more):
    arguments = ["helm", command, str(ROOT / "helm"), "-f", str(ROOT / f"helm/values-{name}.yaml"), *more]
    return subprocess.run(arguments, capture_output=True, text=True)


def rendered(name, *more):
    result = helm("template", name, *more)
    assert result.returncode == 0, result.stderr
    return {one["kind"]: one for one in yaml.safe_load_all(result.stdout) if one}


def closed(schema):
    """Kubernetes drops a field that its schema does not list, which plain validation would let pass."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(part) for key, part in schema.items()}
    listed = schema.get("type") == "object" and "properties" in schema
    return {"additionalProperties": False, **inner} if listed else inner


@pytest.fixture(scope="session")
def crd(data):
    versions = yaml.load((data / "rayservice_crd.yaml").read_text(), yaml.CSafeLoader)["spec"]["versions"]
    return jsonschema.Draft7Validator(
        closed(next(v for v in versions if v["name"] == "v1")["schema"]["openAPIV3Schema"])
    )


@pytest.mark.parametrize("name", profiles.names())
def test_each_profile_is_a_valid_ray_service_of_the_clis_own_fleet(name, crd):
    assert helm("lint", name, "--strict").returncode == 0
    crd.validate(service := rendered(name)["RayService"])
    fleet = yaml.safe_load(service["spec"]["serveConfigV2"])["applications"][0]["args"]["fleet"]
    assert parse(Fleet, fleet, "The chart").completed().models == profiles.choose(name).models
    cluster = service["spec"]["rayClusterConfig"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        for container in group["template"]["spec"]["containers"]:
            assert QUIET.items() <= {one["name"]: one.get("value") for one in container["env"]}.items()
            assert "/home/venire/ray_bootstrap_config.yaml" in [one["mountPath"] for one in container["volumeMounts"]]
    assert cluster["authOptions"]["mode"] == "token"


def test_the_serve_configs_load_in_rays_schema():
    configs = [yaml.safe_load(rendered(name)["RayService"]["spec"]["serveConfigV2"]) for name in profiles.names()]
    environment = {**os.environ, **isolation.environment(os.environ, one_machine=True)}
    result = subprocess.run([sys.executable, "-c", LOADS], input=json.dumps(configs), text=True, env=environment)
    assert result.returncode == 0


def test_egress_is_denied_and_an_ingress_needs_tls():
    ingress = ["--set", "ingress.enabled=true,ingress.host=fleet.corp.example,models.fill=copy,dashboard=true"]
    assert "tlsSecret" in helm("template", "h100", *ingress).stderr
    parts = rendered("h100", *ingress, "--set", "ingress.tlsSecret=tls")
    assert parts["Ingress"]["spec"]["tls"][0]["hosts"] == ["fleet.corp.example"]
    assert "fleet.corp.example" in parts["RayService"]["spec"]["serveConfigV2"]
    policy = parts["NetworkPolicy"]["spec"]
    assert "Egress" in policy["policyTypes"]
    assert all(rule["to"] and "ipBlock" not in json.dumps(rule) for rule in policy["egress"])


def test_the_image_carries_the_same_settings():
    text = (ROOT / "Dockerfile.gpu").read_text()
    assert all(f"{name}={value}" in text for name, value in QUIET.items())
    assert "ray_bootstrap_config.yaml" in text
