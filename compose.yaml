services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: steerway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U steerway
      interval: 2s
      retries: 30
  one: &replica
    build: .
    environment:
      STEERWAY_DB: ${STEERWAY_DB:-postgres://steerway:${POSTGRES_PASSWORD}@postgres/steerway}
      STEERWAY_TOKEN: ${STEERWAY_TOKEN:?set it to a long random word}
    depends_on:
      postgres: {condition: service_healthy}
    volumes: [workspace:/workspace]
    stop_grace_period: 20s
    ports: ["127.0.0.1:7420:7420"]
  two:
    <<: *replica
    ports: ["127.0.0.1:7421:7420"]
volumes:
  database:
  workspace:
