package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

func Example() {
	check(demo(context.Background(), os.Stdout))
	// Output:
	// you (followup): Release to production.
	// agent: I will test, then deploy.
	//   wants run_tests {}
	//   wants deploy {"env":"production"}
	// you (steer): Wait, staging only.
	//   run_tests: completed
	//   deploy: skipped
	// agent: Staging it is.
	//   wants deploy {"env":"staging"}
	//   deploy: completed
	// agent: Deployed to staging.
	// turn completed
}

func TestServeHasTheConsoleAndTheAgent(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	dir, done := t.TempDir(), make(chan error)
	go func() {
		err := serve(ctx, "127.0.0.1:0", dir, out)
		out.CloseWithError(err)
		done <- err
	}()
	defer func() {
		stop()
		check(<-done)
	}()
	base, token, _ := strings.Cut(strings.TrimSpace(must(bufio.NewReader(printed).ReadString('\n'))), "#token=")

	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "", "", "<title>"},
		{"POST", "api/chat", `{"message": "To staging."}`, "Deployed to staging."},
	} {
		request := must(http.NewRequestWithContext(ctx, c.method, base+c.path, strings.NewReader(c.body)))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(err)
		body := must(io.ReadAll(response.Body))
		response.Body.Close()
		if !strings.Contains(string(body), c.want) {
			t.Errorf("%s /%s gave %s: %s", c.method, c.path, response.Status, body)
		}
	}
}
