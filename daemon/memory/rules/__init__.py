"""The user's standing instructions.

A rule is a memory of its own, of kind `preference`. One that is in doubt is of kind `suggestion`.
`turns` has `judging` read each turn in the background, and `store` keeps what that finds, with
`comparing` to tell a repeat or a change. `notices` tells the user, and `giving` tells Claude.
`oversight` stands around what Claude or a script changes, and `echoes` keeps a task's memory from
passing on a rule that has ended.
"""
