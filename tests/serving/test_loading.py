import asyncio
import json
import shutil
import socket

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from venire_kernels import processor
from venire_serving import hub
from venire_serving.contract import ModelError, Read
from venire_serving.tree.engine import TreeEngine

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def folder(tiny_folders, tmp_path):
    return shutil.copytree(tiny_folders[0], tmp_path / "model")


def load(model, precision="float32"):
    return asyncio.run(TreeEngine.load(hub.locate(str(model)).folder, precision))


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_pickled_weights_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="only safetensors"):
        load(folder)


def test_a_models_own_code_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    change_config(folder, model_type="own", auto_map={"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"})
    with pytest.raises(ModelError, match="cannot be loaded"):
        load(folder)
    assert not (folder / "ran").exists()


def test_missing_weights_are_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: w.clone() for name, w in weights.items() if "0.mlp.up" not in name}, folder / "model.safetensors")
    with pytest.raises(ModelError, match="lacks weights"):
        load(folder)


def test_a_cut_file_is_named(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ModelError, match="damaged"):
        hub.locate(str(folder)).parameters()


def test_a_changed_folder_has_another_revision(folder):
    before = hub.locate(str(folder)).revision
    change_config(folder, rms_norm_eps=0.5)
    assert hub.locate(str(folder)).revision != before


def test_a_cached_model_loads_with_no_connection(monkeypatch):
    hub.locate(SMALL)
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    assert load(SMALL).runner.context == 8192
    assert attempts == []


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.04), ("int16", 0.01), ("int8", 0.12)]
)
def test_a_real_model_agrees_with_plain_transformers(precision, tolerance):
    if not {"int8": processor.has_int8(), "int16": processor.has_int16()}.get(precision, True):
        pytest.skip(f"the processor has no instructions for {precision}")
    folder = hub.locate(SMALL).folder
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(folder, dtype="float32"),
        AutoTokenizer.from_pretrained(folder),
    )
    chats = [[{"role": "user", "content": f"Is {thing} an animal? Say Yes or No."}] for thing in ("a cat", "a cart")]
    readings = asyncio.run(load(SMALL, precision).read([Read(chat, ("Yes", "No")) for chat in chats]))
    for chat, reading in zip(chats, readings, strict=True):
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        with torch.no_grad():
            after = model(**prompt).logits[0, -1].softmax(-1)
        yes, no = after[tokenizer.convert_tokens_to_ids(["Yes", "yes", "No", "no"])].view(2, 2).sum(1).tolist()
        assert reading.probabilities[0] == pytest.approx(yes / (yes + no), abs=tolerance)
