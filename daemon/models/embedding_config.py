"""The `[embedding]` table, apart from the service so that reading it imports no model code."""

from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import Table

Kind = Literal["builtin", "ollama", "openai_compatible", "llamafile"]


class EmbeddingConfig(Table, frozen=True):
    primary: Annotated[Kind, Meta(description="The embedder.")] = "builtin"
    fallback: Annotated[
        Literal["none", Kind], Meta(description="Stands in for it, and must run the same model.")
    ] = "none"
    model_folder: Annotated[
        str,
        Meta(description="A folder with tokenizer.json and model.onnx, to search with instead."),
    ] = ""
    query_prefix: Annotated[
        str, Meta(description="Put before each prompt; `auto` goes by the model's name.")
    ] = "auto"
    document_prefix: Annotated[str, Meta(description="The same for each stored text.")] = "auto"
    prompt_seconds: Annotated[
        float, Meta(gt=0, le=0.7, description="The longest that a prompt waits for a server.")
    ] = 0.4
    timeout: Annotated[
        float, Meta(gt=0, description="Seconds after which a request counts as an outage.")
    ] = 30
