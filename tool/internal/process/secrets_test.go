package process_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/tool/internal/process"
)

func TestWhatLooksLikeASecret(t *testing.T) {
	secrets := strings.Fields(`AWS_SECRET_ACCESS_KEY=x AWS_ACCESS_KEY_ID=x GITHUB_TOKEN=x github_token=x PGPASSWORD=x MYSQL_PWD=x DB_PASS=x
		npm_config__authToken=x STRIPE_KEY=x OPENAI_APIKEY=x SENTRY_DSN=x SLACK_WEBHOOK_URL=x GH_PAT=x STEERWAY_URL=x HIDDEN=x
		DATABASE_URL=postgres://me:pw@db/app REDIS_URL=redis://:pw@cache DB=postgres://me:a/b@db DB=postgres://db/app?password=pw
		DB=Server=db;Pwd=pw DB=me:pw@tcp(db)/app REMOTE=https://ghp_0123456789abcdefghij@example.com/a
		DBPASS=x MASTERKEY=x ALERTS=https://hooks.slack.com/services/T/B/x SESSION=eyJa.eyJb.c
		MAIL_URL=smtp://me@example.com:pw@mail:587 HTTPS_PROXY=me:pw@proxy:8080 DB=me:pw@/app DB=me:p@w@tcp(db)/app
		DB=jdbc:oracle:thin:me/pw@db:1521/app DB=Pwd=pw;Server=db DB=jdbc:x://db?pwd=pw BUS=Endpoint=sb://bus/;SharedAccessKey=x
		SERVICES={"db":{"password":"pw"}} OTEL_EXPORTER_OTLP_HEADERS=x-team=x`)
	secrets = append(secrets, "DB=Server = db; Password = pw")
	for _, prefix := range []string{"ghp_", "sk_live_", "sk-ant-", "xoxb-"} {
		secrets = append(secrets, "VENDOR="+prefix+strings.Repeat("x", 30))
	}
	if left := process.WithoutSecrets(secrets, []string{"hidden"}, []string{"STEERWAY_URL"}); len(left) > 0 {
		t.Errorf("passed on %q", left)
	}
	plain := strings.Fields(`PATH=/bin PWD=/a OLDPWD=/a SSH_AUTH_SOCK=/a XAUTHORITY=/a GIT_AUTHOR_NAME=A KEYBOARD=us TOKENIZERS_PARALLELISM=false
		MAX_TOKENS=5 DB_PASSWORD_FILE=/a GOPRIVATE=a DATABASE_URL=postgres://me@db:5432/app REGISTRY=https://example.com:8443/@scope/
		REMOTE=ssh://git@example.com:22/a GIT_CONFIG_KEY_0=a.b CHOSEN_TOKEN=x
		COMPASS=x PGPASSFILE=/a LANG=sk-SK PWD=/home/sk-learn-experiments-of-last-summer
		IMAGE=nginx:1.27@sha256:0123abcd CONTACT=mailto:me@example.com PAGE=https://example.com/@/a DB=jdbc:oracle:thin:@db:1521/app`)
	if withheld := process.Withheld(plain, nil, []string{"chosen_token"}); len(withheld) > 0 {
		t.Errorf("withheld %q", withheld)
	}
}

func TestUnattendedKeepsTheUsersChoices(t *testing.T) {
	env := process.Unattended([]string{
		"GIT_ASKPASS=/mine", "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=withheld.value", "GIT_CONFIG_KEY_1=a.b", "GIT_CONFIG_VALUE_1=c",
	}, []string{"GIT_ASKPASS"})
	if slices.Contains(env, "GIT_ASKPASS=") || !slices.Contains(env, "GIT_CONFIG_KEY_0=a.b") || !slices.Contains(env, "GIT_CONFIG_VALUE_0=c") {
		t.Errorf("got %q", env)
	}
}
