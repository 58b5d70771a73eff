package config

import _ "embed"

//go:generate go run ./internal/generate

// Schema is the JSON Schema of a config file, for editors. It knows each key by itself;
// only Load checks how keys bear on each other.
//
//go:embed quorate.schema.json
var Schema string
