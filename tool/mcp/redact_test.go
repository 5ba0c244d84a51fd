package mcp

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

// The test writes the command's output itself, since explain waits only so
// long for a pipe.
func TestEnvSecretsReachNoError(t *testing.T) {
	t.Setenv("OWN", "s3cret-own")
	dsn := strings.Repeat("s3cret", 20)
	c, err := startCommand(Options{Command: []string{os.Args[0]}, HideEnv: []string{"OWN"}, Env: map[string]string{
		"FIXTURE": "server", "LEVEL": "debug", "COUNT": "1", "DSN": dsn, "DB_PASS": "hunter2", "AUTH": "token=s3cret-own",
	}})
	if err != nil {
		t.Fatal(err)
	}
	c.close(nil)
	// One secret comes in two writes, and lies across the start of what is shown.
	fmt.Fprint(&c.stderr, dsn[:50])
	fmt.Fprint(&c.stderr, dsn[50:], strings.Repeat(".", maxRemark-50), "debug 1 hunter2 s3cret-own")
	fmt.Fprint(&c.stray, "usage: ", dsn)
	got := c.explain(errors.New("refused " + dsn)).Error()
	for _, want := range []string{"refused [hidden]", "usage: [hidden]", "[hidden]...", "...debug 1 [hidden] [hidden]"} {
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Fatalf("the error is %q, want %q and no secret", got, want)
		}
	}
}

func TestAServerMayQuoteAPartOfItsURL(t *testing.T) {
	opts := Options{URL: "https://ann:s3cret-pw@host/s/s3cret%3D/mcp?api_key=s3cret-key&features=database"}
	got := opts.redact("no /s/s3cret=/mcp, key s3cret-key or password s3cret-pw in the database")
	if want := "no [hidden], key [hidden] or password [hidden] in the database"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
