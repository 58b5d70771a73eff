package main

import (
	"testing"

	"github.com/quorate/quorate/internal/released"
)

func TestReleasedOwnersOpenWhole(t *testing.T) { released.RequireOpens[owner](t, "vault") }
