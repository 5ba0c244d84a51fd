package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	errClosed   = errors.New("the store is closed")
	errNoSchema = errors.New("no schema in its search_path exists and is open to this user; create one, or change search_path in the URL")
	errURL      = errors.New("the database's URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/NAME, check its parameters, and percent-encode any of @ / ? # % in the password")
)

// unparsed stands for the driver's error, which quotes the URL and cannot always
// tell where the password is in a malformed one.
func unparsed(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read a file that the database's URL names: %w", file)
	}
	return errURL
}

// causes says what a SQLSTATE means to whoever runs the program.
var causes = map[string]string{
	"25006": "it is read-only; connect to the primary",
	"28000": "it does not admit this user; check the name, and pg_hba.conf",
	"28P01": "it refused the password; check the user and the password",
	"3D000": "it does not exist; create it with createdb",
	"42501": "the user lacks a privilege; grant it CREATE on the schema, and the use of the steerway_ tables",
	"53100": "its disk is full; free some space",
	"53300": "it has too many connections; raise max_connections, or lower pool_max_conns in the URL",
	"55P03": "another connection has held a lock for too long; look for it in pg_stat_activity",
	"57P01": "it is shutting down",
	"57P03": "it is starting or stopping",
}

// failed names the database and the cause in err, unless err is nil.
func (s *Store) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	var cause string
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = causes[refusal.Code]
	} else if _, ok := errors.AsType[*net.OpError](err); ok {
		cause = "it is out of reach; check that PostgreSQL is running there"
	}
	if cause != "" {
		return fmt.Errorf("%s database %s: %s (%w)", action, s.name, cause, err)
	}
	return fmt.Errorf("%s database %s: %w", action, s.name, err)
}
