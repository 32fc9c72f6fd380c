import os
import subprocess
import sys

import pytest
import torch

from venire_benchmarks.card import models, prompts
from venire_benchmarks.shapes import distinct_tokens


def test_the_check_runs_without_the_libraries_of_the_cpu_path_and_of_grammars():
    pytest.importorskip("triton")
    code = """
import sys
sys.modules.update(dict.fromkeys("numba llvmlite psutil xgrammar jsonschema pydantic venire".split()))
import venire_benchmarks.card.__main__
from venire_benchmarks.card import bare, contest, models
from venire_benchmarks.shapes import distinct_tokens
batch = contest.Batch(contest.Runner(models.build(models.SMALL["tiny"])), cache_bytes=0)
bare.read(batch, [[5, 6]], [3, 4])
print(bare.finish(batch, bare.start_writes(batch, 1024, [[5]], bare.Sampling(2)))[0].tokens_out)
"""
    environment = {**os.environ, "TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr


@pytest.mark.parametrize(("name", "billions"), [("8B", 8.03), ("1.7B", 1.81)])
def test_the_work_counted_is_that_of_the_models_matrices(name, billions):
    with torch.device("meta"):
        model = models.AutoModelForCausalLM.from_config(models.FULL[name])
    matrices = sum(part.weight.numel() for part in model.modules() if isinstance(part, torch.nn.Linear))
    assert sum(models.Weights.of(models.FULL[name])) == matrices
    assert model.num_parameters() / 1e9 == pytest.approx(billions, abs=0.01)


def test_distinct_tokens_are_the_nodes_of_the_prefix_tree():
    for some in prompts.workloads(scale=0, seed=1).values():
        nodes = {tuple(prompt[: end + 1]) for prompt in some for end in range(len(prompt))}
        assert distinct_tokens(some) == len(nodes)
