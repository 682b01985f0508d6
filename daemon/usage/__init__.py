"""Where the tokens go.

`statistics` sums up transcripts and the proxy's log. `proxy_control` looks after the API proxy,
whose own process is in `daemon/proxy`. The modules here are what those three share.
"""
