"""What earlier work leaves for later: commands that still fail, and what made others pass."""
