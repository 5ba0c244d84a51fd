package server

import "time"

// SetPatience shortens the server's waits. A zero keeps its default.
func (s *Server) SetPatience(body, write, quiet time.Duration) {
	for to, d := range map[*time.Duration]time.Duration{&s.patience.body: body, &s.patience.write: write, &s.patience.quiet: quiet} {
		if d != 0 {
			*to = d
		}
	}
}
