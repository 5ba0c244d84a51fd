package feed_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/runtime/feed"
)

func TestAProvidersCacheIsEmptiedOnceItsSessionRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := feed.New(nil, nil, "s", 1)
		past, err := f.History(t.Context(), history.Base{}, 0)
		if err != nil {
			t.Fatal(err)
		}
		endTurn := func() {
			past.Cache.Put("kept")
			f.WatchLease("lease", func() {}, func() {}).Close()
		}
		endTurn()
		time.Sleep(time.Second)
		past.Cache.Put(past.Cache.Take())
		time.Sleep(time.Minute)
		if past.Cache.Take() == nil {
			t.Error("the cache was emptied during the next turn")
		}
		endTurn()
		time.Sleep(6 * time.Second)
		if past.Cache.Take() != nil {
			t.Error("the cache outlasted the turn")
		}
		past.Cache.Put("kept")
		if f.ForgetHistory(); past.Cache.Take() != nil {
			t.Error("the cache outlasted the history")
		}
	})
}
