"""Reading a turn's words: cleaning them, and finding pastes, errors and corrections."""
