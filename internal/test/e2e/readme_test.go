//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repository = "../../.."

func readmeBlocks(language string) (blocks []string) {
	readme := must(os.ReadFile(filepath.Join(repository, "README.md")))
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(readme, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func TestTheReadmesProgramRuns(t *testing.T) {
	u := newUser(t)
	u.write("main.go", readmeBlocks("go")[0])
	program := filepath.Join(u.dir, "program")
	if out, err := exec.Command("go", "build", "-o", program, filepath.Join(u.dir, "main.go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := exec.CommandContext(t.Context(), program)
	run.Dir = u.dir
	contains(t, string(must(run.Output())), "The steer was read in turn 1 step ", "migration")
}

// The binary stands for go run and go install, and a free port for the usual one,
// which the reader's own server may have.
func TestTheReadmesCommandsRun(t *testing.T) {
	u := newUser(t)
	ran := 0
	for line := range strings.Lines(strings.Join(readmeBlocks("sh"), "")) {
		line, _, _ = strings.Cut(strings.Replace(line, "go run ./cmd/steerway", "steerway", 1), "#")
		var args []string
		for _, word := range regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line, -1) {
			args = append(args, strings.Trim(word, `"`))
		}
		if args[0] != "steerway" {
			continue
		}
		switch ran++; args[1] {
		case "serve":
			s := u.serve(args[2:]...)
			contains(t, u.ok("console"), s.url+"/#token=")
			s.kill()
		case "chat": // it needs a terminal and a key
			u.ok(append(args[1:], "--help")...)
		default:
			s := u.serve()
			u.ok(args[1:]...)
			s.kill()
		}
	}
	equal(t, ran, 4)
}

func TestTheDocsLinkToWhatExistsAndNameRealTests(t *testing.T) {
	var tests strings.Builder
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		for _, file := range must(filepath.Glob(filepath.Join(repository, pattern, "*_test.go"))) {
			tests.Write(must(os.ReadFile(file)))
		}
	}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md", "bench/*.md", "clients/*/*.md", "examples/*/*.md"} {
		for _, page := range must(filepath.Glob(filepath.Join(repository, pattern))) {
			text := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(must(os.ReadFile(page))), "")
			for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(text, -1) {
				if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
					t.Errorf("%s: %v", page, err)
				}
			}
			for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(text, -1) {
				if !strings.Contains(tests.String(), "func "+name[1]+"(") {
					t.Errorf("%s names %s, which does not exist", page, name[1])
				}
			}
		}
	}
}
