"""Why a provider may have cached less than its rules allow. The core picks one for each request."""

REASONS = {
    "stated": "The provider names its own reason.",
    "cache-key": "prompt_cache_key changes, and it picks the machine that holds the cache. "
    "Use one key for all calls that share a prefix.",
    "markers-ignored": "Nothing was read or written. Check that no gateway or SDK drops the "
    "markers, and that the platform caches this model.",
    "evicted": "The server evicted it, or another replica got the call.",
    "without-times": "The log has no times, so the entry may have expired.",
    "pause": "Over 5 minutes had passed, so the entry may have expired. Ask for a longer lifetime.",
    "parallel": "Calls were sent together, before the first had filled the cache.",
    "changed-later": "It was written again. A gateway may change the prompt after it is logged, "
    "or spread calls over accounts or regions.",
    "routing": "Another machine got the call, or the prompt changed after it was logged. "
    "This cache promises no hit.",
}
