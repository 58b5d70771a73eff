package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/quorate/quorate/cmd/quorate-agent/internal/etcd"
	"github.com/quorate/quorate/shared/state"
)

// replayTimeout is for opening the largest database that etcd supports, and applying its log.
const replayTimeout = 15 * time.Minute

// Salvage writes to w a snapshot of all that a stopped member holds, with the
// tail of its log, and describes it, but for its Key and EtcdVersion. It may include writes
// that were never acknowledged. The member's files are only read: command runs
// on a copy in command.Dir, which must be empty and closed to other users.
func Salvage(ctx context.Context, command etcd.Command, dataDir string, log *Log, w io.Writer) (state.Snapshot, error) {
	copyDir := filepath.Join(command.Dir, "data")
	if err := copyMember(dataDir, copyDir, log); err != nil {
		return state.Snapshot{}, fmt.Errorf("copy the member's data: %w", err)
	}
	server, err := startPrivate(command, copyDir)
	if err != nil {
		return state.Snapshot{}, err
	}
	defer server.close()
	ctx, cancel := server.process.WhileAlive(ctx)
	defer cancel()

	described, err := describe(ctx, server.conn)
	if err == nil {
		described.SHA256, described.Size, err = save(ctx, server.conn, w)
	}
	if exit := server.process.Exit(); err != nil && exit != nil {
		return state.Snapshot{}, fmt.Errorf("replay the member's log: %w", exit)
	}
	return described, err
}

func copyMember(from, to string, log *Log) error {
	snap := filepath.Join("member", "snap")
	if err := os.MkdirAll(filepath.Join(to, snap), 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(to, snap), os.DirFS(filepath.Join(from, snap))); err != nil {
		return err
	}
	return log.writeCommitted(to)
}

// describe's read is linearizable, so it returns only once the whole log has been applied.
func describe(ctx context.Context, conn *grpc.ClientConn) (state.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	everything := &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, CountOnly: true}
	answer, err := pb.NewKVClient(conn).Range(ctx, everything, grpc.WaitForReady(true))
	if err != nil {
		return state.Snapshot{}, fmt.Errorf("count keys: %w", err)
	}
	return state.Snapshot{Revision: answer.GetHeader().GetRevision(), Keys: answer.GetCount()}, nil
}

// save streams a snapshot, and checks its last message, which is the SHA-256 of the others. It returns that of the whole.
func save(ctx context.Context, conn *grpc.ClientConn, w io.Writer) (checksum string, size int64, _ error) {
	stream, err := pb.NewMaintenanceClient(conn).Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return "", 0, fmt.Errorf("take a snapshot: %w", err)
	}
	sum := sha256.New()
	var last []byte
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return "", 0, fmt.Errorf("take a snapshot: %w", err)
		}
		sum.Write(last)
		last = message.GetBlob()
		if _, err := w.Write(last); err != nil {
			return "", 0, err
		}
		size += int64(len(last))
	}
	if !bytes.Equal(last, sum.Sum(nil)) {
		return "", 0, errors.New("take a snapshot: it does not end in its own SHA-256")
	}
	sum.Write(last)
	return hex.EncodeToString(sum.Sum(nil)), size, nil
}
