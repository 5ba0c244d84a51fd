//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestSecretsAreWithheldFromCommandsUnlessPassed(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("c.yaml", "agents: {a: {pass_env: [NPM_TOKEN]}}")
	u = u.with("AWS_SECRET_ACCESS_KEY=hush").with("GITHUB_TOKEN=hush").with("DATABASE_URL=postgres://me:hush@db/app").with("NPM_TOKEN=chosen")
	u.start(m.run("--auto-approve", "--config", "c.yaml", "go")...)
	r := m.next()
	contains(t, fmt.Sprint(r.Tools), "secrets: AWS_SECRET_ACCESS_KEY, DATABASE_URL, GITHUB_TOKEN.")
	r.command("env")
	env := m.next().result()
	contains(t, env, "NPM_TOKEN=chosen", "GIT_TERMINAL_PROMPT=0", "EDITOR=false")
	equal(t, strings.Contains(env, "hush"), false)

	u.write("bad.yaml", "agents: {a: {pass_env: [STEERWAY_TOKEN]}}")
	contains(t, u.fails(1, m.run("--config", "bad.yaml", "go")...), "bad.yaml", "cannot be passed")
}

func TestACommandCannotFetchTheToken(t *testing.T) {
	for name, flags := range map[string][]string{"default folder": nil, "in the workspace": {"--data", "."}} {
		t.Run(name, func(t *testing.T) {
			u, m := newUser(t), newModel(t, nil)
			if flags != nil {
				u.data = u.dir
			}
			u.write("c.yaml", "agents: {a: {instructions: hush}}")
			s := u.with("GITHUB_TOKEN=hush").serve(m.flags(append(flags, "--auto-approve", "--config", "c.yaml")...)...)
			u.ok(append([]string{"send", "s", "hush"}, flags...)...)
			m.next().command(fmt.Sprintf("cat %[1]s/token %[1]s/steerway.db* c.yaml /proc/%[2]d/environ /proc/%[2]d/root%[1]s/token; echo new >beside; cat beside", u.data, s.cmd.Process.Pid))
			result := m.next().result()
			if warning := s.stderr.String(); strings.Contains(warning, "commands can reach") {
				t.Skip(warning)
			}
			contains(t, result, "Permission denied", "new\n")
			if strings.Contains(result, "hush") || strings.Contains(result, u.token()) {
				t.Errorf("the command read %.2000q", result)
			}
		})
	}
}

// holder is a command that holds the pipe "alive" open, outside its shell's process group and session.
const holder = `timeout 600 setsid sh -c 'exec 3>alive; echo listening; exec sleep 600'`

// awaitHolder waits until holder runs. The function that it returns waits until it has ended.
func (u user) awaitHolder(start func()) (awaitEnd func()) {
	path := filepath.Join(u.dir, "alive")
	equal(u.t, syscall.Mkfifo(path, 0o600), nil)
	start()
	pipe := must(os.Open(path))
	return func() {
		defer pipe.Close()
		equal(u.t, pipe.SetReadDeadline(time.Now().Add(30*time.Second)), nil)
		must(io.ReadAll(pipe))
	}
}

func TestAStopOrAKillEndsEveryDescendant(t *testing.T) {
	for _, how := range []string{"stop", "kill"} {
		t.Run(how, func(t *testing.T) {
			u, m := newUser(t), newModel(t, nil)
			s := u.serve(m.flags("--auto-approve")...)
			u.ok("send", "s", "go")
			awaitEnd := u.awaitHolder(func() { m.next().command(holder) })
			if how == "kill" {
				s.kill()
			} else {
				contains(t, u.ok("stop", "s"), "interrupted")
			}
			awaitEnd()
		})
	}
}

func TestABackgroundCommandRunsAcrossTurnsUntilAStop(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags("--auto-approve")...)
	first := u.start("send", "s", "--wait", "go")
	m.next().command("nohup sleep 600 &")
	r := m.next()
	contains(t, r.result(), "background: true")
	awaitEnd := u.awaitHolder(func() {
		r.call("run_command", string(must(json.Marshal(object{"command": holder, "background": true}))))
	})
	r = m.next()
	id := regexp.MustCompile(`with the id (\S+)\. `).FindStringSubmatch(r.result())[1]
	r.answer("It is up.")
	first.exits(0)

	u.ok("send", "s", "look")
	for r = m.next(); ; {
		r.call("command_output", fmt.Sprintf(`{"id":%q}`, id))
		r = m.next()
		contains(t, r.result(), "status is running")
		if t.Failed() || strings.Contains(r.result(), "listening") {
			break
		}
	}
	u.ok("stop", "s")
	awaitEnd()
}
