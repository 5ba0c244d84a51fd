FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /steerway ./cmd/steerway

# An agent's commands need a shell, and an init to reap what they leave behind.
FROM alpine:3
RUN apk add --no-cache tini && adduser -D -u 10001 steerway && install -d -o steerway -m 700 /data /workspace
COPY --from=build /steerway /usr/local/bin/
USER 10001
ENV XDG_STATE_HOME=/data
VOLUME /data /workspace
WORKDIR /workspace
EXPOSE 7420
ENTRYPOINT ["/sbin/tini", "--", "steerway"]
CMD ["serve", "--addr", "0.0.0.0:7420", "--log-format", "json"]
