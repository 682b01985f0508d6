"""Small real models as GGUF files, converted from their publishers' weights and cached."""

import fcntl
import json
from pathlib import Path

from tests.support.isolation import COMPONENTS

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def gguf_of(repository):
    path = COMPONENTS / "gguf" / f"{repository.partition('/')[2]}.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _convert(repository, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
    return path


def _convert(repository, target):
    import gguf
    from huggingface_hub import hf_hub_download

    def fetch(name):
        return Path(hf_hub_download(repository, name, token=False))

    config = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    {"bert": _bert, "llama": _llama}[config["model_type"]](gguf, writer, config, fetch)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _bert(gguf, writer, config, fetch):
    from safetensors.numpy import load_file

    words = fetch("vocab.txt").read_text("utf-8").rstrip("\n").split("\n")
    special = [word.startswith("[") and word.endswith("]") for word in words]
    writer.add_causal_attention(False)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(2)
    writer.add_token_list(
        [
            word.removeprefix("##") if control or word.startswith("##") else f"\u2581{word}"
            for word, control in zip(words, special, strict=True)
        ]
    )
    writer.add_token_types([3 if control else 1 for control in special])
    for role, word in {
        "pad": "PAD",
        "unk": "UNK",
        "bos": "CLS",
        "eos": "SEP",
        "sep": "SEP",
    }.items():
        getattr(writer, f"add_{role}_token_id")(words.index(f"[{word}]"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in load_file(fetch("model.safetensors")).items():
        if not name.startswith("pooler") and "position_ids" not in name:
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor)


def _llama(gguf, writer, config, fetch):
    import numpy as np
    from safetensors import deserialize

    tokenizer = json.loads(fetch("tokenizer.json").read_bytes())
    vocabulary, added = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if number in added else 1 for number in range(len(vocabulary))])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads(fetch("tokenizer_config.json").read_bytes())["chat_template"]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in deserialize(fetch("model.safetensors").read_bytes()):
        bfloat16 = np.frombuffer(stored["data"], np.uint16)
        tensor = (bfloat16.astype(np.uint32) << 16).view(np.float32).reshape(stored["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary halves
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2)
            tensor = tensor.reshape(stored["shape"])
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        target = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(target, gguf.quantize(tensor, kind), raw_dtype=kind)
