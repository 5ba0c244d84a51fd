services:
  postgres:
    image: postgres:17
    restart: unless-stopped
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
    restart: unless-stopped
    command:
      - serve
      - --addr=0.0.0.0:7420
      - --log-format=json
      - --model=${MODEL:-demo}
      - --base-url=${BASE_URL:-}
    environment:
      STEERWAY_DB: ${STEERWAY_DB:-postgres://steerway:${POSTGRES_PASSWORD}@postgres/steerway}
      STEERWAY_TOKEN: ${STEERWAY_TOKEN:?set it to a long random word}
      # A key is passed on only if it is set.
      ANTHROPIC_API_KEY:
      DEEPSEEK_API_KEY:
      GEMINI_API_KEY:
      MISTRAL_API_KEY:
      OLLAMA_API_KEY:
      OPENAI_API_KEY:
      OPENROUTER_API_KEY:
      STEERWAY_API_KEY:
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
