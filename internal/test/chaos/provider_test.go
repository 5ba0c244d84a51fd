//go:build unix

package chaos

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// refuseEvery is how often the provider refuses a request whatever the rate, so that
// a machine too slow to reach the limit meets refusals too.
const refuseEvery = 100

// provider is a host of the Chat Completions API that limits the rate of requests.
type provider struct {
	*httptest.Server
	// rate is how many requests it admits a second, and how many at once after a quiet second.
	rate float64

	mu sync.Mutex
	// credit is how many requests it could admit when the latest one came.
	credit            float64
	latest            time.Time
	requests, refused int
}

func newProvider(t *testing.T, rate int) *provider {
	p := &provider{rate: float64(rate)}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return // the node was killed
	}
	if !p.admit() {
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"error":{"message":"Rate limit reached.","code":"rate_limit_exceeded"}}`, http.StatusTooManyRequests)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Admitted."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
}

func (p *provider) admit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.credit, p.latest = min(p.rate, p.credit+now.Sub(p.latest).Seconds()*p.rate), now
	p.requests++
	if p.credit < 1 || p.requests%refuseEvery == 0 {
		p.refused++
		return false
	}
	p.credit--
	return true
}

func (p *provider) report(t *testing.T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.Logf("the provider refused %d of %d requests", p.refused, p.requests)
	if p.refused == 0 {
		t.Error("the provider refused nothing, so the run shows nothing about its limit")
	}
}
