"""Embedders, chat models and the llamafile engine.

`embedding` keeps the embedder warm. `chat` asks a chat model, by way of `addresses` and `servers`,
and `engines` runs local ones. `commands` is the feature that shows and fetches them.
"""
