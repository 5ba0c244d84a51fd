package client

import "time"

// SetPatience shortens the client's waits.
func (c *Client) SetPatience(silence, firstPause time.Duration) {
	c.silence, c.firstPause = silence, firstPause
}
