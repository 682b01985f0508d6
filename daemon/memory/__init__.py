"""Memory: what is made of finished work, and what is given back.

`capture` turns the turn log's turns into memories of tasks. `recall` chooses what a prompt is
given. `rules` keeps the user's standing instructions.
"""
