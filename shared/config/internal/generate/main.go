// Generate writes the config's JSON Schema and its reference from the types, tags and comments
// of package config, in whose directory it runs.
//
// A field's comment starts with the field's name. Its first paragraph is published, and the rest is for programmers.
package main

import (
	"encoding/json"
	"log"
	"os"
)

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the text of each file, by its path.
func generate() (map[string]string, error) {
	root, err := reflectConfig()
	if err != nil {
		return nil, err
	}
	schema, err := json.MarshalIndent(root.schema, "", "  ")
	if err != nil {
		return nil, err
	}
	return map[string]string{"quorate.schema.json": string(schema) + "\n", "../../docs/reference.md": reference(root)}, nil
}
