# PostgreSQL with pgvector, for sharing memory. See docs/details/backends.md.
#   POSTGRES_PASSWORD=... docker compose up -d
services:
  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: claude
      POSTGRES_DB: memory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    # Enough for the HNSW index of 100,000 memories to stay in memory.
    command: postgres -c shared_buffers=512MB
    shm_size: 256mb
    ports:
      # For other machines, set POSTGRES_ADDRESS to this one's address on a private network.
      - ${POSTGRES_ADDRESS:-127.0.0.1}:5432:5432
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, -U, claude, -d, memory]
      interval: 10s

volumes:
  data:
