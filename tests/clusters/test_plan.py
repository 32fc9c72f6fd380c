import json

import pytest

from tests.clusters.conftest import MODEL
from venire import Council, SetupError
from venire.config import parse
from venire_clusters import planner, profiles
from venire_clusters.fleet import Fleet, Hardware
from venire_clusters.footprint import footprint
from venire_kernels import processor
from venire_serving import hub

GPU_PROFILES = sorted(set(profiles.names()) - {"cpu"})


def fleet(**given):
    return parse(Fleet, given, "A fleet").completed()


@pytest.mark.parametrize("name", GPU_PROFILES)
def test_each_gpu_profile_fits_and_seats_three_labs_and_an_arbiter(name):
    plan = planner.plan(chosen := profiles.choose(name))
    for device in range(chosen.hardware.nodes * chosen.hardware.gpus):
        there = [one for one in plan.models for replica in one.devices if device in replica]
        assert sum(one.share for one in there) <= planner.USABLE + 1e-6
    assert all(one.cache >= one.context * one.token_bytes and one.hosted.licence for one in plan.models)
    panel = Council(config=chosen.councils[0]).panel
    assert len(set(map(panel.lab, panel.everyone))) == 4


def test_the_cpu_profile_hosts_the_default_council():
    chosen = profiles.choose("cpu")
    assert [(len(chosen.models), hosted.engine) for hosted in chosen.models] == [(4, "tree")] * 4
    assert Council(config=chosen.councils[0]).panel.reader.name == "fleet:allenai/OLMo-2-0425-1B-Instruct"


@pytest.mark.skipif(not processor.has_int16(), reason="the processor has no AVX2")
@pytest.mark.parametrize(("kind", "least", "most"), [("llama", 0.5, 0.55), ("mixtral", 0.95, 1), ("gpt_oss", 1, 1)])
def test_int16_is_counted_only_where_it_applies(kind, least, most):
    given = {"model": "no/such-model", "config": {"model_type": kind}}
    narrow, wide = (
        footprint(fleet(models=[{**given, "precision": name}]).models[0], on_gpu=False) for name in ("int16", "float32")
    )
    assert least <= narrow.weights / wide.weights <= most
    assert narrow[1:] == wide[1:]


def test_a_footprint_matches_the_real_weights():
    found = footprint(fleet(models=[MODEL]).models[0], on_gpu=True)
    assert found.weights == pytest.approx((hub.locate(MODEL).folder / "model.safetensors").stat().st_size, rel=0.001)
    assert found.token_bytes == 30 * 2 * 3 * 64 * 2


def test_a_fleet_that_cannot_fit_is_refused_with_what_would():
    big = profiles.choose("h100")
    with pytest.raises(SetupError, match=r"would with (\d+) GB in each GPU, or \d GPUs in each node") as refusal:
        planner.plan(big.model_copy(update={"hardware": Hardware(gpus=1, memory_gb=32)}))
    enough = int(str(refusal.value).partition("would with ")[2].split()[0])
    assert planner.plan(big.model_copy(update={"hardware": Hardware(gpus=1, memory_gb=enough)}))


@pytest.mark.parametrize(
    ("gpus", "mebibytes", "name"),
    [(0, 0, "cpu"), (1, 12282, "consumer-12gb"), (2, 24564, "consumer-24gb"), (1, 32607, "consumer-32gb"),
     (8, 81559, "h100"), (4, 189471, "gb200")],
)  # fmt: skip
def test_a_profile_is_picked_from_the_hardware(gpus, mebibytes, name):
    assert profiles.suited(Hardware(gpus=gpus, memory_gb=mebibytes / 1024 or None)) == name


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"modles": []}, "did you mean 'models'"),
        ({"models": ["a/b", "a/b"]}, "named a/b"),
        ({"models": ["a/b"], "councils": [{"members": ["local:a/c"]}]}, "does not host"),
        ({"models": [{"model": "a/b", "tensor_parallel": 2}]}, "needs engine: vllm"),
        ({"models": [{"model": MODEL, "context": 10**6}]}, "has a context of 8,192"),
        ({"models": [{"model": MODEL, "tensor_parallel": 2}], "hardware": {"gpus": 2, "memory_gb": 9}}, "9 heads"),
    ],
    ids=json.dumps,
)
def test_a_bad_fleet_names_its_fault(given, cause):
    with pytest.raises(SetupError, match=cause):
        planner.plan(fleet(**given))


def test_an_empty_file_does_not_pass_for_the_default_fleet(tmp_path):
    (path := tmp_path / "fleet.yaml").touch()
    with pytest.raises(SetupError, match="is empty"):
        profiles.choose(file=path)
