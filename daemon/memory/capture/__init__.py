"""From the turn log's turns to one memory for each task.

`judging` decides whether a turn is a chore, and whether it carries on the task before it.
`task_text` writes a task down, `keeper` stores it, and `revisions` links it to what it overturns.
"""
