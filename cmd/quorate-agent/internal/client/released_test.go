package client

import (
	"testing"

	"github.com/quorate/quorate/internal/released"
)

func TestReleasedRecordsOpenWhole(t *testing.T) { released.RequireOpens[record](t, "client") }
