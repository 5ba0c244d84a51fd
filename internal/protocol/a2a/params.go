package a2a

import (
	"context"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// checkParams finds params that are missing, or that the SDK cannot decode, as when a part is
// of an unknown type. The SDK would report those as JSON that cannot be parsed. They are
// replaced with empty ones, so that the transport gets as far as the interceptor that refuses them.
func checkParams(body []byte) ([]byte, []a2asrv.CallInterceptor) {
	var request struct {
		JSONRPC json.RawMessage `json:"jsonrpc,omitempty"`
		ID      json.RawMessage `json:"id,omitempty"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}
	if json.Unmarshal(body, &request) != nil {
		return body, nil
	}
	var refusals []a2asrv.CallInterceptor
	if request.Params != nil {
		err := decodeParams(request.Method, request.Params)
		if err == nil {
			return body, nil
		}
		refusals = append(refusals, paramsRefusal{why: "the params cannot be read: " + err.Error()})
	} else if !takesNoParams[request.Method] {
		refusals = append(refusals, paramsRefusal{why: "this method needs params"})
	}
	request.Params = json.RawMessage("{}")
	return []byte(jsonText(request)), refusals
}

var takesNoParams = map[string]bool{"ListTasks": true, "GetExtendedAgentCard": true, "agent/getAuthenticatedExtendedCard": true}

// decodeParams covers the methods whose params have decoders of their own.
func decodeParams(method string, params json.RawMessage) error {
	switch method {
	case "SendMessage", "SendStreamingMessage":
		return json.Unmarshal(params, new(a2a.SendMessageRequest))
	case "ListTasks":
		return json.Unmarshal(params, new(a2a.ListTasksRequest))
	case "message/send", "message/stream":
		return decodeAndConvert(params, a2av0.ToV1SendMessageRequest)
	}
	return nil
}

func decodeAndConvert[Old, New any](params json.RawMessage, convert func(*Old) (New, error)) error {
	var old Old
	if err := json.Unmarshal(params, &old); err != nil {
		return err
	}
	_, err := convert(&old)
	return err
}

// paramsRefusal refuses a request before its handler sees it.
type paramsRefusal struct {
	a2asrv.PassthroughCallInterceptor
	why string
}

func (r paramsRefusal) Before(ctx context.Context, _ *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	const maxRunes = 500 // the decoder's error quotes the request
	why := []rune(r.why)
	return ctx, nil, a2a.NewError(a2a.ErrInvalidParams, string(why[:min(len(why), maxRunes)]))
}
