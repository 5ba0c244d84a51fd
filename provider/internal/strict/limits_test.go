package strict

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"image"
	"regexp"
	"slices"
	"strings"
)

var propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func hasAny(schema object, keywords string) bool {
	return slices.ContainsFunc(strings.Fields(keywords), schema.has)
}

func checkClaudeTools(tools []object) string {
	for i, tool := range tools {
		schema := tool.object("input_schema")
		if hasAny(schema, "oneOf allOf anyOf") {
			return fmt.Sprintf("tools.%d.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", i)
		}
		for key := range schema.object("properties") {
			if !propertyKey.MatchString(key) {
				return fmt.Sprintf("tools.%d.custom.input_schema.properties: Property keys should match pattern '%s'", i, propertyKey)
			}
		}
	}
	return ""
}

// checkFunctions has OpenAI's rules, for the tools of either of its formats.
func checkFunctions(tools []object) string {
	if len(tools) > 128 {
		return fmt.Sprintf("Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length %d instead.", len(tools))
	}
	for _, tool := range tools {
		if tool.has("function") {
			tool = tool.object("function")
		}
		name, schema := tool.text("name"), tool.object("parameters")
		problem := checkSubschema(schema)
		switch {
		case len(name) > 64 || !plainName.MatchString(name):
			return "Invalid 'name': it must have 1 to 64 characters of '^[a-zA-Z0-9_-]+$'."
		case schema == nil:
		case schema.text("type") != "object" || hasAny(schema, "oneOf anyOf allOf enum not"):
			problem = "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
		case !schema.has("properties"):
			problem = "In context=(), object schema missing properties."
		}
		if problem != "" {
			return fmt.Sprintf("Invalid schema for function '%s': %s", name, problem)
		}
	}
	return ""
}

func checkSubschema(schema object) (problem string) {
	if schema.text("type") == "array" && !schema.has("items") {
		return "array schema missing items."
	}
	if schema.text("type") == "date" {
		return "'date' is not valid under any of the given schemas."
	}
	for name := range schema.object("properties") {
		problem = cmp.Or(problem, checkSubschema(schema.object("properties").object(name)))
	}
	return problem
}

var encodedImage = regexp.MustCompile(`"data":"([^"]+)","media_type"|;base64,([^"]+)"`)

// imagesIn returns the base64 of every image in a request.
func imagesIn(r *request) (images []string) {
	for _, match := range encodedImage.FindAllStringSubmatch(r.raw, -1) {
		images = append(images, match[1]+match[2])
	}
	return images
}

func sizeOf(encoded string) image.Point {
	data, _ := base64.StdEncoding.DecodeString(encoded)
	config, _, _ := image.DecodeConfig(bytes.NewReader(data))
	return image.Pt(config.Width, config.Height)
}

func checkClaudeImages(r *request) string {
	images := imagesIn(r)
	for _, encoded := range images {
		switch size := sizeOf(encoded); {
		case len(encoded) > 5<<20:
			return "image exceeds 5 MB maximum"
		case max(size.X, size.Y) > 8000:
			return "At least one of the image dimensions exceed max allowed size: 8000 pixels"
		case max(size.X, size.Y) > 2000 && len(images) > 20:
			return "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"
		}
	}
	return ""
}

// checkModel refuses by the model's name: "blind" takes no images, and "reasoner" no max_tokens.
func checkModel(r *request) string {
	switch model := r.body.text("model"); {
	case model == "blind" && len(imagesIn(r)) > 0:
		return "Invalid content type. image_url is only supported by certain models."
	case model == "reasoner" && r.body.has("max_tokens"):
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	}
	return ""
}
