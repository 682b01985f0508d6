"""What a session is given.

`prompt` is the way in. `selection` searches, has `chances` say how likely each hit is to help and
`choice` pick, and leaves one of `traces` for `why`. The other hooks are in `session_start`,
`subagents` and `tool_events`.
"""
