"""Looking after the product itself.

`maintenance` has `status`, `doctor`, `config` and the projects, `setup` the dialogue for back ends
and models, `report` the figures of a period, and `dashboard` the web page. `update_check` and
`plugins` are small features.
`predecessor` is no feature: it has the adapters for those who come from mann1x/claude-hooks.
"""
