//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
)

// copiesOnDisk counts a text in the raw bytes of the database and its log.
func (u user) copiesOnDisk(text string) (copies int) {
	// The log comes first, since pages move from it to the database.
	for _, name := range []string{"steerway.db-wal", "steerway.db"} {
		data, err := os.ReadFile(filepath.Join(u.data, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			u.t.Fatal(err)
		}
		copies += bytes.Count(data, []byte(text))
	}
	return copies
}

func (u user) waitUntilErased(text string) {
	u.t.Helper()
	for deadline := time.Now().Add(patience); u.copiesOnDisk(text) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.t.Fatalf("%d copies of %q are still on the disk", u.copiesOnDisk(text), text)
		}
	}
}

// wordsOf is what a session's messages repeat. It is not the id, which stays among the
// changes of all sessions until they expire.
func wordsOf(session string) string { return strings.ToUpper(session) }

// fill gives the sessions messages in turn, so that they share pages.
func (u user) fill(s server, messages int, sessions ...string) {
	u.t.Helper()
	c := u.client(s)
	for i := range messages {
		for _, id := range sessions {
			text := strings.Repeat(fmt.Sprint(wordsOf(id), " ", i, " "), 1+i*i%97)
			must(c.Session(id).Send(u.t.Context(), event.Message{Mode: event.Inject, Text: text}))
		}
	}
	for _, id := range sessions {
		if u.copiesOnDisk(wordsOf(id)) < messages {
			u.t.Fatalf("the search does not find the messages of %s", id)
		}
	}
}

func TestADeletedSessionLeavesTheFilesOfARunningServer(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	u.fill(s, 60, "first-secret", "kept-words", "second-secret")

	equal(t, u.client(s).Session("first-secret").Delete(t.Context()), nil)
	u.waitUntilErased(wordsOf("first-secret"))

	// A crash right after the answer leaves the rest to the next start.
	equal(t, u.client(s).Session("second-secret").Delete(t.Context()), nil)
	s.kill()
	u.serve()
	u.waitUntilErased(wordsOf("second-secret"))
	equal(t, len(asJSON[[]event.Receipt](u, "inbox", "kept-words")), 60)
}

func TestAnIdleSessionThatIsErasedLeavesTheFiles(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	u.fill(s, 20, "idle-secret")
	s.kill()
	u.write("config.yaml", "keep_changes: 1s\n")
	u.serve("--erase-idle-after", "1s", "--config", "config.yaml")
	u.waitUntilErased(wordsOf("idle-secret"))
	u.waitUntilErased("idle-secret")
}

func TestTheSpaceOfDeletedSessionsIsUsedAgain(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	var first int64
	for cycle := range 5 {
		id := fmt.Sprint("secret-", cycle)
		u.fill(s, 60, id)
		equal(t, u.client(s).Session(id).Delete(t.Context()), nil)
		u.waitUntilErased(wordsOf(id))
		size := must(os.Stat(filepath.Join(u.data, "steerway.db"))).Size()
		if cycle == 0 {
			first = size
		}
		if size > first*5/4 {
			t.Fatalf("the file has %d bytes after cycle %d, and had %d after the first", size, cycle, first)
		}
	}
}
