package sendable

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// maxRemembered bounds a set of digests. A full one starts again, which costs only
// a refused request or a repeated warning.
const maxRemembered = 1 << 16

// ErrAccount is wrapped by a refusal for the key or its credit, which no change to a request mends.
var ErrAccount = errors.New("the host refuses the account")

// Limits are what a host is known to take.
type Limits struct {
	// ToolName is the length of the longest name.
	ToolName int
	Image    ImageLimits
}

// Ask makes one request of a model.
type Ask = func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error)

// Fitter fits the tools, images and files of each request to one model's host, and
// remembers which of them that host has refused.
type Fitter struct {
	limits Limits
	logger *slog.Logger
	// maxTools is 0 until the host has refused a request for having too many.
	maxTools atomic.Int64
	// refused holds tools and images of results, and warned the tools that the log has named.
	refused, warned digestSet
}

// NewFitter returns a Fitter that warns of what it leaves out. A nil logger is the default one.
func NewFitter(model string, limits Limits, logger *slog.Logger) *Fitter {
	return &Fitter{limits: limits, logger: cmp.Or(logger, slog.Default()).With("model", model)}
}

// Wrap returns ask for requests that are not yet fitted. If the host refuses a tool,
// or a request with images from tools, it is asked again without them: nobody who
// talks to the agent could mend either.
func (f *Fitter) Wrap(ask Ask) Ask {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		suspects := map[digest]bool{}
		// Each pass that is repeated leaves out at least one more tool or image.
		for {
			fitted, err := f.fit(ctx, req, suspects)
			if err != nil {
				return event.Reply{}, err
			}
			spoke := false
			reply, err := ask(ctx, fitted, func(chunk steerway.Chunk) {
				spoke = spoke || chunk != steerway.Chunk{}
				emit(chunk)
			})
			switch {
			case err == nil || spoke:
				f.learnImages(suspects)
				return reply, err
			case ctx.Err() != nil:
				return reply, err
			case f.learnTools(err, fitted.Tools):
			case mayConcernImages(err) && f.suspectImages(req.History, suspects):
			default:
				return reply, err
			}
		}
	}
}

func (f *Fitter) fit(ctx context.Context, req steerway.Request, suspects map[digest]bool) (_ steerway.Request, err error) {
	req.Tools = f.fitTools(req.Tools)
	req.History, err = f.fitParts(ctx, withOpening(req.History), suspects)
	return req, err
}

// withOpening puts a notice ahead of a history that begins with the assistant, as an imported
// one may. Many hosts and chat templates want the user to speak first.
func withOpening(history []event.Entry) []event.Entry {
	if len(history) == 0 || history[0].Role != event.AssistantRole {
		return history
	}
	opening := event.Entry{Role: event.NoticeRole, Content: event.Content{Text: "[You spoke first in this conversation.]"}}
	return append([]event.Entry{opening}, history...)
}

// mayConcernImages is true of any refusal without another known cause, since a host
// that takes no images may only say that it cannot parse the request.
func mayConcernImages(err error) bool {
	if _, passing := errors.AsType[*steerway.RetryError](err); passing {
		// Ollama says this with the status 500.
		return strings.Contains(err.Error(), "image input")
	}
	return !errors.Is(err, steerway.ErrOverflow) && !errors.Is(err, steerway.ErrContentRefused) && !errors.Is(err, ErrAccount)
}

type digestSet struct {
	mu  sync.Mutex
	all map[digest]bool
}

func (s *digestSet) has(d digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[d]
}

func (s *digestSet) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.all) == 0
}

// add reports whether d is new.
func (s *digestSet) add(d digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all[d] {
		return false
	}
	if s.all == nil || len(s.all) >= maxRemembered {
		s.all = map[digest]bool{}
	}
	s.all[d] = true
	return true
}
