"""Converting SmolLM2, which its makers publish as safetensors, to a Q8_0 GGUF. The bytes are the same each time."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors


def convert(download: Callable[[str], Path], target: Path, name: str) -> None:
    """Write the model to `target`. `download` returns the path of one of the model's published files."""
    config = json.loads(download("config.json").read_bytes())
    tokenizer = json.loads(download("tokenizer.json").read_bytes())
    tokenizer_config = json.loads(download("tokenizer_config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _add_shape(writer, config)
    _add_vocabulary(writer, config, tokenizer, tokenizer_config["chat_template"])
    _add_tensors(writer, config, download("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any], chat_template: str) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def _add_tensors(writer: Any, config: dict[str, Any], file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    deserialize: Any = safetensors.deserialize
    for name, tensor in sorted(deserialize(file.read_bytes())):
        if tensor["dtype"] != "BF16":
            raise ValueError(f"{name} is {tensor['dtype']}, not BF16")
        values = _as_float32(tensor["data"]).reshape(tensor["shape"])
        layer_kind = name.split(".")[-2]
        if layer_kind in heads:
            values = _interleave_halves(values, heads[layer_kind])
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(new_name, values)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(new_name, gguf.quants.quantize(values, kind), raw_dtype=kind)


def _as_float32(data: bytes) -> Any:
    """Read bfloat16 numbers, which numpy does not know. Each is the upper half of a float32."""
    upper_halves = np.frombuffer(data, "<u2").astype("<u4")
    return (upper_halves << 16).view("<f4")


def _interleave_halves(values: Any, heads: int) -> Any:
    """Reorder each head's rows, since llama.cpp rotates neighbouring rows and not a head's two halves."""
    halves = values.reshape(heads, 2, -1, values.shape[1])
    return halves.swapaxes(1, 2).reshape(values.shape)
