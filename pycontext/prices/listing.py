"""Looks providers and models up in `genai-prices`, whose list takes 0.3 s to load."""

from contextlib import suppress
from functools import cache
from typing import Any

from pycontext.base.lazy_regex import regex
from pycontext.base.model_names import bare_name, matches

# Anyone may run these, so a name alone does not say who did.
OPEN_WEIGHTS = "qwen* | llama* | smollm* | gemma* | gpt-oss* | deepseek-ai/* | *distill* | *.gguf"
# Others resell their models at the same price. Their SDKs and names also stand for other servers.
CLOSED_MAKERS = {
    "anthropic": "*claude*",
    "openai": "gpt-* | o[134] | o[134]-* | chatgpt-* | codex-* | computer-use-*",
    "google": "*gemini*",
}
# The list knows no other name without its provider, so no other needs it loaded.
OTHER_MAKERS = (
    "deepseek* | *grok* | *stral* | *xtral* | kimi* | moonshot* | glm-* | minimax-* | m2-her | "
    "command-* | composer-* | databricks-* | system.ai.* | accounts/fireworks/* | @cf/* | "
    "*cerebras* | muse-* | pplx-* | jev-* | genie-* | eleven_* | voyage-* | whisper-* | tts-*"
)
# Any other folder in a name is a hub account, whose model is self-hosted or priced by a reseller.
MAKERS_FOLDERS = ("", "models", "gemini", "deepseek", "x-ai", "litellm_proxy", *CLOSED_MAKERS)
ENGINES = ("vllm", "sglang", "llama.cpp")
IDS = {"bedrock": "aws", "vertex": "google"}
BEDROCK_NAME = regex(
    r"(^|/)([a-z-]+\.)?(anthropic|amazon|openai|meta|mistral|cohere|ai21|deepseek|qwen|google|"
    r"moonshot(ai)?|minimax|nvidia|writer|zai|xai)\.[a-z]"
)


def _provider(name: str | None = None, id: str | None = None, url: str | None = None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider(name, id, url)
    return None


def provider_at(url: str) -> str:
    """Empty for a host that is not listed."""
    return str(getattr(_provider(url=url), "id", ""))


@cache
def maker_of(name: str) -> str:
    """Whose own API serves a model of this name. Empty if nothing says that one does."""
    if not name or matches(name, OPEN_WEIGHTS):
        return ""
    for maker, names in CLOSED_MAKERS.items():
        if matches(name, names):
            return maker
    folder = name.lower().rpartition("/")[0].rpartition("/")[2]
    if folder not in MAKERS_FOLDERS or not matches(name, OTHER_MAKERS):
        return ""
    found = _provider(bare_name(name)) or _provider(name.lower())
    return found.id if found and _listed_by(found.id, name) else ""


@cache
def _listed_by(provider_id: str, name: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    if (provider := _provider(id=IDS.get(provider_id, provider_id))) is None:
        return None
    folders = name.split("/")
    tails = ["/".join(folders[start:]) for start in range(len(folders))]
    if provider_id == "bedrock":
        # Without the routing in its name, the list would take it for a regional model.
        spellings = tails[-1:] if BEDROCK_NAME.search(name) else []
    else:
        spellings = [*tails, bare_name(name), bare_name(name).replace(".", "-")]
    # A cloud sets its own price for open models, where the list would give it the maker's.
    providers = [maker for maker in get_snapshot().providers if maker.id in CLOSED_MAKERS]
    found = (provider.find_model(one, all_providers=providers) for one in dict.fromkeys(spellings))
    return next(filter(None, found), None)


def own_listing(provider: str, name: str) -> Any:
    """The model as that provider lists it, or None."""
    is_self_hosted = provider in ENGINES or (
        provider in CLOSED_MAKERS and matches(name, OPEN_WEIGHTS)
    )
    return _listed_by(provider, name) if provider and name and not is_self_hosted else None


def makers_listing(name: str) -> Any:
    return own_listing(maker_of(name), name)


def listed_model(provider: str, name: str) -> Any:
    is_resold = not provider or (provider not in ENGINES and maker_of(name) in CLOSED_MAKERS)
    return own_listing(provider, name) or (makers_listing(name) if is_resold else None)
