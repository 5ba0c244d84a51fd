package main

import (
	"log/slog"
	"os"
	"time"

	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/telemetry"
)

// operationFlags are those of a server that stays.
type operationFlags struct {
	LogLevel       slog.Level    `default:"info" placeholder:"LEVEL" help:"The least that is logged: debug, info (the default), warn or error."`
	LogFormat      string        `type:"word" default:"text" enum:"text,json" placeholder:"FORMAT" help:"How logs are written: text (the default) or json."`
	MetricsAddr    string        `placeholder:"HOST:PORT" help:"Also serve /metrics there, with no token."`
	OTLPEndpoint   string        `name:"otlp-endpoint" placeholder:"URL" help:"Send traces to this collector, by OTLP over HTTP. Default: $$OTEL_EXPORTER_OTLP_ENDPOINT."`
	Concurrency    int           `placeholder:"N" help:"How many turns this server runs at once (default: 10000)."`
	Memory         int64         `type:"memory" placeholder:"SIZE" help:"How much memory this server may use, such as 2GiB (default: the lowest limit that the system sets)."`
	EraseIdleAfter time.Duration `type:"age" placeholder:"AGE" help:"Erase a session that has been idle for so long, such as 30d or 12h (default: never)."`
}

func (f operationFlags) apply(opts *host.Options) error {
	if f.Concurrency < 0 {
		return exitWith(exitUsage, "--concurrency cannot be negative; give a number such as 100")
	}
	tracesURL, err := telemetry.TracesURL(f.OTLPEndpoint)
	if err != nil {
		return exitWith(exitUsage, "%v", err)
	}
	opts.Concurrency, opts.MetricsAddr, opts.OTLPEndpoint = f.Concurrency, f.MetricsAddr, tracesURL
	opts.EraseIdleAfter, opts.Memory = f.EraseIdleAfter, f.Memory
	level := &slog.HandlerOptions{Level: f.LogLevel}
	opts.Logger = slog.New(slog.NewTextHandler(os.Stderr, level))
	if f.LogFormat == "json" {
		opts.Logger = slog.New(slog.NewJSONHandler(os.Stderr, level))
	}
	return nil
}
