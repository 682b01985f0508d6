"""Code intelligence.

`index` reads a project into a graph of definitions and calls, which `code_graph` and `search_hints`
answer from. `lsp` and `ruff` report on each edit, in the form of `diagnostics`. `companions` keeps
other tools' indexes current.
"""
