package callid_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/steerway/steerway/provider/internal/callid"
)

func TestIDsFitAreUniqueAndSurviveALongerHistory(t *testing.T) {
	fits := regexp.MustCompile(`^[a-zA-Z0-9]{9}$`).MatchString
	send := func(ids []string) (sent []string) {
		m := callid.NewMap(fits)
		for _, id := range ids {
			got := m.Call(id)
			if !fits(got) || slices.Contains(sent, got) || m.Result(id) != got {
				t.Fatalf("%q became %q after %q, and its result %q", id, got, sent, m.Result(id))
			}
			sent = append(sent, got)
		}
		return sent
	}
	ids := []string{"abcdefgh1", "", "functions.read:0", "abcdefgh1", "", "functions.read:0"}
	short, long := send(ids[:4]), send(ids)
	if long[0] != ids[0] || !slices.Equal(short, long[:4]) {
		t.Errorf("sent %q, then %q", short, long)
	}
}
