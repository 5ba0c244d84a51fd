package workspace_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/tool/workspace"
)

// guarded returns a session that protects paths in its workspace, or skips the
// test on a system that cannot.
func guarded(t *testing.T, files map[string]string, protect ...string) session {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	s := newSession(t, files)
	for _, name := range protect {
		s.opts.Protect = append(s.opts.Protect, s.path(name))
	}
	exposure, err := workspace.CommandExposure(s.opts)
	must(t, err)
	if exposure != "" {
		t.Skip(exposure)
	}
	return s
}

// cannot runs commands that must fail, and must not show the word "hush".
func (s session) cannot(commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		out, err := s.call(s.t.Context(), "run_command", args{"command": command})
		if err == nil || !strings.Contains(err.Error(), "exit status") || strings.Contains(out, "hush") {
			s.t.Errorf("%s gave %.200q, %v", command, out, err)
		}
	}
}

func (s session) stillHas(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.path(name)); string(got) != want {
		s.t.Errorf("%s has %q, %v", name, got, err)
	}
}

func TestACommandCannotReachProtectedPaths(t *testing.T) {
	s := guarded(t, map[string]string{"a/b/data/token": "hush", "c.yaml": "hush", "real/d.yaml": "hush"},
		"a/b/data", "a/b/data/token", "c.yaml", "link.yaml", "later.db", "later")
	must(t, os.Symlink("real/d.yaml", s.path("link.yaml")))
	s.cannot(
		"cat a/b/data/token", "cat c.yaml", "cat link.yaml", "cat real/d.yaml", "ln c.yaml hard && cat hard",
		"echo x >c.yaml", "rm c.yaml", "touch a/b/data/new", "echo x >later.db", "touch later/new",
		"mv a z", "mv a/b a/z", "mv real z", "rm link.yaml", "umount c.yaml", "unshare -Urm umount c.yaml",
		fmt.Sprintf("cat /proc/%d/root%s", os.Getpid(), s.path("c.yaml")),
	)
	s.gives("run_command", args{"command": "echo new >a/b/beside && ln a/b/beside linked && mkdir x && mv linked x && cat x/linked"}, "new\n")
	s.stillHas("c.yaml", "hush")
	for _, name := range []string{"later.db", "later"} {
		if _, err := os.Lstat(s.path(name)); err == nil {
			t.Errorf("the placeholder %s was left behind", name)
		}
	}
	s.workspace = "a/b/data"
	s.refuses("run_command", args{"command": "cat token"}, "which is protected")
}

func TestACommandCannotLookIntoOtherProcesses(t *testing.T) {
	s := guarded(t, nil)
	other := exec.CommandContext(t.Context(), "sleep", "600")
	other.Env = []string{"WORD=hush"}
	must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() })
	for _, pid := range []any{os.Getpid(), other.Process.Pid, "$PPID"} {
		s.cannot(fmt.Sprintf("wc -c </proc/%v/environ", pid), fmt.Sprintf("true </proc/%v/mem", pid))
	}
}

func TestAFileThatIsSavedDuringACommandIsProtectedAgain(t *testing.T) {
	s := guarded(t, map[string]string{"c.yaml": "old", "saved": "new"}, "c.yaml")
	s.opts.CommandTimeout = 30 * time.Second
	s.output = onOutput(func([]byte) { _ = os.Rename(s.path("saved"), s.path("c.yaml")) })
	s.run("run_command", args{"command": "echo began; while [ -e saved ] || cat c.yaml >/dev/null 2>&1; do sleep 0.01; done"})
	s.stillHas("c.yaml", "new")
}

func TestGitWorksBesideAProtectedFileAndOpensNoEditor(t *testing.T) {
	s := guarded(t, map[string]string{"my c.yaml": "hush", "data/token": "hush", "main.go": ""}, "my c.yaml", "data")
	s.opts.CommandTimeout = 30 * time.Second
	for _, name := range []string{"EDITOR", "VISUAL", "GIT_EDITOR", "GIT_ASKPASS", "SSH_ASKPASS"} {
		t.Setenv(name, "touch asked")
	}
	s.run("run_command", args{"command": "git init -q && git config user.name A && git config user.email a@example.com && git config core.editor 'touch asked'"})
	s.gives("run_command", args{"command": "git add -A && git commit -qm One && git commit -q --amend && git ls-files"}, "main.go\n")
	s.cannot("git commit --allow-empty", `printf 'protocol=https\nhost=example.com\n' | git credential fill`, "$EDITOR file", "test -e asked")
}

func TestGitWorksBesideAProtectedFileInALinkedWorktree(t *testing.T) {
	s := guarded(t, map[string]string{"main.go": ""}, "linked/c.yaml")
	setUp := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && git add main.go && git -c user.name=A -c user.email=a@example.com commit -qm One &&
		git worktree add -q linked && echo hush >linked/c.yaml && touch linked/new.go`)
	setUp.Dir = s.path("")
	must(t, setUp.Run())
	s.gives("run_command", args{"command": "cd linked && git add -A && git ls-files"}, "main.go\nnew.go\n")
}

// Landlock is all that a container or a hardened system may leave.
func TestWithoutNamespaces(t *testing.T) {
	if os.Getenv("WITHOUT_NAMESPACES") == "" {
		guarded(t, nil, "data")
		again := exec.CommandContext(t.Context(), "unshare", "-Ur", "sh", "-c", `echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "WITHOUT_NAMESPACES=1")
		passes(t, again)
		return
	}
	s := newSession(t, map[string]string{"state/data/token": "hush", "state/other": "", "work/c.yaml": ""})
	s.opts.Protect = []string{s.path("state/data"), s.path("work/c.yaml")}
	s.opts.Dir = s.path("work")
	exposure, err := workspace.CommandExposure(s.opts)
	must(t, err)
	if strings.Contains(exposure, "Landlock enabled") {
		t.Skip(exposure)
	}
	if !strings.HasPrefix(exposure, "commands can reach "+s.path("c.yaml")+":") {
		t.Errorf("the exposure is %q", exposure)
	}
	s.cannot("cat ../state/data/token", "rm ../state/data/token", "mv ../state ../z", fmt.Sprintf("wc -c </proc/%d/environ", os.Getpid()))
	s.gives("run_command", args{"command": `f=$(mktemp) && echo new >$f && mv $f new && cat new ../state/other`}, "new\n")
	s.workspace = ".."
	s.refuses("run_command", args{"command": "cat state/data/token"}, "commands can reach "+s.opts.Protect[0])
}

func TestProtectionWithoutRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests show this")
	}
	dir, err := os.MkdirTemp("/tmp", "") //nolint:usetesting // Another user cannot enter t.TempDir.
	must(t, err)
	defer os.RemoveAll(dir)
	self, err := os.Open(os.Args[0])
	must(t, err)
	defer self.Close()
	copied, err := os.OpenFile(filepath.Join(dir, "test"), os.O_CREATE|os.O_WRONLY, 0o755)
	must(t, err)
	_, err = io.Copy(copied, self)
	must(t, err)
	must(t, copied.Close())
	const user = 54321
	must(t, os.Chown(dir, user, user))
	again := exec.CommandContext(t.Context(), copied.Name(), "-test.v", "-test.run=^(TestACommandCannot|TestAFileThatIsSaved|TestGitWorks)")
	again.Dir, again.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir}
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	passes(t, again)
}

// passes runs tests in another process, and ends as they did.
func passes(t *testing.T, tests *exec.Cmd) {
	out, err := tests.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if strings.Contains(string(out), "--- SKIP") {
		t.Skipf("%s", out)
	}
}

func TestACommandThatKillsItsSupervisorIsStillEnded(t *testing.T) {
	s := newSession(t, nil)
	checkAllDead := s.lifeline()
	must(t, syscall.Mkfifo(s.path("ready"), 0o600))
	_, err := s.call(t.Context(), "run_command", args{"command": `exec 3>alive; (setsid sh -c 'echo >ready; exec sleep 600' &); read _ <ready; kill -9 $PPID; sleep 600`})
	checkAllDead()
	if err == nil || !strings.Contains(err.Error(), "supervisor") {
		t.Errorf("got %v", err)
	}
}

// Without CAP_KILL, root can start another user's process but cannot end it.
func TestASurvivorIsNamed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start another user's process")
	}
	if os.Getenv("WITHOUT_KILL") == "" {
		again := exec.CommandContext(t.Context(), "setpriv", "--bounding-set=-kill", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "WITHOUT_KILL=1")
		passes(t, again)
		return
	}
	s := newSession(t, nil)
	must(t, syscall.Mkfifo(s.path("ready"), 0o600))
	must(t, syscall.Mkfifo(s.path("release"), 0o600))
	release, err := os.OpenFile(s.path("release"), os.O_RDWR, 0)
	must(t, err)
	defer release.Close() // which ends the survivor
	out, err := s.call(t.Context(), "run_command", args{"command": `setpriv --reuid=54321 sh -c 'echo $$; exec cat' <release >ready 2>&1 & head -1 ready`})
	pid, _ := strconv.Atoi(strings.Fields(out)[0])
	if named, is := errors.AsType[*steerway.SurvivorError](err); !is || !slices.Equal(named.Processes, []string{fmt.Sprintf("pid %d (cat)", pid)}) {
		t.Errorf("got %q, %v", out, err)
	}
}
