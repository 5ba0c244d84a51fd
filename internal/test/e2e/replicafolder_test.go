//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestReplicasShareADataFolder(t *testing.T) {
	c := newCluster(t)
	u := c.with("STEERWAY_TOKEN=")
	first, second, third := u.serve(), u.serve(), u.serve()
	u.ok("send", "s", "a note", "--mode", "inject")
	equal(t, len(must(u.client(second).Session("s").Info(c.ctx)).Inbox), 1)

	conn := must(pgx.Connect(c.ctx, c.address))
	defer conn.Close(c.ctx)
	must(conn.Exec(c.ctx, "CREATE DATABASE other"))
	another := strings.Replace(c.address, "/postgres?", "/other?", 1) + "&search_path=public"
	for _, db := range []string{"", strings.Replace(another, "search_path=test", "application_name=test", 1)} {
		contains(t, u.with("STEERWAY_DB="+db).fails(1, "serve", "--addr", "127.0.0.1:0"), "another server is using the data folder", first.url)
	}

	third.signal(syscall.SIGTERM).exits(0)
	contains(t, u.files()["server.json"], first.url)
	first.kill()
	c.until("the folder names the replica that is left", func() bool {
		p := u.start("send", "s", "another note", "--mode", "inject", "--id", "second")
		<-p.exited
		return p.cmd.ProcessState.Success()
	})
	equal(t, len(must(u.client(second).Session("s").Info(c.ctx)).Inbox), 2)
}
