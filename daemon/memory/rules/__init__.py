"""The user's standing instructions.

A rule is a memory of its own, of kind `preference`. One that is in doubt is of kind `suggestion`.
`from_turns` has `detection` read each turn in the background, and `store` keeps what that finds,
with `comparison` to tell a repeat or a change. `notices` tells the user, and `injection` tells
Claude. `attendance` stands around what Claude or a script changes, and `echoes` keeps a task's
memory from passing on a rule that has ended.
"""
