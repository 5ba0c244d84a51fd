//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	examples = flag.String("examples", "5", "how many random requests Schemathesis makes of each route")
	seed     = flag.String("seed", "1", "what Schemathesis draws its requests from")
)

func TestSchemathesisFindsNoFaultAndNoReplyOutsideTheDocument(t *testing.T) {
	program, err := exec.LookPath("schemathesis")
	requires(t, err, "run: pip install schemathesis")
	u := newUser(t)
	u.write("steerway.yaml", "agents:\n  default: {model: demo, tools: [read_file, ask_human]}\n")
	s := u.serve("--config", "steerway.yaml")

	cmd := exec.CommandContext(t.Context(), program, "run", s.url+"/openapi.json", "--header", "Authorization: Bearer "+u.token(),
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
		"--phases", "fuzzing", "--max-examples", *examples, "--seed", *seed, "--no-color",
		"--request-timeout", fmt.Sprint(patience.Seconds()), "--suppress-health-check", "too_slow", // a busy machine is no fault
		"--exclude-operation-id", "resumeAISDKChat", // it lasts as long as the turn
		"--exclude-operation-id", "followEvents", "--exclude-operation-id", "followView") // these never end; server's tests hold their frames to the document
	cmd.Dir = u.dir
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "STEERWAY_URL="+s.url, "STEERWAY_TOKEN="+u.token(),
		"SCHEMATHESIS_HOOKS="+must(filepath.Abs("testdata/schemathesis/hooks.py")))
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Errorf("%v\n%v", err, s)
	}
}
