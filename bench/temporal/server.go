package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

var dynamicConfig = []string{
	"system.enableActivityEagerExecution=true",
	"frontend.enableServerVersionCheck=false",
	"frontend.rps=1000000",
	"frontend.namespaceRPS=1000000",
	"frontend.namespaceCount=100000",
	"frontend.persistenceMaxQPS=1000000",
	"history.rps=1000000",
	"history.persistenceMaxQPS=1000000",
	"history.maximumSignalsPerExecution=1000000",
	// By default tasks are looked for 20 times a second, so each would wait up to 50 ms.
	"history.transferProcessorMaxPollRPS=1000000",
	"history.transferProcessorMaxPollHostRPS=1000000",
	"matching.rps=1000000",
	"matching.persistenceMaxQPS=1000000",
	// One worker needs one partition, and more would forward its tasks between them.
	"matching.numTaskqueueReadPartitions=1",
	"matching.numTaskqueueWritePartitions=1",
}

// startServer keeps its state in a SQLite file and syncs each commit, as the other
// systems do. By default the development server would keep it in memory.
func startServer(program string) (address string, stop func() error, err error) {
	if program, err = exec.LookPath(program); err != nil {
		return "", nil, fmt.Errorf("%w; install conda-forge's temporalio-cli, and name its program with -temporal", err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	if err := free.Close(); err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "steerway-bench-temporal")
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command(program, "server", "start-dev", "--headless", "--log-level", "never",
		"--ip", "127.0.0.1", "--port", fmt.Sprint(free.Addr().(*net.TCPAddr).Port),
		"--db-filename", filepath.Join(dir, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL")
	for _, setting := range dynamicConfig {
		cmd.Args = append(cmd.Args, "--dynamic-config-value", setting)
	}
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir, "TEMPORAL_VERSION_CHECK_DISABLED=1"}, os.Stderr
	if err := cmd.Start(); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	return free.Addr().String(), func() error {
		// Its data is thrown away, so how it ends does not matter.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return os.RemoveAll(dir)
	}, nil
}
