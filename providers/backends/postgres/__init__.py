"""PostgreSQL with pgvector: whole records, shared between machines."""
