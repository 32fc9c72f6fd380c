"""What a model takes in memory, worked out from its config alone."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils import logging

from venire.errors import SetupError
from venire.seats.local import as_setup_error
from venire_clusters.fleet import Hosted
from venire_serving import hub, precision

SCALES = 1.06  # what a quantised matrix keeps beside its levels, at most


class Footprint(NamedTuple):
    weights: int  # bytes
    token_bytes: int  # of keys and values
    kv_heads: int
    heads: int
    longest: int  # its context


def footprint(hosted: Hosted, on_gpu: bool) -> Footprint:
    logging.set_verbosity_error()
    try:
        config = _config(hosted)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, attn_implementation=None, trust_remote_code=False)
    except SetupError:
        raise
    except Exception as error:  # each family raises its own
        raise SetupError(f"The config of {hosted.name} cannot be used: {hub.first_line(error)}") from error
    with as_setup_error():
        chosen = hosted.precision if on_gpu else precision.resolve(hosted.precision)
    plain, text = precision.dtype(chosen).itemsize, config.get_text_config()
    bits = 8 if hosted.quantization or chosen == "int8" else _bits(getattr(config, "quantization_config", None))
    weights = sum(
        part.numel() * (bits / 8 * SCALES if bits and part.dim() > 1 and "layers" in name else plain)
        for name, part in model.named_parameters()
    )
    weights -= _saved_by_int16(model) if chosen == "int16" and hosted.engine == "tree" else 0
    heads = getattr(text, "num_attention_heads", 1)
    kv_heads = 1 if getattr(text, "kv_lora_rank", None) else getattr(text, "num_key_value_heads", None) or heads
    longest = getattr(text, "max_position_embeddings", None) or 8192
    return Footprint(int(weights), plain * _numbers_a_token(text, heads, kv_heads), kv_heads, heads, longest)


def _config(hosted: Hosted) -> Any:
    """The model's own, if it is on this machine; else the figures that the fleet gives; else the hub's."""
    if hosted.config and not hub.has_config(hosted.model):
        return AutoConfig.for_model(**{"pad_token_id": None, **hosted.config})
    with as_setup_error():
        folder: Path = hub.config_folder(hosted.model)
    return AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def _saved_by_int16(model: torch.nn.Module) -> int:
    """Bytes. Experts stay in float32, and so does all of a recurrent family, or one whose attention has sinks."""
    from venire_kernels.cpu import matmul

    if any(isinstance(part, torch.nn.Conv1d) or hasattr(part, "sinks") for part in model.modules()):
        return 0
    layers = (part for name, part in model.named_modules() if type(part) is torch.nn.Linear and "layers" in name)
    return sum(2 * layer.weight.numel() for layer in layers if matmul.fits(layer.weight))


def _bits(quantised: dict[str, Any] | None) -> int | None:
    if not quantised:
        return None
    groups = [group["weights"]["num_bits"] for group in quantised.get("config_groups", {}).values()]
    return int(quantised.get("bits") or max(groups, default=4 if "fp4" in str(quantised).lower() else 8))


def _numbers_a_token(config: Any, heads: int, kv_heads: int) -> int:
    """A window is not counted as a saving, and a recurrent layer's small state is left to the overhead."""
    kinds = getattr(config, "layer_types", None) or ["attention"] * config.num_hidden_layers
    layers = sum("attention" in kind and "linear" not in kind for kind in kinds)
    if getattr(config, "kv_lora_rank", None):
        return int(layers * (config.kv_lora_rank + config.qk_rope_head_dim))
    return max(1, int(layers * 2 * kv_heads * (getattr(config, "head_dim", None) or config.hidden_size // heads)))
