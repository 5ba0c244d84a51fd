//go:build unix

package workspace

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/steerway/steerway"
)

var waived = map[string]bool{
	"go test": true, "go test ./... -run=X": true, " \tgo   test\n": true, "git status": true,
	`"go" te'st'`: true, `g\o test`: true, `go test 'a; $b *' "c | \$d \e {}" '' é`: true,
	`go test \* \; a\ b HEAD~1 a#b`: true, "go test 'a\nb'": true,

	"": false, "go": false, "go testing": false, "go vet": false, "GO test": false, "./go test": false, "'go test'": false,
	"go test; true": false, "go test && true": false, "go test | cat": false, "go test\ntrue": false, "go test &": false,
	"! go test": false, "(go test)": false, "{ go test; }": false, "A=b go test": false, "A=b": false,
	"go test >x": false, ">x go test": false, "go 2>&1 test": false, "go test <x": false, "go test <<E\nE": false, "go test &>x": false,
	"go test $A": false, `go test "$A"`: false, "go test $(true)": false, "go test `true`": false, "go test $((1))": false,
	"go test $'a'": false, `go test $"a"`: false, `go test "$[1]"`: false, "go test <(true)": false,
	"go test *": false, "go test a?": false, "go test [a]": false, "go test {a,b}": false, "go test ~": false, "go test a=~": false,
	"go test # a": false, "go test # \\\ntrue": false, "go\rtest": false, "go test \\\r\ntrue": false, "go te\x00st": false,
	"go test 'a": false, `go test \`: false,
}

func TestAllow(t *testing.T) {
	tool, err := commandTool(Options{Allow: []string{"go test", " git  'status'\r\n"}})
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range waived {
		input, _ := json.Marshal(commandInput{Command: command})
		if got := !tool.Approval(steerway.Proposal{Input: input}); got != want {
			t.Errorf("%q: waived is %v", command, got)
		}
	}
	// The tool would run the last of two keys, in any letter case.
	for _, input := range []string{`{"command":"go test","command":"true"}`, `{"command":"go test","COMMAND":"true"}`, `{"command":1}`, `null`} {
		if !tool.Approval(steerway.Proposal{Input: json.RawMessage(input)}) {
			t.Errorf("%s needs no approval", input)
		}
	}
	for _, entry := range []string{"", " ", "go *", "go test; true", "A=b go", "go '", "“go test”"} {
		if _, err := Tools(Options{Allow: []string{entry}}); err == nil || !strings.Contains(err.Error(), "allow entry") {
			t.Errorf("the entry %q gave %v", entry, err)
		}
	}
}

// Real shells must see the very words that a waived command was judged by.
func FuzzAllow(f *testing.F) {
	for command := range waived {
		f.Add(command)
	}
	shells := []string{"/bin/sh"}
	if bash, err := exec.LookPath("bash"); err == nil {
		shells = append(shells, bash)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, command string) {
		// With no slash and no PATH, a wrong verdict reaches nothing outside dir.
		command = strings.ReplaceAll(command, "/", "_")
		if !(allowList{{"go"}}).waives(command) {
			return
		}
		words, _ := plainWords(command)
		for _, shell := range shells {
			cmd := exec.CommandContext(t.Context(), shell, "-c", `go() { printf '%s\0' go "$@"; }`+"\n"+command)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "HOME=" + dir}
			if got, err := cmd.CombinedOutput(); err != nil || string(got) != strings.Join(words, "\x00")+"\x00" {
				t.Errorf("%s took %q as %q, %v; want %q", shell, command, got, err, words)
			}
		}
	})
}
