// Command shown lists what a source tree offers to programs, one line for each Go name, route
// and JSON field. It leaves out those whose names a manual does not show. .ci/compat runs it
// on a release and on the working tree, and compares the two lists.
//
// Usage: shown TREE < MANUAL
package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"log"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// words holds every word of the manual, with and without its dots, as in "turn.ended".
var words = map[string]bool{}

func main() {
	manual := string(must(io.ReadAll(os.Stdin)))
	for _, pattern := range []string{`\w+`, `\w[\w.-]*\w`} {
		for _, word := range regexp.MustCompile(pattern).FindAllString(manual, -1) {
			words[word] = true
		}
	}
	tree := os.DirFS(os.Args[1])
	listGo(tree, ".")
	listRoutes(tree)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// private holds the folders that have no package for other programs to import.
var private = []string{"internal", "cmd", "examples", "bench", "clients", "scripts", "testdata"}

// listGo lists the names of the package in a folder, and of those below it.
func listGo(tree fs.FS, folder string) {
	for _, entry := range must(fs.ReadDir(tree, folder)) {
		name := path.Join(folder, entry.Name())
		switch {
		case entry.IsDir() && entry.Name()[0] != '.' && !slices.Contains(private, entry.Name()):
			listGo(tree, name)
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file := must(parser.ParseFile(token.NewFileSet(), name, must(fs.ReadFile(tree, name)), parser.SkipObjectResolution))
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool { return listDeclaration(file.Name.Name, node) })
		}
	}
}

// listDeclaration lists the names that a node declares. It reports whether to look inside the node.
func listDeclaration(pkg string, node ast.Node) bool {
	list := func(owner string, name *ast.Ident, kind ast.Expr) {
		if words[name.Name] && words[pkg] {
			fmt.Printf("%s%s\t%s\n", strings.Replace(pkg+"."+owner+".", "..", ".", 1), name, signature(kind))
		}
	}
	switch node := node.(type) {
	case *ast.FuncDecl:
		if node.Recv == nil {
			list("", node.Name, node.Type)
		} else if owner := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"); token.IsExported(owner) {
			list(owner, node.Name, node.Type)
		}
	case *ast.ValueSpec:
		for _, name := range node.Names {
			list("", name, nil)
		}
	case *ast.TypeSpec:
		structure, isStruct := node.Type.(*ast.StructType)
		if !isStruct {
			list("", node.Name, node.Type)
			break
		}
		list("", node.Name, nil)
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				list(node.Name.Name, name, field.Type)
			}
		}
	default:
		return true
	}
	return false
}

// signature spells a type without the names of parameters, which no caller depends on.
func signature(kind ast.Expr) string {
	if kind == nil {
		return ""
	}
	unnamed := func(fields *ast.FieldList) *ast.FieldList {
		bare := &ast.FieldList{}
		for i := 0; fields != nil && i < len(fields.List); i++ {
			bare.List = append(bare.List, slices.Repeat([]*ast.Field{{Type: fields.List[i].Type}}, max(1, len(fields.List[i].Names)))...)
		}
		return bare
	}
	ast.Inspect(kind, func(node ast.Node) bool {
		if function, is := node.(*ast.FuncType); is {
			function.Params, function.Results = unnamed(function.Params), unnamed(function.Results)
		}
		return true
	})
	return types.ExprString(kind)
}

// schema is the part of a JSON Schema that a client depends on.
type schema struct {
	Ref                 string `json:"$ref"`
	Type                any
	Enum                []any
	Required            []string
	Properties          map[string]*schema
	Items               *schema
	OneOf, AnyOf, AllOf []*schema
}

type body struct {
	Content map[string]struct {
		Schema *schema
		// Data describes the events of a stream.
		Data *schema `json:"x-data-schema"`
	}
}

// document is an OpenAPI document. A test in package server keeps docs/openapi.json the same as what is served.
type document struct {
	Components struct{ Schemas map[string]*schema }
	Paths      map[string]map[string]struct {
		Parameters  []struct{ Name, In string }
		RequestBody body
		Responses   map[string]body
	}
}

// listRoutes lists every route, with its query, its request and its replies.
func listRoutes(tree fs.FS) {
	var api document
	must(0, json.Unmarshal(must(fs.ReadFile(tree, "docs/openapi.json")), &api))
	for address, operations := range api.Paths {
		for method, operation := range operations {
			route := strings.ToUpper(method) + " " + address
			fmt.Println(route + "\t")
			for _, parameter := range operation.Parameters {
				if words[parameter.Name] {
					fmt.Printf("%s %s.%s\t\n", route, parameter.In, parameter.Name)
				}
			}
			for _, content := range operation.RequestBody.Content {
				api.listFields(route+" request", content.Schema, nil)
			}
			for status, reply := range operation.Responses {
				for _, content := range reply.Content {
					api.listFields(route+" "+status, content.Schema, nil)
					api.listFields(route+" "+status, content.Data, nil)
				}
			}
		}
	}
}

// listFields lists the fields and values of a schema. Within holds the schemas that enclose it, to end a recursion.
func (api document) listFields(place string, s *schema, within []*schema) {
	if s == nil || slices.Contains(within, s) {
		return
	}
	within = append(within, s)
	for _, inner := range slices.Concat(s.OneOf, s.AnyOf, s.AllOf, []*schema{s.Items, api.Components.Schemas[path.Base(s.Ref)]}) {
		api.listFields(place, inner, within)
	}
	if s.Type != nil {
		fmt.Printf("%s\t%v\n", place, s.Type)
	}
	for _, value := range s.Enum {
		if words[fmt.Sprint(value)] {
			fmt.Printf("%s\t= %v\n", place, value)
		}
	}
	for name, field := range s.Properties {
		if !words[name] {
			continue
		}
		api.listFields(place+"."+name, field, within)
		if strings.Contains(place, " request") && !slices.Contains(s.Required, name) {
			fmt.Printf("%s.%s\toptional\n", place, name)
		}
	}
}
