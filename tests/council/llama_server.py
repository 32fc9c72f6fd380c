"""The `compat` seat on a real `llama-server`. It is slow, so it runs only by name, and needs the `gguf` package."""

import json
import socket
import subprocess
import time
from contextlib import suppress

import gguf
import httpx
import pytest
from safetensors.torch import load_file
from typer.testing import CliRunner

from tests.council.sittings import Sat
from venire import Jury
from venire_cli.main import app
from venire_serving import hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NORMAL, CONTROL = 1, 3  # kinds of token


def describe(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, tokenizer, settings):
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens := sorted(ids, key=ids.get))
    writer.add_token_types([CONTROL if token in special else NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def add_weights(writer, weights, config):
    """llama.cpp rotates neighbouring pairs of a head, where transformers rotates its halves."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in weights.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = weight.reshape(-1, 2, half, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.float().numpy())


def convert(folder, path):
    config, *tokenizer = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    describe(writer := gguf.GGUFWriter(path, "llama"), config)
    add_tokenizer(writer, *tokenizer)
    add_weights(writer, load_file(folder / "model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def seat(tmp_path_factory):
    convert(hub.locate(MODEL).folder, path := tmp_path_factory.mktemp("gguf") / "smol.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--alias smol --host 127.0.0.1 --port {port} --threads 1 --ctx-size 2048 --parallel 1".split()
    with subprocess.Popen(["llama-server", "--model", path, *flags]) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.2)
            yield f"compat:smol@http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
            path.unlink()


def test_its_votes_are_those_of_the_same_model_in_this_process(seat):
    rows = ["Great sound, I love it.", "It broke after a day.", "Best purchase this year."]
    seats = seat, {"id": f"local:{MODEL}", "precision": "float32"}
    there, here = ([v.probabilities["yes"] for v in Jury("Is it praise?", seats=[one]).vote(rows)] for one in seats)
    assert there == pytest.approx(here, abs=0.03)


def test_a_long_prompt_is_an_absence_with_both_lengths(seat):
    (absence,) = Sat(seat).read("word " * 3000)
    assert absence.kind == "too_long" and "2048" in absence.detail and "3033" in absence.detail


def test_check_finds_its_context_grammar_and_probabilities(seat):
    (found,) = json.loads(CliRunner().invoke(app, ["check", "--seat", seat, "--json"]).stdout)["seats"]
    assert (found["context"], found["grammar"], found["probabilities"], found["problem"]) == (2048, "full", True, None)
