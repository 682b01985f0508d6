"""Features that stop or change what Claude is about to do.

Each guard of tool calls returns findings, which `verdicts` turns into one answer and `decision_log`
records. `explain` shows what they would say. `stop_guard` judges the end of a turn instead.
"""
