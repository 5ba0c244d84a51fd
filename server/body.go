package server

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// maxItems keeps a body of many tiny items from growing in memory.
const maxItems = 1000

// readBody fills the struct that into points to, whatever the content type.
func (x *exchange) readBody(into any) error {
	data, err := x.readText()
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if !isValidJSON(data) {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
		return errMalformed.Errorf("the body is not valid JSON (at byte %d: %v); send one JSON object", syntax.Offset, syntax)
	}
	// Nothing writes to data again, and a copy of a large body would hold up the collector.
	whole := strings.TrimSpace(unsafe.String(&data[0], len(data)))
	if whole[0] != '{' {
		return errType("", "a JSON object")
	}
	return decode(whole, reflect.ValueOf(into).Elem(), "")
}

// isValidJSON is json.Valid, which gjson does several times as fast. But gjson has no limit on
// depth, so it gets only what has too few brackets to be deep.
func isValidJSON(data []byte) bool {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= maxItems {
		return gjson.ValidBytes(data)
	}
	return json.Valid(data)
}

// readText returns the body, as UTF-8 with no byte-order mark.
func (x *exchange) readText() ([]byte, error) {
	limit := x.server.maxBody
	tooLarge := func() error {
		return event.ErrTooLarge.Errorf("the body is over the limit of %d bytes; send less at a time", limit)
	}
	if x.r.ContentLength > limit {
		return nil, tooLarge()
	}
	data, err := x.readAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	switch {
	case errors.Is(err, event.ErrUnavailable):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errTimeout.Errorf("the body did not arrive within %v; send it again", x.server.patience.body)
	case err != nil:
		return nil, errMalformed.Errorf("the body was cut short (%v); send it again", err)
	}
	// Left in place, the deadline would end a request that waits.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	if !utf8.Valid(data) {
		return nil, errMalformed.Errorf("the body is not UTF-8; convert it and send it again")
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// decode reads valid JSON into v. It walks objects itself because encoding/json
// takes a field in any letter case and lets the last of two win, and either
// could change a message's mode unnoticed.
func decode(data string, v reflect.Value, at string) error {
	t := v.Type()
	switch {
	case data == "null":
		return nil
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return decode(data, v.Elem(), at)
	case t == reflect.TypeFor[time.Time]():
		when, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(gjson.Parse(data).Str)))
		if v.Set(reflect.ValueOf(when)); err != nil {
			return errType(at, `a date and time with a zone, such as "2030-01-31T09:00:00Z" or "2030-01-31T09:00:00+01:00"`)
		}
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return decodeObject(data, v, at)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return decodeList(data, v, at)
	case t == reflect.TypeFor[[]byte]():
		image, err := base64.StdEncoding.DecodeString(gjson.Parse(data).Str)
		if v.SetBytes(image); err != nil || data[0] != '"' {
			return errType(at, scalars[t.Kind()])
		}
	case v.CanInt() && zeroFraction.MatchString(data):
		whole, _, _ := strings.Cut(data, ".")
		return decode(whole, v, at)
	case json.Unmarshal([]byte(data), v.Addr().Interface()) != nil:
		return errType(at, scalars[t.Kind()])
	}
	return nil
}

// JSON Schema counts 12.0 as an integer, and Python writes it for a float.
var zeroFraction = regexp.MustCompile(`^-?[0-9]+\.0+$`)

var scalars = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Int64: "a whole number",
	reflect.Float64: "a number", reflect.Slice: "a string in base64",
}

func errType(at, want string) error {
	return event.ErrInvalid.Errorf("%.100s must be %s", cmp.Or(at, "the body"), want)
}

func decodeObject(data string, v reflect.Value, at string) error {
	if data[0] != '{' {
		return errType(at, "an object")
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	seen := map[string]bool{}
	return eachItem(data, at, maxItems, func(key, value string) error {
		path := strings.TrimPrefix(at+"."+key, ".")
		if seen[key] {
			return event.ErrInvalid.Errorf("the field %.100q is given twice; keep one", path)
		}
		seen[key] = true
		if v.Kind() == reflect.Map {
			item := reflect.New(v.Type().Elem()).Elem()
			err := decode(value, item, path)
			v.SetMapIndex(reflect.ValueOf(key), item)
			return err
		}
		names, fields := jsonFields(v.Type())
		i := slices.Index(names, key)
		if i < 0 {
			return event.ErrInvalid.Errorf("%.100q is not a field of this request; %s", path, choices(names))
		}
		return decode(value, v.FieldByIndex(fields[i].Index), path)
	})
}

func decodeList(data string, v reflect.Value, at string) error {
	if data[0] != '[' {
		return errType(at, "an array")
	}
	limit := maxItems
	if v.Type() == reflect.TypeFor[[]event.Entry]() {
		limit = machine.MaxImportEntries
	}
	return eachItem(data, at, limit, func(_, value string) error {
		n := v.Len()
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		return decode(value, v.Index(n), fmt.Sprintf("%s[%d]", at, n))
	})
}

// eachItem visits the members of an object, or the elements of an array. Unlike
// encoding/json, gjson passes over an image without checking it at every depth.
func eachItem(data, at string, limit int, visit func(key, value string) error) (err error) {
	n := 0
	gjson.Parse(data).ForEach(func(key, value gjson.Result) bool {
		if n++; n > limit {
			err = event.ErrTooLarge.Errorf("%s has over %d items; send fewer", at, limit)
		} else {
			// A clone keeps what is stored from holding the whole body in memory.
			err = visit(strings.Clone(key.Str), value.Raw)
		}
		return err == nil
	})
	return err
}

// fieldsOfTypes has the fieldList of each type that jsonFields has been asked about.
var fieldsOfTypes sync.Map

type fieldList struct {
	names  []string
	fields []reflect.StructField
}

// jsonFields returns a struct's fields, and the name of each in JSON.
func jsonFields(t reflect.Type) (names []string, fields []reflect.StructField) {
	if kept, found := fieldsOfTypes.Load(t); found {
		list, _ := kept.(fieldList)
		return list.names, list.fields
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, fields = append(names, name), append(fields, field)
		}
	}
	fieldsOfTypes.Store(t, fieldList{names, fields})
	return names, fields
}
