package process

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Empty input and the lack of a terminal end most prompts. These settings end
// the others, which open a window or find the user's terminal by its name.
var (
	unattendedSettings = []string{
		"EDITOR=false", "VISUAL=false", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "AWS_PAGER=",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never", "SSH_ASKPASS=false",
		"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "NEEDRESTART_MODE=l",
		"PIP_NO_INPUT=1", "COREPACK_ENABLE_DOWNLOAD_PROMPT=0", "GH_PROMPT_DISABLED=1", "TF_INPUT=0", "HGEDITOR=false", "SVN_EDITOR=false",
	}
	attendedVariables = []string{"GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GH_EDITOR", "KUBE_EDITOR", "SUDO_EDITOR", "SUDO_ASKPASS", "GPG_TTY"}
	// gitSettings outrank git's files, and yield to "git -c". The editor accepts the
	// text that git proposes, so that "git rebase --continue" works. Maintenance
	// stays in the foreground, where it is not ended as a leftover.
	gitSettings = [][2]string{{"core.editor", "true"}, {"sequence.editor", "true"}, {"gc.autoDetach", "false"}, {"maintenance.autoDetach", "false"}}
)

// Unattended returns env with settings under which programs do not wait for a
// person. A variable that is named in pass keeps its value.
func Unattended(env, pass []string) []string {
	values := map[string]string{}
	isPassed := func(name string) bool {
		return slices.ContainsFunc(pass, func(other string) bool { return strings.EqualFold(name, other) })
	}
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
		return slices.Contains(attendedVariables, name) && !isPassed(name)
	})
	for _, setting := range unattendedSettings {
		name, _, _ := strings.Cut(setting, "=")
		if _, isSet := values[name]; !isSet || !isPassed(name) {
			env = append(env, setting)
		}
	}

	// The user's own settings are numbered anew, since git fails on one whose key
	// or value was withheld as a secret.
	var settings [][2]string
	count, _ := strconv.Atoi(values["GIT_CONFIG_COUNT"]) // 0 if unset
	for i := range min(count, len(values)) {
		key, hasKey := values[fmt.Sprint("GIT_CONFIG_KEY_", i)]
		if value, hasValue := values[fmt.Sprint("GIT_CONFIG_VALUE_", i)]; hasKey && hasValue {
			settings = append(settings, [2]string{key, value})
		}
	}
	settings = append(settings, gitSettings...)
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
}
