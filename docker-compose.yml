# See docs/docker.md. What is fuzzed is set in deploy/tokfuzz.toml.
name: tokfuzz

x-service: &service
  build: .
  # Reaps the hosts that crash, and hands SIGTERM on.
  init: true
  # Whatever the exit status: a campaign ends with 1 when it has findings, and the next one resumes it.
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-campaign: &campaign
  <<: *service
  # Shrinking that is under way may take 30 s.
  stop_grace_period: 60s
  environment:
    - HF_TOKEN
    - TOKFUZZ_API_KEY
  volumes:
    - ./deploy/tokfuzz.toml:/data/tokfuzz.toml:ro
    - corpus:/data/corpus
    - crashes:/data/crashes
    - cache:/home/tokfuzz/.cache

services:
  campaign:
    <<: *campaign
    command: tokfuzz run ${TOKFUZZ_ARGS:-}

  datasette:
    <<: *service
    # Datasette refuses a file that does not exist, and only a campaign may create it.
    command:
      - sh
      - -c
      - >-
        until [ -s crashes/findings.db ]; do sleep 1; done;
        exec datasette serve crashes/findings.db
        --host ${TOKFUZZ_BIND:-0.0.0.0} --port ${TOKFUZZ_DATASETTE_PORT:-8001}
        --metadata datasette/metadata.yml --static assets:datasette/static
        --plugins-dir datasette/plugins
        --setting suggest_facets off --setting truncate_cells_html 600
    ports:
      - 127.0.0.1:${TOKFUZZ_DATASETTE_PORT:-8001}:${TOKFUZZ_DATASETTE_PORT:-8001}
    volumes:
      - ./deploy/datasette:/data/datasette:ro
      # Datasette opens the database read-only, but a reader of a WAL database needs to make files beside it.
      - crashes:/data/crashes

  coordinator:
    <<: *campaign
    profiles: [cluster]
    command: >-
      tokfuzz run --scheduler tcp://${TOKFUZZ_SCHEDULER_HOST:-scheduler}:${TOKFUZZ_SCHEDULER_PORT:-8786}
      ${TOKFUZZ_ARGS:-}
    depends_on: [scheduler, worker]
    networks: [cluster]

  # A Dask cluster runs any code that it is sent, so it has its own network and publishes no port.
  scheduler:
    <<: *service
    profiles: [cluster]
    command: >-
      dask scheduler --host ${TOKFUZZ_BIND:-0.0.0.0} --port ${TOKFUZZ_SCHEDULER_PORT:-8786}
      --no-dashboard --dashboard-address 127.0.0.1:0
    networks: [cluster]

  worker:
    <<: *service
    profiles: [cluster]
    command: >-
      dask worker tcp://${TOKFUZZ_SCHEDULER_HOST:-scheduler}:${TOKFUZZ_SCHEDULER_PORT:-8786}
      --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    networks: [cluster]
    deploy:
      replicas: ${TOKFUZZ_WORKERS:-2}

networks:
  cluster:

volumes:
  corpus:
  crashes:
  cache:
