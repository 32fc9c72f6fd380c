"""What we pass to vLLM, against the classes of the official wheel, which cannot be imported without its build."""

import ast
import os
import zipfile
from pathlib import Path

import pytest

from venire_serving import vllm_engine
from venire_serving.contract import Sampling
from venire_serving.plans import WritePlan

pytestmark = pytest.mark.skipif("VLLM_WHEEL" not in os.environ, reason="`make test-vllm` downloads the wheel")


def names(file, definition):
    """A class's fields, or a function's parameters."""
    tree = ast.parse(zipfile.ZipFile(os.environ["VLLM_WHEEL"]).read(f"vllm/{file}.py"))
    node = next(node for node in ast.walk(tree) if getattr(node, "name", None) == definition)
    if isinstance(node, ast.ClassDef):
        return {line.target.id for line in node.body if isinstance(line, ast.AnnAssign)}
    return {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}


def test_every_argument_exists():
    arguments = vllm_engine.engine_arguments(Path(), vllm_engine.Share(1, 1, 1))
    assert arguments.keys() <= names("engine/arg_utils", "EngineArgs") | names("engine/arg_utils", "AsyncEngineArgs")
    assert arguments["structured_outputs_config"].keys() <= names(
        "config/structured_outputs", "StructuredOutputsConfig"
    )
    sampling = vllm_engine.write_parameters(
        WritePlan([], Sampling(), None, [], []), 1, []
    ) | vllm_engine.probe_parameters([])
    assert {*sampling, "structured_outputs", "logit_bias", "detokenize"} <= names("sampling_params", "SamplingParams")
    assert "grammar" in names("sampling_params", "StructuredOutputsParams")
    assert "cache_salt" in names("inputs/engine", "tokens_input")
    assert "priority" in names("v1/engine/async_llm", "generate")
