//go:build unix

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

const prompt = "❯"

var keyPresses = regexp.MustCompile(`^\(press (.*)\)$`)

// openChat runs the command in a tmux server of its own.
func (r *reader) openChat(command string) {
	requires(r.t, "tmux")
	dir := must(os.MkdirTemp("", "tmux")) // a socket's path must be short
	socket := filepath.Join(dir, "socket")
	r.tmuxSocket = socket
	pane := r.tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", "100", "-y", "40", "-c", r.dir,
		"sh", "-c", r.resolve(command)+`; echo "exit status $?"; exec cat`)
	r.t.Cleanup(func() {
		_ = syscall.Kill(-must(strconv.Atoi(strings.TrimSpace(pane))), syscall.SIGKILL)
		_ = exec.Command("tmux", "-S", socket, "kill-server").Run() // it may have ended with its pane
		_ = os.RemoveAll(dir)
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
			r.tmux("send-keys", "-l", "--", typed, ";", "send-keys", "Enter")
		} else {
			r.tmux(append([]string{"send-keys"}, strings.Split(pressed[1], ", ")...)...)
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
	screen := func() string { return r.tmux("capture-pane", "-p", "-S", "-") }
	r.await(strings.Join(lines, "\n"), screen, func(text string) bool { return wanted.MatchString(oneLine(text)) })
}

func (r *reader) tmux(args ...string) string {
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", r.tmuxSocket}, args...)...)
	cmd.Env = r.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.fail("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}
