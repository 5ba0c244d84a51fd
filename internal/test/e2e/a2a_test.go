//go:build unix

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// a2aScript calls a server with one of the A2A project's own clients.
type a2aScript struct{ interpreter, path string }

// a2aClient runs one part of a script against s.
func (u user) a2aClient(script a2aScript, s server, version, part string) *process {
	u.t.Helper()
	must(os.ReadFile(script.path)) // makes the test cache notice a change
	p := &process{t: u.t, cmd: exec.Command(script.interpreter, script.path, version, s.url, part), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = []string{"STEERWAY_TOKEN=" + u.token()}, &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		if p.kill(); u.t.Failed() {
			u.t.Log(p)
		}
	})
	return p
}

func TestA2AWithTheJavaScriptClient(t *testing.T) {
	_, err := os.Stat("testdata/a2a/node_modules/@a2a-js/sdk")
	requires(t, err, "install Node.js, and run: npm ci --prefix internal/test/e2e/testdata/a2a")
	t.Parallel()
	testA2AScript(t, a2aScript{"node", "testdata/a2a/client.mjs"})
}

func TestA2AWithThePythonClient(t *testing.T) {
	t.Parallel()
	python := cmp.Or(os.Getenv("A2A_PYTHON"), "python3")
	requires(t, exec.Command(python, "-c", "import a2a").Run(), "run: pip install a2a-sdk, and set A2A_PYTHON to that Python if it is not python3")
	testA2AScript(t, a2aScript{python, "testdata/a2a/client.py"})
}

func testA2AScript(t *testing.T, script a2aScript) {
	for _, version := range []string{"1.0", "0.3"} {
		t.Run(version, func(t *testing.T) {
			u, m := newUser(t), newModel(t, nil)
			s := u.serve(m.flags()...)
			client := u.a2aClient(script, s, version, "before")

			r := m.next()
			r.say("Reading.")
			client.prints("steered")
			r.end("stop")
			r = m.next()
			equal(t, r.said(), []string{"Review it.", "Only the tests."})
			r.say("The tests ")
			r.answer("pass.")
			m.next().say("Chapter one")
			m.next().call("run_command", `{"command":"echo shipped"}`)
			client.exits(0)

			s.kill()
			client = u.a2aClient(script, u.serve(m.flags()...), version, "after")
			r = m.next()
			contains(t, strings.Join(r.texts("tool"), ""), "shipped")
			equal(t, r.last(), "Sure, why not?")
			r.answer("Shipped.")
			client.exits(0)
		})
	}
}
