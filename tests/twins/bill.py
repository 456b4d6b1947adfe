"""The price of a recorded call, by `genai-prices` alone: its readers of usage, and its sums."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import unquote

from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot

# The list has tiers from this date on.
TIERS_LISTED = datetime(2026, 10, 14, tzinfo=UTC)


def last_value(response, *keys):
    events = response if isinstance(response, list) else [response]
    bodies = [body for e in events for body in (e, e.get("message"), e.get("response"))]
    values = [body.get(key) for body in bodies if isinstance(body, dict) for key in keys]
    return next(filter(None, reversed(values)), None)


def flavours(endpoint):
    if endpoint.endswith("/responses"):
        return ["responses"]
    if "bedrock" in endpoint and "/invoke" in endpoint:
        return ["anthropic"]
    return ["chat", "default"] if endpoint.endswith("/completions") else ["default"]


def total_cost(pair):
    """None where the list has no price for the model at that host."""
    usage, response = pair["usage"], pair["response"]
    url = "https://" + pair["endpoint"].replace("bedrock-runtime.", "bedrock-runtime.us-east-1.")
    if "cost_details" in usage and "cost" in usage:
        own_key = usage["cost_details"]["upstream_inference_cost"] if usage.get("is_byok") else 0
        return usage["cost"] + own_key
    in_url = re.search("/model/(.+)/", url)
    model = unquote(in_url[1]) if in_url else last_value(response, "model", "modelVersion")
    if url.endswith("cachedContents"):
        model = model.removeprefix("models/")
        usage = {"promptTokenCount": usage["totalTokenCount"]}
    # Vertex may spell an enum as its number, which the readers do not take. 1 is text.
    usage = json.loads(json.dumps(usage).replace('"modality": 1', '"modality": "TEXT"'))
    sent = datetime.fromisoformat(pair["timestamp"] or f"{datetime.now(UTC):%F}T12:00Z")
    if "deepseek" in url and (sent.weekday() > 4 or "2026" < f"{sent:%F}" < "2026-08-17"):
        sent = sent.replace(hour=12)  # The list charges its peak hours on every day.
    try:
        provider = get_snapshot().find_provider(None, None, url)
        known = {extractor.api_flavor for extractor in provider.extractors}
        flavour = next(name for name in flavours(url) if name in known)
        body = {"model": model, "modelVersion": model, "usage": usage, "usageMetadata": usage}
        tokens = provider.extract_usage(body, api_flavor=flavour)[1]
        tokens.web_searches = None

        def price(when, **context):
            options = {"genai_request_timestamp": when, "price_context": context}
            return float(calc_price(tokens, model, provider_id=provider.id, **options).total_price)

        tier, listed = last_value(response, "service_tier", "serviceTier"), max(sent, TIERS_LISTED)
        if tier == {"type": "flex"}:
            return price(sent) / 2
        return price(sent) * price(listed, service_tier=tier) / (price(listed) or 1)
    except (LookupError, ValueError):
        return None
