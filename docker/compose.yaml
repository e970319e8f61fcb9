# From the repository's root:
#   docker compose -f docker/compose.yaml up --build --wait
#   docker compose -f docker/compose.yaml exec pgaq cat /var/lib/pgaq/password
name: pgaq

services:
  pgaq:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    restart: unless-stopped
    environment:
      # Taken from your shell at the first start. If it is unset, the server chooses one.
      PGAQ_PASSWORD:
      # The ports are published on loopback only. Before you widen them, replace this with
      # PGAQ_TLS_CERT and PGAQ_TLS_KEY.
      PGAQ_ALLOW_PLAINTEXT: "true"
    ports:
      - "127.0.0.1:5433:5433"
      - "127.0.0.1:5480:5480"
    volumes:
      - data:/var/lib/pgaq
      - backups:/var/backups/pgaq
    # The server gives its sessions 20 seconds to end, and its store 10 to close.
    stop_grace_period: 40s
    ulimits:
      nofile: 65536
    read_only: true
    # For pgaq check and pgaq salvage.
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
  backups:
