"""From the turn log's turns to one memory for each task.

`store_turn` is the way in. It has `placement` decide whether a turn is a chore or carries on a
task, and `task_text` write the task down. Afterwards `reconcile` merges repeats, and `revisions`
links a task to what it overturns. For an import, `imported_turns` has that done oldest first.
"""
