package main

import (
	"testing"

	"github.com/quorate/quorate/internal/released"
)

func TestReleasedVolumeLedgersOpenWhole(t *testing.T) {
	released.RequireOpens[volumeLedger](t, "volumes")
}
