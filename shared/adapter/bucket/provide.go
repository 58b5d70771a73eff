package bucket

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/quorate/quorate/shared/adapter/awsconfig"
)

// Provide is Ensure for a bucket that the user has named: one that exists keeps the settings that its owner gave it.
func (b *Bucket) Provide(ctx context.Context, partition string) error {
	out, err := b.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: b.name, ExpectedBucketOwner: b.owner})
	switch {
	case awsconfig.HasCode(err, "NoSuchBucket"):
		return b.Ensure(ctx, partition)
	case err != nil:
		err = fmt.Errorf("check its region, that account %s owns it, and the policies: %w", *b.owner, err)
	case out.Status != types.BucketVersioningStatusEnabled:
		err = errors.New("it keeps no versions, so nothing deleted by mistake could be had back: turn versioning on, or name a bucket for Quorate to make")
	default:
		return nil
	}
	return fmt.Errorf("bucket %s: %w", *b.name, err)
}
