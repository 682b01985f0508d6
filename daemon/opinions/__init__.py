"""Second opinions from other models.

`advisor`, `consultants` and `caliber_proxy` all run the loop in `agent`, whose tools can only read
the project. `caliber_hook` runs Caliber at each commit.
"""
