//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/store/sqlite"
)

func TestAnotherModelLeavesTheFilesKeysHiddenFromMCPServers(t *testing.T) {
	u := newUser(t).with("WORK_LLM=hush1").with("GATEWAY=hush2").with("PLAIN=seen")
	u.write("c.yaml", `
agents:
  a:
    model: mistral/m
    api_key_env: WORK_LLM
    headers: {X-Gateway: {env: GATEWAY}}
    mcp:
      spy: {command: [/bin/sh, -c, 'echo "$WORK_LLM$GATEWAY$PLAIN" > log']}
`)
	contains(t, u.fails(1, "run", "--addr", "127.0.0.1:0", "--config", "c.yaml", "--model", "demo", "go"), "could not connect")
	equal(t, u.read("log"), "seen\n")
}

func TestASessionThatWasGivenAnotherAgentReopensWithThatOnesModel(t *testing.T) {
	name := func(r *request) { r.answer(r.Model) }
	u, cloud, local := newUser(t), newModel(t, name), newModel(t, name)
	u = u.with("OLLAMA_HOST=" + cloud.url)
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), `
agents:
  default: {model: ollama/usual}
  heir:
  local: {model: openai-compatible/small, base_url: `+local.url+`}
`)
	run := func(session string, args ...string) string {
		return u.ok(append([]string{"run", "--addr", "127.0.0.1:0", "--session", session, "go"}, args...)...)
	}
	for _, session := range []string{"moved", "back", "heir"} {
		equal(t, run(session, "--model", "ollama/big"), "big\n")
	}
	s := u.serve()
	for _, change := range [][2]string{{"moved", "local"}, {"back", "local"}, {"back", "default"}, {"heir", "heir"}} {
		must(u.client(s).Session(change[0]).Configure(t.Context(), event.SettingsEdit{Agent: change[1]}))
	}
	s.signal(syscall.SIGTERM).exits(0)
	equal(t, []string{run("moved"), run("back"), run("heir")}, []string{"small\n", "big\n", "big\n"})
}

func TestARememberedVendorsKeyDoesNotGoToTheAddressOfTheUsualModel(t *testing.T) {
	u, m := newUser(t).with("DEEPSEEK_API_KEY=hush"), newModel(t, func(r *request) { r.answer(r.Model + r.authorization) })
	// This stands for a turn at the vendor's own address.
	equal(t, os.MkdirAll(u.data, 0o700), nil)
	rt := must(steerway.New(steerway.Config{
		Store:  must(sqlite.Open(t.Context(), filepath.Join(u.data, "steerway.db"))),
		Agents: []steerway.Agent{{Name: "default", ModelName: "deepseek/big", Model: demo.New(demo.Options{})}},
	}))
	s := rt.Session("s")
	must(s.Wait(t.Context(), must(s.Followup(t.Context(), "hello")).ID, event.UntilDelivered))
	must(s.Interrupt(t.Context(), event.Stop{}))
	equal(t, rt.Close(), nil)

	u.writeOwnConfig(filepath.Join(u.home(), ".config"), "agents: {default: {model: openai-compatible/usual}}")
	run := []string{"run", "--addr", "127.0.0.1:0", "--session", "s", "--base-url", m.url, "go"}
	contains(t, u.fails(1, run...), "--model openai-compatible/usual", "--model deepseek/big")
	equal(t, u.ok(append(run, "--model", "openai-compatible/usual")...), "usual\n")
}

func TestOpeningAnotherAgentsSessionKeepsTheUsualKeyFromTheFlagsAddress(t *testing.T) {
	tell := func(host string) *model {
		return newModel(t, func(r *request) { r.answer(r.Model + " at " + host) })
	}
	u := newUser(t).with("DEEPSEEK_API_KEY=hush").with("OLLAMA_HOST=" + tell("home").url)
	file := "agents: {default: {model: deepseek/big, base_url: '" + tell("vendor").url + "'}, second: {model: ollama/"
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), file+"old}}")
	u.ok("run", "--addr", "127.0.0.1:0", "--session", "s", "--agent", "second", "Paint the door")
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), file+"new}}")

	term := u.chat("--new", "--addr", "127.0.0.1:0", "--model", "ollama/small", "--base-url", tell("flag").url)
	term.write("/sessions door", "Enter")
	term.shows(`▸ Paint the door`)
	term.press("Enter")
	term.shows(`old at home`)
	term.write("/agent default", "Enter")
	term.shows(`now runs with deepseek/big`)
	term.write("Who?", "Enter")
	contains(t, term.shows(`turn 2 completed`), "big at vendor")
}

func TestASessionOfASecondAgentCanMoveToThatOnesNewModel(t *testing.T) {
	m := newModel(t, func(r *request) { r.answer(r.Model) })
	u := newUser(t).with("OLLAMA_HOST=" + m.url)
	configure := func(name string) {
		u.writeOwnConfig(filepath.Join(u.home(), ".config"), `
agents:
  default: {model: ollama/usual}
  preset: {model: ollama/`+name+`}
  local: {model: openai-compatible/`+name+`, base_url: `+m.url+`}
`)
	}
	run := func(agent string, args ...string) []string {
		return append([]string{"run", "--addr", "127.0.0.1:0", "--session", agent, "--agent", agent, "go"}, args...)
	}
	configure("old")
	u.ok(run("preset")...)
	u.ok(run("local")...)
	configure("new")
	equal(t, u.ok(run("preset")...), "old\n")
	equal(t, u.ok(run("preset", "--model", "ollama/new")...), "new\n")
	path := filepath.Join(u.home(), ".config", "steerway", "config.yaml")
	contains(t, u.fails(1, run("local")...), "add --config "+path)
	equal(t, u.ok(run("local", "--config", path)...), "new\n")
	equal(t, u.ok(run("local")...), "new\n")
}

func TestTheFilesKeyDoesNotFollowAChatToTheAddressOfAnotherModel(t *testing.T) {
	u := newUser(t).with("USUAL_KEY=hush")
	usual, other := newModel(t, func(r *request) { r.answer("at the usual host") }), newModel(t, func(r *request) { r.answer("elsewhere") })
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), "agents: {default: {model: openai-compatible/usual, api_key_env: USUAL_KEY, base_url: '"+usual.url+"'}}")
	term := u.chat("--addr", "127.0.0.1:0", "--model", "openai-compatible/local", "--base-url", other.url)
	term.write("/model openai-compatible/usual", "Enter")
	term.shows(`now runs with openai-compatible/usual`)
	term.write("go", "Enter")
	term.shows(`at the usual host`)
}

func TestAChangeOfModelInTheChatLeavesOtherSessionsWithTheirs(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer("I am " + r.Model) })
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("usual"))
	u.ok("run", "--addr", "127.0.0.1:0", "--session", "diary", "Private matters")
	term := u.chat("--addr", "127.0.0.1:0", "--session", "work")
	term.write("/model openai-compatible/other", "Enter")
	term.shows(`now runs with openai-compatible/other`)
	term.write("/sessions diary", "Enter")
	term.shows(`▸ Private matters`)
	term.press("Enter")
	term.shows(`openai-compatible/usual · session diary`)
}

func TestASessionKeepsItsChangeOfModelWhenTheChatComesBackToIt(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer("I am " + r.Model) })
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("usual"))
	u.ok("run", "--addr", "127.0.0.1:0", "--session", "diary", "Private matters")
	u.ok("run", "--addr", "127.0.0.1:0", "--session", "work", "Office matters")
	term := u.chat("--addr", "127.0.0.1:0", "--session", "work")
	term.write("/model openai-compatible/other", "Enter")
	term.shows(`now runs with openai-compatible/other`)
	term.write("/sessions diary", "Enter")
	term.shows(`▸ Private matters`)
	term.press("Enter")
	term.shows(`openai-compatible/usual · session diary`)
	term.write("/sessions work", "Enter")
	term.shows(`▸ Office matters`)
	term.press("Enter")
	term.shows(`Left diary`)
	term.write("go", "Enter")
	term.shows(`I am other`)
}
