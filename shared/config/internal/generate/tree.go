package main

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/quorate/quorate/shared/config"
	"github.com/quorate/quorate/shared/config/internal/key"
)

// A node is a place in a config file.
type node struct {
	key.Key
	// path is such as pools.<name>.volumes[].size.
	path string
	typ  reflect.Type
	// optional is whether the Go field is a pointer, which has no value unless the file gives one.
	optional bool
	// text is the key's description, in Markdown, and about is its type's.
	text, about string
	schema      *jsonschema.Schema
	// A struct has keys, and a list or a map has an element.
	keys    []*node
	element *node
}

func reflectConfig() (*node, error) {
	t := reflect.TypeFor[config.Config]()
	reflector := jsonschema.Reflector{
		FieldNameTag: "key", RequiredFromJSONSchemaTags: true, DoNotReference: true, Anonymous: true, Mapper: scalarSchema,
	}
	if err := reflector.AddGoComments(t.PkgPath(), "."); err != nil {
		return nil, err
	}
	root := &node{typ: t, schema: reflector.ReflectFromType(t)}
	root.grow()
	var problems []error
	root.walk(func(n *node) {
		if n.Name != "" && n.text == "" {
			problems = append(problems, fmt.Errorf("%s has no description: give its field a comment", n.path))
		}
		n.about = published(n.typ.Name(), reflector.CommentMap[t.PkgPath()+"."+n.typ.Name()])
		n.constrain()
	})
	// Editors know this draft best, and no later keyword is used.
	root.schema.Version = "http://json-schema.org/draft-07/schema#"
	root.schema.Title = config.APIVersion
	root.schema.PatternProperties = map[string]*jsonschema.Schema{"^" + key.Free: {Description: "Ignored. A place for anchors."}}
	return root, errors.Join(problems...)
}

// grow adds the nodes below n.
func (n *node) grow() {
	if n.optional = n.typ.Kind() == reflect.Pointer; n.optional {
		n.typ = n.typ.Elem()
	}
	switch {
	case scalarOf(n.typ) != nil:
	case n.typ.Kind() == reflect.Slice:
		n.element = &node{path: n.path + "[]", typ: n.typ.Elem(), schema: n.schema.Items}
		n.element.Key = key.Key{Required: true, OneOf: n.OneOf, Min: n.Min, Max: n.Max}
		n.element.grow()
	case n.typ.Kind() == reflect.Map:
		n.element = &node{path: n.path + ".<name>", typ: n.typ.Elem(), schema: n.schema.AdditionalProperties}
		n.element.grow()
	default:
		for _, k := range key.Of(n.typ) {
			field, schema := n.typ.FieldByIndex(k.Index), n.schema.Properties.Value(k.Name)
			child := &node{
				Key: k, path: strings.TrimPrefix(n.path+"."+k.Name, "."), typ: field.Type,
				text: published(field.Name, schema.Description), schema: schema,
			}
			child.grow()
			n.keys = append(n.keys, child)
		}
	}
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	if n.element != nil {
		n.element.walk(visit)
	}
	for _, child := range n.keys {
		child.walk(visit)
	}
}

// published turns "TTL is how long…" into "How long…".
func published(field, comment string) string {
	text, _, _ := strings.Cut(comment, "\n\n")
	text = regexp.MustCompile(`^`+field+` (is |are )?`).ReplaceAllString(strings.Join(strings.Fields(text), " "), "")
	if text == "" || strings.HasPrefix(text, "etcd") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
