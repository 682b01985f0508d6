"""Looking after the product itself.

`maintenance` has `status`, `doctor`, `config` and the projects, `setup` the dialogue for back ends
and models, and `dashboard` the web page. `update_check` and `plugins` are small features.
"""
