//go:build unix

// Package e2e tests the built steerway binary, as its users run it.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway/internal/test/gobuild"
	"github.com/steerway/steerway/internal/test/pgtest"
)

const commandSource = "../../../cmd/steerway"

var binary string

func TestMain(m *testing.M) {
	if word := os.Getenv(mcpVariable); word != "" {
		_ = mcpServer(word).Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
		return
	}
	dir, err := os.MkdirTemp("", "steerway-e2e-")
	if err != nil {
		panic(err)
	}
	exit := func(status int) {
		_ = os.RemoveAll(dir)
		os.Exit(status)
	}
	binary = filepath.Join(dir, "steerway")
	if err := gobuild.Program(commandSource, binary); err != nil {
		fmt.Fprintln(os.Stderr, err)
		exit(1)
	}
	// These tests mostly wait for other processes, so one for each core would leave a small
	// machine idle. The command line is read later, and -parallel there still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(pgtest.Main{M: m}, goleak.Cleanup(exit))
}
