package main

import (
	"runtime/debug"

	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC takes a new pool only during initialization.
func init() {
	// A snapshot comes in messages of just over 32 KiB, for each of which gRPC's own pool would clear a whole MiB.
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 64<<10, 1<<20))
	// Most of a backup's heap is its upload's buffers, which garbage would otherwise double.
	debug.SetGCPercent(40)
}
