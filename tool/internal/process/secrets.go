package process

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretName matches an upper-case name. Short words count only between
	// separators, so that KEYBOARD and BYPASS do not.
	secretName = regexp.MustCompile(`SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE|AUTH|LICENSE|MASTER|SIGNING|ENCRYPTION)KEY|TOKENS?([^A-Z]|$)|` +
		`(^|[^A-Z])(KEYS?|PASS|PW|PAT|AUTH|AUTHORIZATION|CREDS|JWT|BEARER|COOKIE|DSN|WEBHOOK|SALT)([^A-Z]|$)|_PWD$|_CUSTOM_HEADERS$|^OTEL_.*_HEADERS$|CONNECTION_?STRING|^(BW|OP)_SESSION|` +
		`(SSH|DB|SQL|PG|SMTP|MAIL|FTP|ADMIN|ROOT|USER)PASS$`)
	// settingName matches names that say where a secret is or how it is used.
	settingName = regexp.MustCompile(`_(FILE|PATH|DIR|SOCK|HELPER|STORE|PROVIDER|BACKEND|TYPE|MODE|ENABLED)$|^GIT_CONFIG_KEY_\d+$|^GOOGLE_APPLICATION_CREDENTIALS$|^(MAX|.*_MAX)_.*TOKENS$`)
	// secretValue matches a URL with a password or with a token for a user, a
	// connection string with a password, a header with credentials, and a private key.
	secretValue = regexp.MustCompile(`(?i)://[^/\s:]*:[^\s@/]+@|://[^/\s:@]*:\d*[^\d\s@/][^\s@]*@|https?://[\w-]{20,}@|` +
		`^[^\s:/@]+:\S+@(tcp|unix)\(|^[^\s:/@]+:[^\s/]\S*@(/|[\w.-]+:\d{1,5}/?$)|jdbc:oracle:\w+:[^\s/@]+/[^\s@]+@|` +
		`(password|passwd|(^|[;\s?&])pwd|secret|token|api[_-]?key|(account|access)key|[?&]sig)=[^\s;&]|password\s*=\s*[^\s;&]|"password"\s*:\s*"[^"]|` +
		`authorization[:=]|-----BEGIN [A-Z ]*PRIVATE KEY`)
	// issuedValue matches the keys that well-known services mark with a prefix, a JSON Web
	// Token, and the URL of a chat webhook, which is all that a sender needs.
	issuedValue = regexp.MustCompile(`(^|[\s="'])(gh[pousr]_|github_pat_|glpat-|[sr]k_(live|test)_|sk-|xox[abeprs]-|AIza)[\w-]{24,}($|[\s"'])|` +
		`\beyJ[\w-]+\.eyJ[\w-]+\.|hooks\.slack\.com/\w+/|discord(app)?\.com/api/webhooks/`)
)

// IsOwn reports whether a variable is one of Steerway's, which no program gets.
func IsOwn(name string) bool { return strings.HasPrefix(strings.ToUpper(name), "STEERWAY_") }

// WithoutSecrets returns env without Steerway's own variables, those that look
// like secrets and those named in hide. Those named in pass stay, unless they are
// Steerway's own. Names match in any letter case, as they do on Windows.
func WithoutSecrets(env, hide, pass []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return isSecret(variable, hide, pass) })
}

// Withheld returns the sorted names that [WithoutSecrets] takes out, apart from Steerway's own.
func Withheld(env, hide, pass []string) (names []string) {
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); !IsOwn(name) && isSecret(variable, hide, pass) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func isSecret(variable string, hide, pass []string) bool {
	name, value, _ := strings.Cut(variable, "=")
	name = strings.ToUpper(name)
	isName := func(other string) bool { return strings.EqualFold(name, other) }
	switch {
	case IsOwn(name):
		return true
	case slices.ContainsFunc(pass, isName):
		return false
	}
	return slices.ContainsFunc(hide, isName) || secretName.MatchString(name) && !settingName.MatchString(name) ||
		secretValue.MatchString(value) || issuedValue.MatchString(value)
}
