"""The memory that one token's keys and values take, from a model's `config.json`."""

from functools import cache

from pycontext.base.errors import InputError
from pycontext.tokens.claude_vocabulary import is_claude_model
from pycontext.tokens.model_files import load_model_config
from pycontext.tokens.openai_vocabulary import is_openai_model

DTYPE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "fp8": 1, "fp4": 0.5}


@cache
def bytes_per_token(model: str, dtype: str = "auto") -> float | None:
    """None if the model has no config."""
    if is_openai_model(model) or is_claude_model(model) or not (outer := load_model_config(model)):
        return None
    config = outer | (outer.get("text_config") or {})
    if dtype != "auto" and dtype not in DTYPE_BYTES:
        raise InputError(
            f"kv-cache-dtype must be auto or one of {', '.join(DTYPE_BYTES)}, not {dtype!r}"
        )
    # Engines run even a float32 model in half precision, unless told otherwise.
    width = DTYPE_BYTES.get(dtype, 2)
    try:
        # A sliding-window or recurrent layer does not grow with the prompt.
        kinds = config.get("layer_types") or []
        layers = kinds.count("full_attention") or config["num_hidden_layers"]
        if config.get("kv_lora_rank"):
            numbers = config["kv_lora_rank"] + config["qk_rope_head_dim"]
        else:
            heads = config["num_attention_heads"]
            head_size = config.get("head_dim") or config["hidden_size"] // heads
            numbers = 2 * (config.get("num_key_value_heads") or heads) * head_size
        if not (total := float(layers * numbers * width)) > 0:
            raise ValueError("its sizes are not positive")
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"the config.json of {model} gives no KV size: {error!r}") from error
    return total
