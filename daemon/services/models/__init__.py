"""Model servers, the llamafile engine and chat models."""
