"""What more than one feature needs."""
