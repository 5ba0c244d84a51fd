package view

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
)

// position is how far a reader has come: through the event at seq, and through some of
// what is being streamed after it. A cursor is a position written out, so the server keeps
// nothing between a reader's connections.
type position struct {
	seq int64
	// streams is keyed by streamKey.
	streams map[string]sentText
	// drafts counts two for each call of the open reply that was announced: one for its tool,
	// and one for its gist.
	drafts int
}

// sentText stands for the text that a reader has been sent of one stream.
type sentText struct {
	bytes int
	sum   uint32
}

// begins reports whether what was sent is the start of whole.
func (s sentText) begins(whole string) bool {
	return s.bytes <= len(whole) && crc32.ChecksumIEEE([]byte(whole[:s.bytes])) == s.sum
}

// streamKey is short whatever the call's id, since it goes into every cursor.
func streamKey(d event.Delta) string {
	if d.Kind == event.OutputDelta {
		return "o" + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(d.Call))), 36)
	}
	return string(d.Kind[:1])
}

func (p *position) sent(d event.Delta) sentText { return p.streams[streamKey(d)] }

// advance notes that text, which ends the delta, has been sent.
func (p *position) advance(d event.Delta, text string) {
	if p.streams == nil {
		p.streams = map[string]sentText{}
	}
	p.streams[streamKey(d)] = sentText{bytes: d.Offset + len(d.Text), sum: crc32.Update(p.sent(d).sum, crc32.IEEETable, []byte(text))}
}

// advanceDrafts reports whether a reader has yet to hear this much of the call at index.
func (p *position) advanceDrafts(index int, withGist bool) (isNews bool) {
	drafts := 2*index + 1
	if withGist {
		drafts++
	}
	isNews = drafts > p.drafts
	p.drafts = max(p.drafts, drafts)
	return isNews
}

func (p *position) hasReplyText() bool {
	return p.sent(event.Delta{Kind: event.TextDelta}).bytes+p.sent(event.Delta{Kind: event.ReasoningDelta}).bytes > 0
}

func (p *position) endReply() {
	delete(p.streams, streamKey(event.Delta{Kind: event.TextDelta}))
	delete(p.streams, streamKey(event.Delta{Kind: event.ReasoningDelta}))
	p.drafts = 0
}

func (p *position) endOutput(call string) {
	delete(p.streams, streamKey(event.Delta{Kind: event.OutputDelta, Call: call}))
}

// cursor is the seq alone while nothing is being streamed, and otherwise
// "SEQ.DRAFTS.KEY-BYTES-SUM…".
func (p *position) cursor() string {
	parts := []string{strconv.FormatInt(p.seq, 10)}
	if p.drafts > 0 || len(p.streams) > 0 {
		parts = append(parts, strconv.Itoa(p.drafts))
	}
	for _, key := range slices.Sorted(maps.Keys(p.streams)) {
		parts = append(parts, fmt.Sprintf("%s-%d-%d", key, p.streams[key].bytes, p.streams[key].sum))
	}
	return strings.Join(parts, ".")
}

// maxCursorBytes leaves room for the output of all of a reply's calls.
const maxCursorBytes = 8 << 10

func parseCursor(cursor string) (position, error) {
	p := position{streams: map[string]sentText{}}
	parts := strings.Split(cursor, ".")
	p.seq, _ = strconv.ParseInt(parts[0], 10, 64)
	if len(parts) > 1 {
		p.drafts, _ = strconv.Atoi(parts[1])
		for _, part := range parts[2:] {
			var sent sentText
			key, numbers, _ := strings.Cut(part, "-")
			if _, err := fmt.Sscanf(numbers, "%d-%d", &sent.bytes, &sent.sum); err == nil && sent.bytes > 0 && isStreamKey(key) {
				p.streams[key] = sent
			}
		}
	}
	// Whatever could not be read is missing when the position is written out again.
	if len(cursor) > maxCursorBytes || p.seq < 0 || p.cursor() != cursor {
		return p, event.ErrInvalid.Errorf("%.60q is not a cursor; give that of a frame, or the seq of an event", cursor)
	}
	return p, nil
}

func isStreamKey(key string) bool {
	_, err := strconv.ParseUint(key, 36, 64)
	return err == nil
}
