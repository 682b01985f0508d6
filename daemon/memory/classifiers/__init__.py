"""The small fitted models, and those of them that read a sentence's vector."""
