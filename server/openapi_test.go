package server_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

type content map[string]struct {
	Schema struct {
		Ref string `json:"$ref"`
	}
}

type operation struct {
	Security    []map[string][]string
	RequestBody struct{ Content content }
	Responses   map[string]struct{ Content content }
}

type openAPI struct {
	OpenAPI    string
	Paths      map[string]map[string]operation
	Components struct{ Schemas json.RawMessage }
}

func served() []byte {
	w := httptest.NewRecorder()
	handler := must(server.New(&steerway.Runtime{}, server.Options{Token: secret}))
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	return w.Body.Bytes()
}

var document = sync.OnceValue(func() openAPI { return decoded[openAPI](served()) })

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

// The TypeScript client's types are made from the copy.
func TestTheCopyOfTheDocumentIsCurrent(t *testing.T) {
	const file = "../docs/openapi.json"
	var current bytes.Buffer
	equal(t, json.Indent(&current, served(), "", " "), nil)
	if current.WriteString("\n"); *update {
		equal(t, os.WriteFile(file, current.Bytes(), 0o600), nil)
	}
	if !bytes.Equal(must(os.ReadFile(file)), current.Bytes()) {
		t.Error("docs/openapi.json is stale; run: go test ./server -run Copy -update")
	}
}

var resolved = map[string]*jsonschema.Resolved{}

// checkSchema is stricter than the document: it also refuses a field that is
// not described.
func checkSchema(t *testing.T, name string, data []byte) {
	t.Helper()
	if resolved[name] == nil {
		defs := decoded[map[string]*jsonschema.Schema](bytes.ReplaceAll(document().Components.Schemas, []byte("#/components/schemas/"), []byte("#/$defs/")))
		for _, def := range defs {
			if def.Type == "object" {
				def.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
			}
		}
		resolved[name] = must((&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: defs}).Resolve(nil))
	}
	if err := resolved[name].Validate(decoded[any](data)); err != nil {
		t.Errorf("%.500s is not a %s: %.1000v", data, name, err)
	}
}

func checkReply(t *testing.T, req *http.Request, status int, r reply) {
	t.Helper()
	mux := http.NewServeMux()
	for pattern := range document().Paths {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	_, pattern := mux.Handler(httptest.NewRequest(req.Method, strings.TrimSuffix(req.URL.EscapedPath(), "/"), nil))
	op, described := document().Paths[pattern][strings.ToLower(req.Method)]
	contentType := r.header.Get("Content-Type")
	if !described {
		equal(t, contentType, "application/problem+json")
		checkSchema(t, "Problem", r.body)
		return
	}
	response, listed := op.Responses[strconv.Itoa(status)]
	media, typed := response.Content[strings.TrimSuffix(contentType, "; charset=utf-8")]
	if !listed || !typed && len(r.body) > 0 {
		t.Fatalf("%s %s: the document has no %d of %s: %s", req.Method, pattern, status, contentType, r.body)
	}
	if media.Schema.Ref != "" {
		checkSchema(t, path.Base(media.Schema.Ref), r.body)
	}
}

func TestEveryRouteButThreeNeedsTheToken(t *testing.T) {
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel()})
	equal(t, document().OpenAPI, "3.1.0")
	var public []string
	for pattern, methods := range document().Paths {
		for method, op := range methods {
			line := strings.ToUpper(method) + " " + strings.NewReplacer("{", "", "}", "").Replace(pattern)
			if len(op.Security) == 0 {
				public = append(public, line)
				x.want(200, line, "", "Authorization", "")
				continue
			}
			for _, header := range []string{"", "Bearer", "Bearer wrong", "Basic " + secret, secret, "Bearer " + secret + "x"} {
				r := x.want(401, line, `{"text":"Hi."}`, "Authorization", header)
				equal(t, r.header.Get("WWW-Authenticate"), "Bearer")
			}
		}
	}
	slices.Sort(public)
	equal(t, public, []string{"GET /.well-known/agent-card.json", "GET /healthz", "GET /openapi.json"})
	page := as[event.SessionPage](x.want(200, "GET /v1/sessions", "", "Authorization", "bEARER  "+secret))
	equal(t, len(page.Sessions), 0)
}

func TestEveryEventTypeIsDescribed(t *testing.T) {
	union := decoded[struct {
		Event struct {
			OneOf         []any
			Discriminator struct{ Mapping map[string]string }
		}
	}](document().Components.Schemas).Event
	equal(t, len(union.OneOf), len(event.Bodies()))
	manual := string(must(os.ReadFile("../docs/http.md")))
	for _, body := range event.Bodies() {
		if union.Discriminator.Mapping[body.Type()] == "" || !strings.Contains(manual, "`"+body.Type()+"`") {
			t.Errorf("the document or docs/http.md lacks %s", body.Type())
		}
	}
}

// A constant added to package event must be added to its enum.
func TestEnumsHaveEveryConstant(t *testing.T) {
	var values []any
	for _, schema := range decoded[map[string]struct {
		Properties map[string]struct {
			Enum, Examples []any
			Items          struct{ Enum []any }
		}
	}](document().Components.Schemas) {
		for _, property := range schema.Properties {
			values = slices.Concat(values, property.Enum, property.Examples, property.Items.Enum)
		}
	}
	for _, file := range must(filepath.Glob("../event/*.go")) {
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, 0))) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			kind, typed := spec.Type.(*ast.Ident)
			literal, constant := spec.Values[0].(*ast.BasicLit)
			if typed && constant && !slices.Contains([]string{"Code", "Until", "Order"}, kind.Name) && !slices.Contains(values, any(strings.Trim(literal.Value, `"`))) {
				t.Errorf("no enum has the %s %s", kind.Name, literal.Value)
			}
		}
	}
}

func TestRequestSchemasTakeWhatTheServerTakes(t *testing.T) {
	checkSchema(t, "StopInput", []byte(`{"id":null,"message":null}`))
	checkSchema(t, "StopInput", []byte(`{"message":{"mode":"Queue","parts":[{"type":"text","text":"Hi."}]}}`))
}
