"""Stand-ins for services and programs that cannot run here, or cannot be made to misbehave."""
