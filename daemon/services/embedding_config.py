"""The `[embedding]` table, apart from the service so that reading it imports no model code."""

from typing import Annotated

from msgspec import Meta

from ..core.config import Table


class EmbeddingConfig(Table, frozen=True):
    model_folder: Annotated[
        str,
        Meta(description="A folder with tokenizer.json and model.onnx, instead of the download."),
    ] = ""
