"""Loads a checkpoint from a folder: safetensors only, none of its code, and no network."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from venire_serving import precision
from venire_serving.chat import Chat
from venire_serving.contract import ModelError, Precision
from venire_serving.hub import first_line
from venire_serving.tree.runner import Runner

SAFELY = {"local_files_only": True, "trust_remote_code": False}


def load_chat(folder: Path) -> Chat:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, **SAFELY)
    except Exception as error:  # the tokenizers library raises no narrower type
        raise ModelError(f"The tokenizer in {folder} cannot be loaded: {first_line(error)}") from error
    return Chat(tokenizer)


def load(folder: Path, wanted: Precision) -> tuple[Runner, Chat]:
    chosen, chat = precision.resolve(wanted), load_chat(folder)
    logging.disable_progress_bar()
    try:
        # A config may name an attention, which transformers would fetch from the hub and run. None overrides it.
        model, report = AutoModelForCausalLM.from_pretrained(
            folder, dtype=_held_as(folder, chosen), use_safetensors=True, attn_implementation=None,
            output_loading_info=True, **SAFELY,
        )  # fmt: skip
        runner = Runner(model.to(precision.device()), precision.INTEGERS.get(chosen))
    except Exception as error:  # each family, and each kind of damage, raises its own
        raise ModelError(f"The model in {folder} cannot be loaded: {first_line(error)}") from error
    if report["missing_keys"]:  # transformers would go on with random numbers in their place
        raise ModelError(f"The model in {folder} lacks weights, among them {min(report['missing_keys'])}.")
    if chosen == "int8" and not runner.longest_shared:
        raise ModelError(f"The model in {folder} has layers that int8 does not cover; choose another precision.")
    return runner, chat


def _held_as(folder: Path, chosen: Precision) -> torch.dtype:
    """int16 is rounded straight from a file in bfloat16, so the whole model is never held in float32."""
    mapped = chosen == "int16" and AutoConfig.from_pretrained(folder, **SAFELY).dtype == torch.bfloat16
    return torch.bfloat16 if mapped else precision.dtype(chosen)
