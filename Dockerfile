FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /steerway ./cmd/steerway

# Alpine has the shell that an agent's commands need.
FROM alpine:3
RUN adduser -D -u 10001 steerway && install -d -o steerway -m 700 /data /workspace
COPY --from=build /steerway /usr/local/bin/
USER 10001
ENV XDG_STATE_HOME=/data
WORKDIR /workspace
EXPOSE 7420
ENTRYPOINT ["steerway"]
CMD ["serve", "--addr", "0.0.0.0:7420", "--log-format", "json"]
