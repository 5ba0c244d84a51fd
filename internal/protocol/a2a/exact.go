package a2a

import (
	"bytes"
	"encoding/base64"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// sent is what the SDK loses of a request to send. It rounds large integers, takes
// bad base64 for the bytes of a file, and drops ids that are spelt or placed
// otherwise, which would turn a steer into a new task.
type sent struct {
	ids
	Message struct {
		ids
		Parts []struct {
			Data     any
			File     struct{ Bytes string }
			Metadata struct {
				// Wrapped marks data of 0.3 that is no object, and so is under "value".
				Wrapped any `json:"data_part_compat"`
			}
		}
	}
}

type ids struct {
	TaskID, ContextID string
	ProtoTask         string `json:"task_id"`
	ProtoContext      string `json:"context_id"`
}

// restore gives m what its request said and the SDK lost.
func restore(m *a2a.Message, body []byte) error {
	var request struct{ Params sent }
	exact := json.NewDecoder(bytes.NewReader(body))
	exact.UseNumber()
	outer, inner := &request.Params, &request.Params.Message
	if err := exact.Decode(&request); err != nil || len(inner.Parts) != len(m.Parts) {
		return event.ErrInvalid.Errorf("a field of the message is given twice, or is of the wrong type")
	}
	task, oneTask := only(inner.TaskID, inner.ProtoTask, outer.TaskID, outer.ProtoTask)
	context, oneContext := only(inner.ContextID, inner.ProtoContext, outer.ContextID, outer.ProtoContext)
	if !oneTask || !oneContext {
		return event.ErrInvalid.Errorf("the request names two tasks or two contexts; give taskId and contextId once, in the message")
	}
	m.TaskID, m.ContextID = a2a.TaskID(task), context
	for i, part := range inner.Parts {
		if _, err := base64.StdEncoding.DecodeString(part.File.Bytes); err != nil {
			return event.ErrInvalid.Errorf(`the bytes of parts[%d] must be standard base64, with padding and no "data:" before it`, i)
		}
		if wrapper, _ := part.Data.(map[string]any); part.Metadata.Wrapped == true && wrapper["value"] != nil {
			part.Data = wrapper["value"]
		}
		if _, isData := m.Parts[i].Content.(a2a.Data); isData {
			m.Parts[i].Content = a2a.Data{Value: part.Data}
		}
	}
	return nil
}

// only returns the id that is given, and false if two differ.
func only(ids ...string) (given string, agree bool) {
	for _, id := range ids {
		if given != "" && id != "" && id != given {
			return "", false
		}
		given = max(given, id)
	}
	return given, true
}
