//go:build unix

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/internal/test/tmuxtest"
)

// patience bounds every wait, so that a hang fails with what was seen.
const patience = 60 * time.Second

// What the pages write for things that differ in each run.
const (
	pageHome     = "/home/you"
	pageServer   = "127.0.0.1:7420"
	pageModel    = "http://127.0.0.1:8080/v1"
	pageDatabase = "postgres://steerway:PASSWORD@db.internal/steerway"
)

var (
	questionID  = regexp.MustCompile(`\bq\d+-[0-9a-f]{8}\b`)
	exitComment = regexp.MustCompile(`# exits with (\d+)$`)
	addrFlag    = regexp.MustCompile(`--addr (\S+)`)
	listening   = regexp.MustCompile(`listening on http://(\S+)\n`)
)

// reader is a person with an empty home folder, who does what a page says.
type reader struct {
	t *testing.T
	// step is the one being followed.
	step step
	// dir and env are the shell's folder and exported variables, which last from command to command.
	dir string
	env []string
	// actual has, for a text on the page such as an address, what it is in this run.
	actual map[string]string
	// running are the commands that were left running.
	running []*exec.Cmd
	// chat is the terminal of the latest chat.
	chat *tmuxtest.Pane
}

func newReader(t *testing.T, binary string) *reader {
	home, bin := t.TempDir(), t.TempDir()
	r := &reader{
		t: t, dir: home,
		env:    []string{"HOME=" + home, "LANG=C.UTF-8", "PATH=" + bin + ":" + os.Getenv("PATH")},
		actual: map[string]string{pageHome: home, pageModel: startModel(t)},
	}
	r.check(os.Symlink(binary, filepath.Join(bin, "steerway")))
	return r
}

func (r *reader) follow(s step) {
	switch r.step = s; s.action {
	case "run":
		r.run()
	case "chat":
		r.converse()
	case "save":
		path := strings.Replace(s.argument, "~", r.actual[pageHome], 1)
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.dir, path)
		}
		r.check(os.MkdirAll(filepath.Dir(path), 0o700))
		r.check(os.WriteFile(path, []byte(r.resolve(strings.Join(s.lines, "\n")+"\n")), 0o600))
	case "quotes":
		source, err := os.ReadFile(filepath.Join(repository, s.argument))
		r.check(err)
		if !regexp.MustCompile(pattern(s.lines)).MatchString(tidy(string(source))) {
			r.fail("%s does not have these lines:\n%s", s.argument, strings.Join(s.lines, "\n"))
		}
	case "kill":
		for _, process := range r.running {
			kill(process)
		}
	case "skip":
	default:
		r.fail("%q is not a test comment", s.action)
	}
}

func (r *reader) run() {
	command := r.step.argument
	for _, program := range []string{"curl", "openssl"} {
		if strings.Contains(command, program+" ") {
			requires(r.t, program)
		}
	}
	if strings.Contains(command, pageDatabase) {
		r.actual[pageDatabase] = "'" + pgtest.URL(r.t) + "'"
	}
	switch {
	case strings.HasPrefix(command, "steerway serve"):
		r.serve(command)
	case strings.HasPrefix(command, "steerway chat"):
		r.openChat(command + " --addr 127.0.0.1:0")
	case strings.HasSuffix(command, "# until Ctrl-C"):
		r.await(strings.Join(r.step.lines, "\n"), r.start(command), r.isShown)
	default:
		r.runToEnd(command)
	}
}

func (r *reader) runToEnd(command string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	envFile := filepath.Join(r.t.TempDir(), "env")
	shell := r.shell(ctx, r.resolve(command)+"\nstatus=$?; env -0 >'"+envFile+"'; exit $status")
	out, err := shell.CombinedOutput()
	wanted := 0
	if comment := exitComment.FindStringSubmatch(command); comment != nil {
		wanted = must(strconv.Atoi(comment[1]))
	}
	if shell.ProcessState.ExitCode() != wanted {
		r.fail("%s\nshould exit with %d: %v\n%s", command, wanted, err, out)
	}

	// The reader copies a question's id from the output that first shows it.
	shown, printed := questionID.FindString(strings.Join(r.step.lines, "\n")), questionID.Find(out)
	if shown != "" && printed != nil && r.actual[shown] == "" {
		r.actual[shown] = string(printed)
	}
	if !r.isShown(string(out)) {
		r.t.Errorf("%s: %s\nprinted:\n%s\nbut the page shows:\n%s", r.step.place, command, out, strings.Join(r.step.lines, "\n"))
	}

	r.env = strings.Split(strings.TrimSuffix(string(must(os.ReadFile(envFile))), "\x00"), "\x00")
	for _, variable := range r.env {
		if dir, found := strings.CutPrefix(variable, "PWD="); found {
			r.dir = dir
		}
	}
}

// serve starts a server on a free port, since the page's port may be in use.
func (r *reader) serve(command string) {
	address := pageServer
	if flag := addrFlag.FindStringSubmatch(command); flag != nil {
		address = flag[1]
	}
	command = addrFlag.ReplaceAllString(strings.TrimSuffix(command, " &"), "")
	printed := r.start(command + " --addr 127.0.0.1:0")
	r.await("that the server listens", printed, listening.MatchString)
	r.actual[address] = listening.FindStringSubmatch(printed())[1]
	r.await(strings.Join(r.step.lines, "\n"), printed, r.isShown)
}

// start leaves a command running, and returns a function that reads its output so far.
func (r *reader) start(command string) (printed func() string) {
	log := must(os.Create(filepath.Join(r.t.TempDir(), "log")))
	defer log.Close()
	process := r.shell(r.t.Context(), "exec "+r.resolve(command))
	process.Stdout, process.Stderr = log, log
	r.check(process.Start())
	r.t.Cleanup(func() { kill(process) })
	r.running = append(r.running, process)
	return func() string { return string(must(os.ReadFile(log.Name()))) }
}

func kill(process *exec.Cmd) {
	_ = process.Process.Kill() // it may have ended
	_ = process.Wait()         // its error is the kill
}

func (r *reader) shell(ctx context.Context, script string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Env, shell.WaitDelay = r.dir, r.env, patience
	return shell
}

// isShown reports whether the page shows this as the present command's whole output.
func (r *reader) isShown(output string) bool {
	lines := slices.Clone(r.step.lines)
	for i, line := range lines {
		lines[i] = r.resolve(line)
	}
	return regexp.MustCompile(`^` + pattern(lines) + `$`).MatchString(tidy(output))
}

// resolve puts this run's addresses, folders and ids in the place of the page's.
func (r *reader) resolve(text string) string {
	for shown, actual := range r.actual {
		text = strings.ReplaceAll(text, shown, actual)
	}
	return text
}

// await reads another process's output until it is as wanted.
func (r *reader) await(wanted string, read func() string, holds func(string) bool) {
	poll := time.NewTicker(40 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		text := read()
		if holds(text) {
			return
		}
		if time.Now().After(deadline) {
			r.fail("waited for:\n%s\nand saw:\n%s", wanted, text)
		}
	}
}

func (r *reader) check(err error) {
	if err != nil {
		r.fail("%v", err)
	}
}

func (r *reader) fail(format string, args ...any) {
	r.t.Fatalf("%s: %s", r.step.place, fmt.Sprintf(format, args...))
}
