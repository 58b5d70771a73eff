package main

import (
	"context"

	"github.com/quorate/quorate/shared/spec"
)

func (f *fixture) Vault(context.Context, spec.Vault) (files, error) { return f.bucket, nil }
