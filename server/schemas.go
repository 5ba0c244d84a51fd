package server

import (
	"maps"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol/agui"
	"github.com/steerway/steerway/internal/protocol/chat"
)

const schemaPrefix = "#/components/schemas/"

// enums holds the values that replies and events can have, by Go type.
var enums = enumsOf(
	[]any{event.Followup, event.Steer, event.Inject, event.Notify, event.Aside},
	[]any{event.AuthorLead, event.AuthorRuntime},
	[]any{event.FileCreated, event.FileModified},
	[]any{event.NeedAnswer, event.NeedResume},
	[]any{
		event.ChangeAccepted, event.ChangeReworded, event.ChangePlaced, event.ChangeDue, event.ChangeMoved, event.ChangeHeld, event.ChangeReleased,
		event.ChangeCancelled, event.ChangeRejected, event.ChangeDelivered, event.ChangeRelayed, event.ChangeRedacted, event.ChangeOmitted, event.ChangeRewound, event.ChangeProposed,
		event.ChangeStarted, event.ChangeWaiting, event.ChangeWorking, event.ChangeDelegated, event.ChangeDetached, event.ChangeStopping, event.ChangeEnded,
	},
	[]any{event.RefusedContent, event.RefusedImages, event.RefusedPDFs},
	[]any{event.NextTurn, event.NextStep},
	[]any{event.TextPart, event.ImagePart, event.FilePart},
	[]any{event.MessagePending, event.MessageDelivered, event.MessageCompleted, event.MessageUnanswered, event.MessageCancelled, event.MessageRejected},
	[]any{event.OnModel, event.OnTool, event.OnQuestion, event.OnTurn, event.OnStop, event.OnResume, event.OnWake, event.OnWorker, event.OnAgent, event.OnTime},
	[]any{event.Idle, event.Running, event.Waiting, event.Stopping, event.Paused},
	[]any{event.UserRole, event.AssistantRole, event.ToolRole, event.NoticeRole},
	[]any{event.Completed, event.Interrupted, event.Blocked, event.Failed, event.MaxTokens, event.MaxSteps},
	[]any{event.CutByStop, event.CutByUrgent, event.CutBySteer, event.CutByMaxTokens, event.CutByError},
	[]any{event.Read, event.Write, event.Idempotent, event.Irreversible},
	[]any{
		event.CallPending, event.CallRunning, event.CallCompleted, event.CallFailed, event.CallNotStarted,
		event.CallInterrupted, event.CallUnknown, event.CallSkipped, event.CallDenied, event.CallCancelled, event.CallExpired, event.CallDeferred,
	},
	[]any{event.ApprovalQuestion, event.TextQuestion, event.FormQuestion},
	[]any{event.Answered, event.Dismissed, event.Withdrawn, event.Expired},
	[]any{event.LeaseParked, event.LeaseReleased, event.LeaseExpired},
	[]any{event.TextDelta, event.ReasoningDelta, event.OutputDelta, event.AnswerDelta},
	[]any{event.ScopeRead, event.ScopeInspect, event.ScopeSend, event.ScopeControl, event.ScopeStop, event.ScopeAnswer, event.ScopeApprove, event.ScopeNotify, event.ScopeWork},
)

func enumsOf(lists ...[]any) map[reflect.Type][]any {
	byType := map[reflect.Type][]any{}
	for _, values := range lists {
		byType[reflect.TypeOf(values[0])] = values
	}
	return byType
}

// schemas keeps requests apart from replies, since one Go type can be both. A
// request takes null and any letter case, but no unknown field; a reply is
// exact, but may gain fields.
type schemas struct{ requests, replies huma.Registry }

func newSchemas() schemas {
	return schemas{
		requests: huma.NewMapRegistry(schemaPrefix, func(t reflect.Type, hint string) string {
			return schemaName(t, hint) + "Input"
		}),
		replies: huma.NewMapRegistry(schemaPrefix, schemaName),
	}
}

// finish adds the events, and what the Go types alone do not say.
func (s schemas) finish() huma.Registry {
	events := eventSchemas(s.replies)
	s.replies.Schema(reflect.TypeFor[event.Frame](), true, "")
	s.replies.Schema(reflect.TypeFor[event.FleetChange](), true, "")
	all := s.replies.Map()
	for name, schema := range all {
		refineReply(schema, s.replies.TypeFromRef(schemaPrefix+name))
	}
	for name, schema := range s.requests.Map() {
		refineRequest(schema, s.requests.TypeFromRef(schemaPrefix+name))
		all[name] = schema
	}
	maps.Copy(all, events)
	return s.replies
}

func refineReply(schema *huma.Schema, t reflect.Type) {
	schema.AdditionalProperties = nil
	names, fields := jsonFields(t)
	for i, name := range names {
		property := schema.Properties[name]
		property.Enum = enums[fields[i].Type]
		if name == "signal" {
			property.Enum = []any{event.CutByStop, event.CutByUrgent, event.CutBySteer, nil}
		}
		if name == "type" && t == reflect.TypeFor[event.FleetChange]() {
			for _, kind := range event.FleetTypes() {
				property.Enum = append(property.Enum, kind)
			}
		}
		if property.Type == huma.TypeArray {
			property.Nullable, property.Items.Enum = false, enums[fields[i].Type.Elem()]
		}
		if name == "outcome" && (t == reflect.TypeFor[event.Turn]() || t == reflect.TypeFor[event.Report]()) {
			property.Nullable, property.Enum = true, append(slices.Clone(property.Enum), nil)
		}
	}
}

func refineRequest(schema *huma.Schema, t reflect.Type) {
	names, fields := jsonFields(t)
	switch t { // what is always stored need not always be sent
	case reflect.TypeFor[event.Call]():
		schema.Required = []string{"tool"}
	case reflect.TypeFor[event.Entry]():
		schema.Required = []string{"role"}
	case reflect.TypeFor[event.Usage]():
		schema.Required = nil
	}
	for i, name := range names {
		property := schema.Properties[name]
		property.Examples = enums[fields[i].Type]
		if t == reflect.TypeFor[event.Message]() && name == "mode" {
			property.Examples = append(slices.Clone(property.Examples), event.Interrupt)
		}
		switch {
		case slices.Contains(schema.Required, name):
		case property.Ref != "":
			schema.Properties[name] = &huma.Schema{AnyOf: []*huma.Schema{property, {Type: "null"}}}
		case property.Type != "":
			property.Nullable = true
		}
	}
}

// eventSchemas returns a flat schema for each type of event, and Event, which is
// one of them.
func eventSchemas(registry huma.Registry) map[string]*huma.Schema {
	union := &huma.Schema{Discriminator: &huma.Discriminator{PropertyName: "type", Mapping: map[string]string{}}}
	named := map[string]*huma.Schema{"Event": union}
	for _, body := range event.Bodies() {
		t := reflect.TypeOf(body).Elem()
		schema := huma.SchemaFromType(registry, t)
		refineReply(schema, t)
		schema.Properties["type"] = &huma.Schema{Type: huma.TypeString, Enum: []any{body.Type()}}
		schema.Required = append(schema.Required, "type")
		if t != reflect.TypeFor[event.Delta]() && t != reflect.TypeFor[event.CallDelta]() && t != reflect.TypeFor[event.AsideDelta]() {
			schema.Properties["seq"] = &huma.Schema{Type: huma.TypeInteger, Format: "int64", Minimum: new(1.0)}
			schema.Properties["time"] = &huma.Schema{Type: huma.TypeString, Format: "date-time"}
			schema.Properties["commit"] = &huma.Schema{Type: huma.TypeString, Description: "Shared by the events that were stored together."}
			schema.Required = append(schema.Required, "seq", "time", "commit")
		}
		name := t.Name() + "Event"
		named[name] = schema
		union.OneOf = append(union.OneOf, &huma.Schema{Ref: schemaPrefix + name})
		union.Discriminator.Mapping[body.Type()] = schemaPrefix + name
	}
	return named
}

// schemaName names a type's schema. Those of a protocol begin with its name, since the
// document has one list of names for all packages.
func schemaName(t reflect.Type, hint string) string {
	if t.PkgPath() == reflect.TypeFor[chat.Request]().PkgPath() {
		return "Chat" + t.Name()
	}
	if t.PkgPath() == reflect.TypeFor[agui.Request]().PkgPath() {
		return "AGUI" + t.Name()
	}
	return huma.DefaultSchemaNamer(t, hint)
}
