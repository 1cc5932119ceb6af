# PostgreSQL, the scheduler, the page and a mail catcher. docs/operations.md has the steps.
name: systemic-risk-monitor

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates

x-environment: &environment
  MONITOR_DATABASE_URL: postgresql://monitor@database/monitor
  # Beside the URL, in which many characters would need escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  MONITOR_SMTP_URL: ${MONITOR_SMTP_URL-smtp://mail:1025}

x-monitor: &monitor
  <<: *confined
  build: .
  init: true
  user: ${HOME_OWNER:-1000:1000}
  env_file:
    - path: .env
      required: false
  volumes:
    - type: bind
      source: ./home
      target: /data
      bind:
        create_host_path: false # Docker would make it root's
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    <<: *confined
    image: postgres:18
    user: postgres
    shm_size: 256mb
    stop_grace_period: 90s
    environment:
      POSTGRES_USER: monitor
      POSTGRES_DB: monitor
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      # By TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=monitor]
      interval: 10s
      start_period: 60s

  scheduler:
    <<: *monitor
    command: [monitor, serve]
    stop_grace_period: 40s # twice stop_seconds
    environment: *environment
    healthcheck:
      test: [CMD, monitor, serve, --check]
      interval: 30s
      start_period: 60s

  page:
    <<: *monitor
    command: [monitor, ui, --port, "8501"]
    environment:
      <<: *environment
      # The published port is the proxy here. Set up sign-in before you widen it.
      MONITOR_PAGE_ADDRESS: 0.0.0.0
      MONITOR_PAGE_TRUSTED_PROXY: "true"
      MONITOR_PAGE_PROXY_ROLE: ${MONITOR_PAGE_PROXY_ROLE:-analyst}
    ports:
      - 127.0.0.1:8501:8501
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8501/_stcore/health", trust_env=False).raise_for_status()
      interval: 30s
      start_period: 60s

  mail:
    <<: *confined
    image: axllent/mailpit:v1.29.5
    user: "65534:65534"
    environment:
      MP_DISABLE_VERSION_CHECK: "true"
      MP_SMTP_DISABLE_RDNS: "true"
    ports:
      - 127.0.0.1:8025:8025
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 30s

volumes:
  database:
