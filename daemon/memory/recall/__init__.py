"""What a prompt is given: `chances` says how likely each hit is to help, and `choosing` picks."""
