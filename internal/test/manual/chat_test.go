//go:build unix

package manual

import (
	"regexp"
	"strings"

	"github.com/steerway/steerway/internal/test/tmuxtest"
)

const prompt = "❯"

var keyPresses = regexp.MustCompile(`^\(press (.*)\)$`)

// openChat runs the command on a terminal of its own.
func (r *reader) openChat(command string) {
	r.chat = tmuxtest.Start(r.t, tmuxtest.Options{
		Command: []string{"sh", "-c", r.resolve(command)}, Dir: r.dir, Env: r.env, Columns: 100, Rows: 40,
	})
	r.awaitScreen([]string{prompt})
}

// converse types each of the block's prompts once the lines above it are on the screen.
func (r *reader) converse() {
	var wanted []string
	for _, line := range r.step.lines {
		typed, isTyped := strings.CutPrefix(line, prompt+" ")
		pressed := keyPresses.FindStringSubmatch(line)
		if !isTyped && pressed == nil {
			wanted = append(wanted, line)
			continue
		}
		r.awaitScreen(wanted)
		wanted = nil
		if isTyped {
			r.chat.Type(typed, "Enter")
		} else {
			r.chat.Press(strings.Split(pressed[1], ", ")...)
		}
		if typed == "/quit" {
			wanted = []string{"exit status 0"}
		}
	}
	r.awaitScreen(wanted)
}

// awaitScreen waits until the terminal has these lines in this order, however it has wrapped them.
// It may have other lines between them.
func (r *reader) awaitScreen(lines []string) {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	wanted := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(oneLine(r.resolve(strings.Join(lines, "…")))), "…", ".*"))
	r.await(strings.Join(lines, "\n"), r.chat.Text, func(text string) bool { return wanted.MatchString(oneLine(text)) })
}
