package a2a

import "encoding/json"

// Waits reports whether the reply to a request may be a stream, or may wait for a task to rest.
// It is true for a request that cannot be read, since the SDK might read more of it.
func Waits(body []byte) bool {
	var request struct {
		Method string
		Params struct {
			Configuration struct {
				ReturnImmediately bool  // in 1.0
				Blocking          *bool // in 0.3
			}
		}
	}
	if json.Unmarshal(body, &request) != nil {
		return true
	}
	config := request.Params.Configuration
	switch request.Method {
	case "SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe":
		return true
	case "SendMessage":
		return !config.ReturnImmediately
	case "message/send":
		return config.Blocking == nil || *config.Blocking
	}
	return false
}
