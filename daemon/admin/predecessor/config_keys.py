"""The predecessor's config keys as ours. No I/O."""

from collections.abc import Iterator
from typing import Any

_PROMPT, _TOOL = "hooks.user_prompt_submit.", "hooks.pre_tool_use."
# Any other key keeps its name, without "hooks.", if we have one of that name.
_RENAMED = {
    f"{_PROMPT}max_total_chars": "context.prompt_chars",
    f"{_PROMPT}progressive": "memory.progressive",
    f"{_PROMPT}decay_recency_halflife_days": "memory.half_life_days",
    f"{_PROMPT}metadata_filter.max_age_days": "memory.max_age_days",
    f"{_PROMPT}metadata_filter.require_tags": "memory.require_tags",
    f"{_PROMPT}hyde_enabled": "hyde.enabled",
    f"{_PROMPT}hyde_model": "hyde.model",
    f"{_PROMPT}hyde_fallback_model": "hyde.fallback_model",
    f"{_PROMPT}hyde_ground_k": "hyde.ground_k",
    f"{_PROMPT}hyde_max_tokens": "hyde.max_tokens",
    f"{_PROMPT}hyde_cache_ttl_seconds": "hyde.cache_seconds",
    f"{_PROMPT}hyde_url": "ollama.url",
    f"{_PROMPT}hyde_keep_alive": "ollama.keep_alive",
    f"{_PROMPT}hyde_num_ctx": "ollama.num_ctx",
    "hooks.session_start.enabled": "session_context.enabled",
    "hooks.session_start.show_status_line": "memory.status_line",
    "hooks.stop.enabled": "memory.capture",
    "hooks.stop.summary_format": "memory.summary_format",
    "hooks.stop.extract_instincts": "instincts.enabled",
    f"{_TOOL}enabled": "memory_warnings.enabled",
    f"{_TOOL}warn_on_patterns": "memory_warnings.risky_patterns",
    f"{_TOOL}safety_scan_enabled": "safety_scan.enabled",
    f"{_TOOL}safety_extra_patterns": "safety_scan.extra_patterns",
    f"{_TOOL}safety_log_retention_days": "guards.log_days",
    f"{_TOOL}rtk_rewrite_enabled": "rtk.enabled",
    f"{_TOOL}rtk_min_version": "rtk.min_version",
    f"{_TOOL}rtk_log_rewrites": "rtk.log_rewrites",
    "hooks.post_tool_use.ruff_enabled": "ruff.enabled",
    "hooks.post_tool_use.ruff_path": "ruff.path",
    "hooks.post_tool_use.ruff_extensions": "ruff.extensions",
    "hooks.post_tool_use.max_diagnostics": "ruff.max_diagnostics",
    "hooks.post_tool_use.toml_comment_advisor_paths": "ruff.toml_paths",
    f"{_TOOL}code_graph_lookup_enabled": "search_hints.enabled",
    f"{_TOOL}code_graph_lookup_max_hits": "search_hints.max_hits",
    "hooks.companions.reindex_on_stop": "companions.reindex",
    "hooks.companions.axon_host.enabled": "companions.axon_host",
    "proxy.enabled": "",  # turning it on has to set it up too
    "caliber_proxy.enabled": "caliber_proxy.enabled",
    "caliber_proxy.listen_host": "caliber_proxy.listen_host",
    "caliber_proxy.listen_port": "caliber_proxy.listen_port",
    "proxy_dashboard.listen_host": "dashboard.listen_host",
    "proxy_dashboard.listen_port": "dashboard.listen_port",
    "reflect.max_memories_to_analyze": "reflect.max_memories",
    "consolidate.prune_stale_days": "consolidate.prune_days",
}
# A key with this value turns something off, as this key of ours does with that value.
_SWITCHES: dict[tuple[str, object], tuple[str, object]] = {
    (f"{_PROMPT}enabled", False): ("memory.recall_k", 0),
    (f"{_PROMPT}decay_enabled", False): ("memory.half_life_days", 0),
    (f"{_PROMPT}hyde_cache_enabled", False): ("hyde.cache_seconds", 0),
    (f"{_TOOL}safety_log_enabled", False): ("guards.log_days", 0),
    ("hooks.post_tool_use.enabled", False): ("ruff.enabled", False),
    ("hooks.post_tool_use.toml_comment_advisor_enabled", False): ("ruff.toml_paths", []),
    ("hooks.stop.store_threshold", "off"): ("memory.capture", False),
}
_EMBEDDER_OPTIONS = {"url": "embedding_url", "model": "embedding_model", "api_key": "api_key"}


def flattened(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if isinstance(value, dict) and name != "headers":
            yield from flattened(value, f"{prefix}{name}.") if name[:1] != "_" else ()
        elif name[:1] != "_" and value is not None and prefix + name != "version":
            yield prefix + name, value


def translated(old: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """For each old key, ours and its value; "" where none would do. Later ones win."""
    ours = {key: (_name(key, old), value) for key, value in old.items()}
    for (key, off), setting in _SWITCHES.items():
        if key in old and old[key] == off:
            del ours[key]
            ours[key] = setting
    for provider, address in (("qdrant", "mcp_url"), ("memory_kg", "mcp_url"), ("pgvector", "dsn")):
        switch, has_address = (
            f"providers.{provider}.enabled",
            old.get(f"providers.{provider}.{address}"),
        )
        if switch in old or has_address:
            ours[switch] = switch, bool(has_address and old.get(switch, provider != "pgvector"))
    if old.get("consolidate.enabled") and old.get("consolidate.trigger") == "session_start":
        every = "consolidate.min_sessions_between_runs"
        ours[every] = ours["consolidate.trigger"] = "consolidate.every_sessions", old.get(every, 10)
    return ours


def _name(key: str, old: dict[str, Any]) -> str:
    provider, is_embedder, option = key.partition(".embedder")
    if is_embedder:
        if not old.get(f"{provider}.enabled"):
            return ""
        if not option:
            return "embedding.primary"
        kind = old.get(f"{provider}.embedder", "ollama")
        if kind == "llamafile":  # those name a server that it ran, and we run our own
            return ""
        return f"{kind}.{_EMBEDDER_OPTIONS.get(option.removeprefix('_options.'))}"
    # Off there, these filters had no effect; and consolidate's switch only governed its trigger.
    unused = ".metadata_filter." in key and not old.get(f"{_PROMPT}metadata_filter.enabled")
    if unused or key == "consolidate.enabled":
        return ""
    return _RENAMED.get(key, key.removeprefix("hooks."))
