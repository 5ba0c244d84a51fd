//go:build unix

// Package manual follows the tutorial and the guides as a reader would, with the real binary.
// It runs the commands in their Markdown, and checks the output that they show.
//
// In a block of the language "console", a line that begins with "$ " is a command, and the
// lines below it are its whole output. It must succeed, unless it ends in "# exits with N"
// or in "# until Ctrl-C". A server and a chat go on running beside the later commands.
// In any block, "…" stands for any text, and alone on a line for any lines.
//
// A comment of the form <!-- test: WORD --> says what to do with the next block:
//
//	chat         Type the lines "❯ TEXT" and "(press KEY, KEY)" into the open chat, and wait for the others.
//	save PATH    Write the block to that file.
//	quotes PATH  Check that this file of the repository, which has tests of its own, has these lines.
//	skip REASON  Leave the block alone.
//
// Two comments need no block:
//
//	kill  Kill the commands that still run, such as the server.
//	part  Begin a part that needs only what comes before the page's first part. The demo model
//	      writes at a person's speed, so the parts run side by side, unless -serial is given.
//
// STEERWAY_BIN names a binary to use in place of building one.
package manual

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway/internal/test/gobuild"
	"github.com/steerway/steerway/internal/test/pgtest"
)

const repository = "../../.."

var serial = flag.Bool("serial", false, "follow each page from top to bottom, with one server")

func TestMain(m *testing.M) { os.Exit(pgtest.Main{M: m}.Run()) }

func TestTheTutorialAndTheGuidesDoWhatTheyShow(t *testing.T) {
	binary := steerwayBinary(t)
	guides := must(filepath.Glob(filepath.Join(repository, "docs/guides/*.md")))
	if len(guides) == 0 {
		t.Fatal("there are no guides")
	}
	// The parts mostly wait, and t.Parallel would run only one for each core.
	var running sync.WaitGroup
	for _, page := range append(guides, filepath.Join(repository, "docs/tutorial.md")) {
		for i, part := range splitParts(readSteps(t, page)) {
			running.Go(func() {
				t.Run(fmt.Sprintf("%s/%d", filepath.Base(page), i+1), func(t *testing.T) {
					r, began := newReader(t, binary), time.Now()
					for _, s := range part {
						r.follow(s)
						t.Log(s.place, "done after", time.Since(began).Round(time.Millisecond))
					}
				})
			})
		}
	}
	running.Wait()
}

// splitParts returns the steps of each part, after the steps that all parts need.
func splitParts(steps []step) (parts [][]step) {
	var setup []step
	for _, s := range steps {
		switch {
		case s.action == "part" && *serial:
		case s.action == "part":
			parts = append(parts, slices.Clone(setup))
		case parts == nil:
			setup = append(setup, s)
		default:
			parts[len(parts)-1] = append(parts[len(parts)-1], s)
		}
	}
	if parts == nil {
		return [][]step{setup}
	}
	return parts
}

func steerwayBinary(t *testing.T) string {
	const source = repository + "/cmd/steerway"
	gobuild.WatchSources()
	if given := os.Getenv("STEERWAY_BIN"); given != "" {
		return must(filepath.Abs(must(exec.LookPath(given))))
	}
	binary := filepath.Join(t.TempDir(), "steerway")
	if err := gobuild.Program(source, binary); err != nil {
		t.Fatal(err)
	}
	return binary
}

// requires skips a test whose program is missing. CI must have it.
func requires(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("install %s to follow the rest of this page", program)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
