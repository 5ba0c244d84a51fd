package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/steerway/steerway/event"
)

var pathParams = regexp.MustCompile(`\{(\w+)\}`)

var pathNumbers = map[string]param{turnNumber.name: turnNumber, stepNumber.name: stepNumber}

// anyRefusal is what a request to any route that needs a token can meet.
var anyRefusal = []event.Code{
	errMalformed, event.ErrUnauthorized, event.ErrForbidden, event.ErrNotFound, errTimeout, event.ErrTooLarge,
	event.ErrInvalid, event.ErrUnreadable, event.ErrInternal, event.ErrUnavailable,
}

// describe makes the OpenAPI document of the routes.
func describe(table []route) ([]byte, error) {
	types := newSchemas()
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Steerway", Version: "1", Description: "Talk to an AI agent while it works."},
	}
	for _, rt := range table {
		doc.AddOperation(rt.operation(types))
	}
	doc.Components = &huma.Components{
		Schemas:         types.finish(),
		SecuritySchemes: map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}},
	}
	return json.Marshal(doc)
}

func (rt route) operation(types schemas) *huma.Operation {
	op := &huma.Operation{
		Method: rt.method, Path: rt.path, OperationID: rt.name, Summary: rt.about,
		Responses: map[string]*huma.Response{},
	}
	for _, match := range pathParams.FindAllStringSubmatch(rt.path, -1) {
		p := param{name: match[1]}
		if number, is := pathNumbers[p.name]; is {
			p = number
		}
		op.Parameters = append(op.Parameters, p.in("path"))
	}
	for _, p := range rt.query {
		op.Parameters = append(op.Parameters, p.in("query"))
	}
	for _, p := range rt.headers {
		op.Parameters = append(op.Parameters, p.in("header"))
	}
	if body := rt.action.body; body != nil {
		op.RequestBody = &huma.RequestBody{
			Required: rt.action.needsBody,
			Content:  map[string]*huma.MediaType{"application/json": {Schema: types.requests.Schema(body, true, "")}},
		}
	}
	for status, body := range rt.replies {
		op.Responses[strconv.Itoa(status)] = response(types, status, body)
	}
	if !rt.public {
		op.Security, op.Description = rt.security()
		rt.refusals = slices.Concat(anyRefusal, rt.refusals)
	}
	maps.Copy(op.Responses, refusals(types, rt.refusals))
	return op
}

// security lists the scopes that each open the route, and says the same in words.
func (rt route) security() (choices []map[string][]string, words string) {
	for _, scope := range rt.scopes {
		choices = append(choices, map[string][]string{"bearer": {string(scope)}})
		if scope == event.ScopeRead {
			choices = append(choices, map[string][]string{"bearer": {string(event.ScopeInspect)}})
		}
	}
	switch {
	case rt.anyToken:
		return []map[string][]string{{"bearer": {}}}, "Needs no scope."
	case len(choices) == 0:
		return []map[string][]string{{"bearer": {}}}, "Needs the server's own token."
	}
	return choices, strings.TrimSpace("Needs the scope " + joined(rt.scopes, " or ") + ". " + rt.proviso)
}

func (p param) in(place string) *huma.Param {
	schema := &huma.Schema{Type: huma.TypeString}
	if p.max != 0 {
		schema = &huma.Schema{Type: huma.TypeInteger, Minimum: new(float64(p.min)), Maximum: new(float64(p.max))}
	}
	if p.isFlag {
		schema = &huma.Schema{Type: huma.TypeBoolean}
	}
	if p.byDefault != 0 {
		schema.Default = p.byDefault
	}
	return &huma.Param{Name: p.name, In: place, Description: p.about, Required: place == "path", Schema: schema}
}

func response(types schemas, status int, body any) *huma.Response {
	r := &huma.Response{Description: http.StatusText(status), Content: map[string]*huma.MediaType{}}
	switch body := body.(type) {
	case nil:
	case media:
		r.Description = body.about
		for _, contentType := range body.types {
			r.Content[contentType] = &huma.MediaType{}
		}
	case eventStream:
		// OpenAPI 3.1 has no word for a stream's frames, and huma leaves out a
		// schema that nothing refers to.
		r.Description = body.about
		r.Content["text/event-stream"] = &huma.MediaType{Extensions: map[string]any{"x-data-schema": &huma.Schema{Ref: schemaPrefix + body.schema}}}
	default:
		r.Content["application/json"] = &huma.MediaType{Schema: types.replies.Schema(reflect.TypeOf(body), true, "")}
	}
	return r
}

func refusals(types schemas, codes []event.Code) map[string]*huma.Response {
	content := map[string]*huma.MediaType{problemType: {Schema: types.replies.Schema(reflect.TypeFor[problem](), true, "")}}
	responses := map[string]*huma.Response{}
	for _, code := range codes {
		status := strconv.Itoa(statuses[code])
		if r := responses[status]; r != nil {
			r.Description += ", " + string(code)
		} else {
			responses[status] = &huma.Response{Description: string(code), Content: content}
		}
	}
	return responses
}
