package workspace

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/steerway/steerway"
)

// The lists below are patterns in the syntax of .gitignore, in lower case. "!*/" keeps
// the patterns before it from matching folders, such as a virtual environment ".env".

// secretFiles usually hold keys or passwords. Git's config has them in the URLs of remotes.
var secretFiles = withBackups(patterns(`
	.env .env.* .env-* .env_* .env~ *.env .envrc .envrc.* .dev.vars .dev.vars.* .flaskenv .secrets
	*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx id_rsa* id_dsa* id_ecdsa* id_ed25519*
	.netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .vault-token .s3cfg .boto
	credentials .credentials.json credentials.json credentials.toml credentials.yml credentials.yaml *_credentials.json
	secrets.json secrets.toml secrets.yml secrets.yaml client_secret*.json service-account*.json service_account*.json
	secrets.*.json secrets.*.toml secrets.*.yml secrets.*.yaml token.json
	*.tfstate *.tfstate.* *.tfvars *.tfvars.json .terraformrc kubeconfig *.kubeconfig .*_history
	**/.kube/config **/.docker/config.json **/gh/hosts.yml **/.git/config **/.git/config.worktree **/.git/modules/**/config
	!*.example !*.sample !*.template !*.dist !*.pub !*.example.* !*.sample.* !example.env !sample.env
	!*/ .ssh/ .gnupg/ .aws/ .secrets/`))

// activeFiles are run, or obeyed, by a program that a person did not start for them: a
// shell, an editor, git, another agent or a CI service.
var activeFiles = patterns(`
	agents.md agents.*.md agent.md claude.md claude.local.md gemini.md skill.md copilot-instructions.md
	.cursorrules .windsurfrules .clinerules .roomodes .rules .mcp.json mcp.json opencode.json opencode.jsonc .aider.conf.yml
	steerway.yaml steerway.yml
	.env .envrc .envrc.* .mise.toml mise.toml .mise.*.toml mise.*.toml .autoenv* .direnvrc
	.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin
	.exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el .dir-locals-2.el .gdbinit .lldbinit .rprofile
	*.code-workspace *.sublime-project .devcontainer.json .gitpod.yml
	.gitconfig .gitmodules .pre-commit-config.yaml .pre-commit-config.yml lefthook*.y*ml .lefthook*.y*ml lefthook*.toml
	.huskyrc* .lintstagedrc* lint-staged.config.* .simple-git-hooks.*
	.npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs sitecustomize.py usercustomize.py **/site-packages/*.pth
	**/.cargo/config **/.cargo/config.toml **/.claude/settings*.json **/.cursor/*.json
	.gitlab-ci.yml .travis.yml jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml
	!*/ .clinerules/ .codex/ .gemini/ .agents/ .windsurf/ .roo/ .kiro/ .continue/ .opencode/ **/.cursor/rules/
	**/.claude/agents/ **/.claude/commands/ **/.claude/hooks/ **/.claude/rules/ **/.claude/skills/
	.vscode/ .idea/ .run/ .zed/ .helix/ .devcontainer/ .direnv/ .husky/ .githooks/ .git-hooks/ .lefthook/ .hg/ .jj/ .ssh/
	**/.github/workflows/ **/.github/actions/ **/.github/instructions/ **/.github/hooks/ .circleci/ .buildkite/
	**/.config/git/ **/.config/fish/ **/.config/nvim/ **/.config/autostart/ **/.config/systemd/ **/.config/steerway/ **/library/launchagents/`)

// fileList reports whether it has a file, given by a relative path with slashes.
type fileList func(path string) bool

func patterns(list string) fileList {
	matcher := gitignore.New("")
	matcher.AddPatterns([]byte(strings.Join(strings.Fields(list), "\n")), "")
	return func(path string) bool { return matcher.MatchPath(path, false) }
}

// backupMarks are what editors, merge tools and people add to the name of a file's copy.
var backupMarks = regexp.MustCompile(`(~|#|[._-](bak|backup|old|orig|save|tmp)\d*|\.\d+|\.~\d+| copy( \d+)?)+$`)

// withBackups adds the backup copies of a list's files, such as "tls.key.bak" and "#.env#".
func withBackups(list fileList) fileList {
	return func(file string) bool {
		dir, name := path.Split(file)
		original := backupMarks.ReplaceAllString(strings.TrimPrefix(name, "#"), "")
		return list(file) || original != name && list(dir+original)
	}
}

// firstListed returns the first of a file's absolute names that is on a list, relative to
// the workspace. The workspace's own name counts, since it may be ".ssh" or ".vscode".
func (f *folder) firstListed(list fileList, names []string) string {
	for _, name := range names {
		path, _ := within(name, f.real)
		parts := strings.Split(filepath.ToSlash(filepath.Join(filepath.Base(f.real), path)), "/")
		for i, part := range parts {
			parts[i] = plainName(part)
		}
		if list(strings.Join(parts, "/")) {
			return path
		}
	}
	return ""
}

// secretName returns the name under which a file counts as secret, if any. Its arguments
// are those of namesOf.
func (f *folder) secretName(given, real string, info fs.FileInfo) string {
	names, _ := f.namesOf(given, real, info)
	return f.firstListed(secretFiles, names)
}

// fileInput is the input of a file tool.
type fileInput interface {
	// whyAsk returns why the call needs approval. It is empty if the call needs none, or
	// will be refused anyway.
	whyAsk(*folder) string
}

// fileApproval lets a call that it cannot judge start unapproved. The tool judges it again
// when it runs, and then says what is wrong.
func fileApproval[In fileInput](opts Options) func(steerway.Proposal) bool {
	return func(p steerway.Proposal) bool {
		var in In
		if json.Unmarshal(p.Input, &in) != nil {
			return false
		}
		f, err := openFolder(opts.dirOf(p.Workspace), opts.Protect)
		if err != nil {
			return false
		}
		defer f.root.Close()
		why := in.whyAsk(f)
		p.Explain(why)
		return why != ""
	}
}

// checkApproved refuses a call that has a reason to need approval, and has none.
func (f *folder) checkApproved(why string) error {
	switch {
	case why == "" || f.call != nil && f.call.Approved:
		return nil
	case f.call == nil:
		return fmt.Errorf("%s It is not read unasked", why)
	}
	return fmt.Errorf("%s That needs approval, which this call does not have; make it again, and the user will be asked", why)
}

func (f *folder) whyAskToRead(name string) string {
	t, err := f.find(name)
	if err != nil || t.info.IsDir() {
		return ""
	}
	real, err := filepath.EvalSymlinks(filepath.Join(f.real, t.path))
	if err != nil {
		return fmt.Sprintf("It cannot be told where %s leads.", t)
	}
	if secret := f.secretName(t.path, real, t.info); secret != "" {
		return subject(t.path, secret) + " usually holds secrets, which the model would see."
	}
	return ""
}

func (f *folder) whyAskToWrite(name string) string {
	path, at, err := f.destination(name)
	if err != nil {
		return ""
	}
	t, err := f.writable(name, path, at)
	if err != nil {
		return ""
	}
	why, _ := f.judgeWrite(name, t)
	return why
}

// judgeWrite returns why a change to t, which name leads to, needs approval, or an error
// if no approval would allow it.
func (f *folder) judgeWrite(name string, t target) (why string, err error) {
	given, _ := f.relative(name)
	real := filepath.Join(f.real, t.path)
	names, all := f.namesOf(given, real, t.info)
	if f.belongsToGit(real, names) {
		return "", fmt.Errorf("%q is one of git's own files, or would make its folder a repository, so file tools do not write it; use a git command", name)
	}
	var reasons []string
	if active := f.firstListed(activeFiles, names); active != "" {
		reasons = append(reasons, subject(given, active)+" can run commands or instruct an agent by itself.")
	} else if f.isUsedByGit(real, names) {
		reasons = append(reasons, subject(given, given)+" is a hook or a setting that git uses by itself.")
	}
	if secret := f.firstListed(secretFiles, names); secret != "" && t.info != nil {
		reasons = append(reasons, subject(given, secret)+" usually holds secrets.")
	}
	if !all {
		reasons = append(reasons, subject(given, given)+" has a hard link elsewhere, which would change with it.")
	}
	return strings.Join(reasons, " "), nil
}

// subject names a file in a reason, with the other name that the reason is about.
func subject(given, listed string) string {
	if given == listed {
		return target{path: given}.String()
	}
	return fmt.Sprintf("%s is also %s, which", target{path: given}, target{path: listed})
}
