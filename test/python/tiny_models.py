"""Tiny random models of Hugging Face's architectures."""

import pytest
import torch
import transformers

VOCABULARY = 96
# A configuration takes those of these that it knows.
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 64,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 32,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
    "image_size": 16,
    "patch_size": 4,
    **dict.fromkeys(["ffn_dim", "encoder_ffn_dim", "decoder_ffn_dim", "d_ff"], 96),
    **dict.fromkeys(["decoder_layers", "num_decoder_layers"], 2),
    "decoder_attention_heads": 4,
}
# Each token takes every expert. Otherwise any rounding can tip a random router's choice.
ALL_EXPERTS = {"num_experts_per_tok": 2}
LATENT = {
    "num_key_value_heads": 4,
    "q_lora_rank": 32,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 16,
    "qk_rope_head_dim": 16,
    "v_head_dim": 16,
    "n_routed_experts": 2,
}

CAUSAL = {
    **{name: {} for name in ["bloom", "cohere", "gemma", "gemma2", "gemma3_text", "glm", "gpt2"]},
    **{name: {} for name in ["gpt_neox", "granite", "llama", "mamba", "falcon_mamba", "mistral"]},
    **{name: {} for name in ["olmo2", "phi", "phi3", "qwen2", "qwen3", "stablelm", "starcoder2"]},
    "deepseek_v3": LATENT
    | ALL_EXPERTS
    | {"first_k_dense_replace": 1, "n_group": 1, "topk_group": 1},
    "falcon": {"head_dim": None},
    "gpt_bigcode": {"num_key_value_heads": None},
    "gpt_oss": ALL_EXPERTS | {"num_local_experts": 2},
    "gptj": {"rotary_dim": 8},
    "jamba": ALL_EXPERTS
    | {
        "num_experts": 2,
        "attn_layer_period": 2,
        "attn_layer_offset": 1,
        "use_mamba_kernels": False,
    },
    "llama4_text": ALL_EXPERTS | {"num_local_experts": 2, "intermediate_size_mlp": 96},
    "longcat_flash": LATENT
    | {
        "num_layers": 1,
        "ffn_hidden_size": 96,
        "expert_ffn_hidden_size": 32,
        "zero_expert_num": 1,
        "moe_topk": 3,
    },
    "mamba2": {"num_heads": 8, "n_groups": 1, "state_size": 16, "chunk_size": 8},
    "mixtral": ALL_EXPERTS | {"num_local_experts": 2},
    "opt": {"word_embed_proj_dim": 64},
    "qwen2_moe": ALL_EXPERTS | {"num_experts": 2},
    "rwkv": {"attention_hidden_size": 64, "rescale_every": 1},
}
MASKED = {
    name: {} for name in ["albert", "bert", "deberta-v2", "distilbert", "modernbert", "roberta"]
}
ARCHITECTURES = {
    **{name: ("AutoModelForCausalLM", extra) for name, extra in CAUSAL.items()},
    **{name: ("AutoModelForMaskedLM", extra) for name, extra in MASKED.items()},
    **{name: ("AutoModelForSeq2SeqLM", {}) for name in ["bart", "t5"]},
    **{name: ("AutoModelForImageClassification", {"num_labels": 64}) for name in ["dinov2", "vit"]},
}


def build(name, device="cpu", **settings):
    """The model, and its inputs. A size of None is left to the configuration."""
    if name not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers {transformers.__version__} has no {name}")
    family, extra = ARCHITECTURES[name]
    default = transformers.AutoConfig.for_model(name)
    sizes = {key: size for key, size in SIZES.items() if hasattr(default, key)} | extra
    sizes = {default.attribute_map.get(key, key): v for key, v in sizes.items() if v is not None}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **sizes | settings)
    model = getattr(transformers, family).from_config(config).to(device).eval()
    if "Image" in family:
        return model, {"pixel_values": torch.randn(2, 3, 16, 16).to(device)}
    tokens = torch.randint(3, VOCABULARY, (2, 12)).to(device)
    names = ["input_ids", "decoder_input_ids"] if "Seq2Seq" in family else ["input_ids"]
    return model, dict.fromkeys(names, tokens)
