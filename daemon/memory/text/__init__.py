"""Reading and writing memories' words: queries, sentences, excerpts and what is shown. Pure."""
