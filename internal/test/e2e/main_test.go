//go:build unix

// Package e2e tests the built steerway binary, as its users run it.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	// The test cache knows of the binary's packages only through these.
	_ "github.com/steerway/steerway/internal/cli/host"
	_ "github.com/steerway/steerway/internal/cli/render"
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
	if out, err := exec.Command("go", "build", "-o", binary, commandSource).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot build the binary: %v\n%s", err, out)
		exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(exit))
}
