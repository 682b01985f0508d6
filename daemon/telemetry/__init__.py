"""Sending what sessions do to the user's own servers.

`mqtt`, `mongo` and `omnispindle` are the features. `streams` carries their events from a hook to
the server, through an outbox that outlasts an outage.
"""
