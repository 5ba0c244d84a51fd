package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var (
	// validatorsPath leaves of a validator's error the field and the fault.
	validatorsPath = strings.NewReplacer("validating root: ", "", "validating /properties/", "", "<invalid reflect.Value>", "null")
	// validatorsNumbers finds those in "minimum: -3/1 is less than 0.000000".
	validatorsNumbers = regexp.MustCompile(`: (-?\d+/\d+)( is [a-z ]+ )(-?\d+\.\d+)$`)
)

// checkValues says, in words for the person who typed them, how values miss a form.
func checkValues(form json.RawMessage, typed json.RawMessage) error {
	schema, err := formSchema(form)
	if err != nil {
		return err
	}
	var values any
	err = json.Unmarshal(typed, &values)
	if number, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return fmt.Errorf("the %.60s is too large", number.Value)
	} else if err != nil {
		return err
	}
	// The validator divides in binary, where 19.99 is no multiple of 0.01.
	checked, err := checkMultiples(schema.Schema(), values)
	if err != nil {
		return err
	}
	for _, field := range checked {
		field.MultipleOf = nil
	}
	if err = schema.Validate(values); err == nil {
		return nil
	}
	fault := validatorsPath.Replace(err.Error())
	if found := validatorsNumbers.FindStringSubmatch(fault); found != nil {
		fault = strings.TrimSuffix(fault, found[0]) + ": " + plainNumber(found[1]) + found[2] + plainNumber(found[3])
	}
	return errors.New(fault)
}

// doubledName reads one value of valid JSON, and finds a name that an object in it
// has twice. Only the last would be checked, and both would reach the model.
func doubledName(tokens *json.Decoder) (name string, found bool) {
	tokens.UseNumber()
	first, _ := tokens.Token()
	if _, nests := first.(json.Delim); !nests {
		return "", false
	}
	for seen := map[json.Token]bool{}; tokens.More(); {
		if first == json.Delim('{') {
			key, _ := tokens.Token()
			if seen[key] {
				return fmt.Sprint(key), true
			}
			seen[key] = true
		}
		if name, found := doubledName(tokens); found {
			return name, true
		}
	}
	_, _ = tokens.Token() // the closing bracket
	return "", false
}

// checkMultiples checks multipleOf in decimal, for properties and items, and returns
// the schemas in which it did.
func checkMultiples(schema *jsonschema.Schema, value any) (checked []*jsonschema.Schema, _ error) {
	if schema == nil {
		return nil, nil
	}
	switch value := value.(type) {
	case float64:
		if unit := schema.MultipleOf; unit != nil && *unit > 0 {
			if !new(big.Rat).Quo(decimal(value), decimal(*unit)).IsInt() {
				return nil, fmt.Errorf("multipleOf: %v is not a multiple of %v", value, *unit)
			}
			checked = append(checked, schema)
		}
	case []any:
		for _, item := range value[min(len(schema.PrefixItems), len(value)):] {
			inner, err := checkMultiples(schema.Items, item)
			if err != nil {
				return nil, err
			}
			checked = append(checked, inner...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			inner, err := checkMultiples(schema.Properties[name], value[name])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			checked = append(checked, inner...)
		}
	}
	return checked, nil
}

// decimal is the shortest decimal that is read as n, and so what was typed.
func decimal(n float64) *big.Rat {
	exact, _ := new(big.Rat).SetString(fmt.Sprint(n)) // JSON has no NaN or infinity
	return exact
}

func plainNumber(text string) string {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	n, _ := exact.Float64()
	return strconv.FormatFloat(n, 'f', -1, 64)
}
