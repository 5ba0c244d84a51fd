//go:build unix

package workspace_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/workspace"
)

func (s session) git(line string) {
	s.t.Helper()
	command := exec.Command("git", append([]string{"-C", s.opts.Dir, "-c", "user.name=a", "-c", "user.email=a@example.com"}, strings.Fields(line)...)...)
	if out, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("git %s: %v: %s", line, err, out)
	}
}

func (s session) link(name, to string) { must(s.t, os.Symlink(to, s.path(name))) }

func TestGitsOwnFilesAreNeverWritten(t *testing.T) {
	s := newSession(t, map[string]string{"almost/HEAD": "ref: refs/heads/x\n", "almost/objects/x": "", "headless/objects/x": "", "headless/refs/x": ""})
	s.approves = true
	s.git("init")
	s.git("commit --allow-empty -m first")
	s.git("init --separate-git-dir " + s.path("store") + " apart")
	s.git("clone --bare . bare")
	s.git("-C bare worktree add tree")
	s.link("door", ".git")
	s.link("settings", ".git/config")
	for _, path := range []string{
		".git/config", ".git/hooks/pre-commit", ".GIT/config", "sub/.git", "sub/.Git./config", "GIT~1/config", ".g\u200cit/config", "door/config", "settings",
		"apart/.git", "store/config", "bare/hooks/update", "bare/tree/.git", "bare/worktrees/tree/config.worktree",
		"almost/refs/x", "almost/commondir", "headless/HEAD",
	} {
		s.refuses("write_file", args{"path": path, "content": "x"}, "git's own files")
		s.refuses("edit_file", args{"path": path, "old": "[core]", "new": "x"}, "git's own files")
	}
	for _, path := range []string{".gitignore", "bare/tree/a", "apart/a", "refs/a", "docs/HEAD"} {
		s.run("write_file", args{"path": path, "content": "x"})
	}
	s.workspace = ".git/hooks"
	s.refuses("write_file", args{"path": "pre-commit", "content": "x"}, "git's own files")
}

func TestFilesThatRunByThemselvesNeedApproval(t *testing.T) {
	s := newSession(t, map[string]string{"sub/x": "", "editor/x": "", "CLAUDE.md": "x"})
	s.git("init")
	s.git(`config alias.odd !f(){\;`)
	s.git("config include.path ../shared.cfg")
	s.git("config core.fsmonitor tools/watch")
	s.save("shared.cfg", "[alias]\n\tbad_key = \\q\n[Core] hooksPath = \"my hooks\" ; ours\r\n")
	must(t, os.MkdirAll(s.path(".git/hooks"), 0o700))
	s.link(".git/hooks/pre-push", "../../scripts/check")
	s.link("sub/AGENTS.md", "../docs/guide.md")
	s.link("harmless", ".envrc")
	s.link(".vscode", "editor")
	must(t, os.Link(s.path("CLAUDE.md"), s.path("twin")))
	paths := []string{
		".env", ".envrc", "AGENTS.md", "a/agents.MD", ".VSCode/tasks.json", ".husky/pre-commit", ".github/workflows/ci.yml", ".claude/settings.json",
		"harmless", "docs/guide.md", "editor/tasks.json", "twin", "my hooks/pre-commit", "MY HOOKS/pre-commit", "scripts/check", "shared.cfg", "tools/watch",
	}
	for _, path := range paths {
		s.refuses("write_file", args{"path": path, "content": "x"}, "needs approval")
		s.refuses("edit_file", args{"path": path, "old": "x", "new": "y"}, "needs approval")
	}
	for _, path := range []string{"README.md", "src/hooks/use.ts", "docs/other.md", "scripts/build", ".env.example", "py/.env/lib.py"} {
		s.run("write_file", args{"path": path, "content": "x"})
	}
	s.approves = true
	s.run("write_file", args{"path": "my hooks/pre-commit", "content": "x"})
	s.run("edit_file", args{"path": "twin", "old": "x", "new": "y"})
	s.holds("CLAUDE.md", "y")
}

func TestSecretsNeedApprovalAndStayOutOfSearches(t *testing.T) {
	secrets := []string{".env", "conf/.ENV.local", "conf/server.key", ".aws/credentials", "conf/dev.txt"}
	s := newSession(t, map[string]string{".env.example": "KEY=", "py/.env/lib.py": "KEY=", "credentials/a.go": "KEY=", "id_rsa.pub": "KEY="})
	for _, name := range secrets {
		s.save(name, "KEY=hush")
	}
	s.link("AGENTS.md", ".env")
	s.link(".env.dev", "conf/dev.txt")
	must(t, os.Link(s.path(".env"), s.path("twin")))
	for _, path := range append(secrets, "AGENTS.md", "twin") {
		s.refuses("read_file", args{"path": path}, "needs approval")
		s.refuses("search_files", args{"path": path, "pattern": "KEY"}, "needs approval")
		s.refuses("edit_file", args{"path": path, "old": "KEY=a", "new": "x"}, "needs approval")
	}
	if text, err := workspace.Instructions(s.opts)(t.Context(), "s", event.Settings{}); err == nil {
		t.Errorf("a secret became the instructions %q", text)
	}
	s.approves = true
	s.gives("search_files", args{"pattern": "KEY", "ignored": true},
		".env.example:1:KEY=\ncredentials/a.go:1:KEY=\nid_rsa.pub:1:KEY=\npy/.env/lib.py:1:KEY=\n\n[Files not searched because they usually hold secrets: 6.]")
	s.gives("search_files", args{"pattern": "KEY", "path": ".aws"}, "[No matches.]\n\n[Files not searched because they usually hold secrets: 1.]")
	s.gives("read_file", args{"path": ".env"}, "KEY=hush")
	s.gives("search_files", args{"pattern": "KEY", "path": ".env"}, ".env:1:KEY=hush\n")
}

func TestCopiesOfSecretsAndGitsConfigAreSecretToo(t *testing.T) {
	s := newSession(t, map[string]string{".env.example.bak": "KEY=", "api.key.ts": "KEY=", "notes.txt~": "KEY="})
	for _, name := range []string{
		"#.env#", ".env copy", "tls.key.bak", "tls.key.~2~", "secrets.yml~", "a/prod.env.OLD", "credentials.json.orig", "secrets.prod.yaml", "token.json",
		".git/config", ".git/modules/lib/a/config",
	} {
		s.save(name, "KEY=hush")
		s.refuses("read_file", args{"path": name}, "needs approval")
	}
	s.gives("search_files", args{"pattern": "KEY"},
		".env.example.bak:1:KEY=\napi.key.ts:1:KEY=\nnotes.txt~:1:KEY=\n\n[Files not searched because they usually hold secrets: 9.]")
	s.gives("search_files", args{"pattern": "KEY", "path": ".git"}, "[No matches.]\n\n[Files not searched because they usually hold secrets: 2.]")
}

func TestIgnoreFilesAreHonouredUnlessThePathIsNamed(t *testing.T) {
	s := newSession(t, map[string]string{
		".gitignore": "\uFEFFdist/\r\n*.log\r\nout/*\r\n", "src/.gitignore": "!keep.log\n/gen\n", "home/.gitconfig": "[core]\nexcludesFile = ~/all\n", "home/all": "*.swp\n",
	})
	t.Setenv("HOME", s.path("home"))
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	s.git("init")
	s.git("init inner")
	s.save(".git/info/exclude", "mine\n")
	for name := range strings.FieldsSeq("dist/a.log out/a src/a src/a.log src/a.swp src/keep.log src/gen src/mine src/sub/gen top/gen inner/a.log") {
		s.save(name, "needle")
	}
	s.gives("search_files", args{"pattern": "needle"}, "inner/a.log:1:needle\nsrc/a:1:needle\nsrc/keep.log:1:needle\nsrc/sub/gen:1:needle\ntop/gen:1:needle\n")
	for _, path := range []string{"dist/a.log", "out/a"} {
		dir, name, _ := strings.Cut(path, "/")
		s.gives("list_files", args{"path": dir}, name+"\n")
		s.gives("search_files", args{"pattern": "needle", "path": dir}, path+":1:needle\n")
		s.gives("search_files", args{"pattern": "needle", "path": path}, path+":1:needle\n")
	}
	s.workspace = "src"
	s.gives("list_files", args{}, ".gitignore\na\nkeep.log\nsub/\n\n[Entries that git ignores: 4. To see them, set ignored.]")
	s.gives("list_files", args{"ignored": true}, ".gitignore\na\na.log\na.swp\ngen\nkeep.log\nmine\nsub/\n")
	s.workspace = "dist"
	s.gives("list_files", args{}, "a.log\n")
}

func TestSteerwaysOwnFilesMayLieInTheWorkspace(t *testing.T) {
	s := newSession(t, map[string]string{"steerway.db": "hidden", "token": "hidden", "a": "open"})
	s.opts.Protect = []string{s.path("steerway.db"), s.path("steerway.db-wal"), s.path("token")}
	s.gives("list_files", args{}, "a\n")
	s.gives("search_files", args{"pattern": "."}, "a:1:open\n")
	s.run("edit_file", args{"path": "a", "old": "open", "new": "x"})
	s.run("write_file", args{"path": "new/b", "content": "x"})
	s.refuses("read_file", args{"path": "token"}, "protected")
	s.refuses("write_file", args{"path": "steerway.db-wal", "content": "x"}, "protected")
}
