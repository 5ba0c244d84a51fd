//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway/internal/test/gobuild"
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
	if err := gobuild.Program(filepath.Join(u.dir, "main.go"), program); err != nil {
		t.Fatal(err)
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

// proseOf returns a page without its blocks of code.
func proseOf(page string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(must(os.ReadFile(page))), "")
}

// anchorsOf returns the anchors that GitHub gives a page's headings. It numbers a repeated one.
func anchorsOf(page string) map[string]bool {
	anchors, punctuation := map[string]bool{}, regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(proseOf(page), -1) {
		words := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		anchor := words
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprint(words, "-", n)
		}
		anchors[anchor] = true
	}
	return anchors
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
			text := proseOf(page)
			for _, link := range regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
				target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))), link[2]
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if anchor != "" && !anchorsOf(target)[anchor] {
					t.Errorf("%s links to %s#%s, which is no heading", page, link[1], anchor)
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
