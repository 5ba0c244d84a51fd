package postgres_test

import (
	"strings"
	"testing"

	"github.com/steerway/steerway/internal/test/pgtest"
)

// That is what initdb makes on a machine with no locale set.
func TestADatabaseWithoutAnEncodingOpens(t *testing.T) {
	url := pgtest.URL(t)
	must(admin(t, url).Exec(t.Context(), "CREATE DATABASE unencoded ENCODING SQL_ASCII LOCALE_PROVIDER libc TEMPLATE template0"))
	_, socket, _ := strings.Cut(url, "&host=")
	commit(t, open(t, "postgres://postgres@/unencoded?host="+socket), appending(0, 0))
}
