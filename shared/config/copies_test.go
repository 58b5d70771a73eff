package config_test

import "testing"

func TestMistakesInCopiesAreNamed(t *testing.T) {
	const to, from = "copyTo: {bucket: copies, region: eu-central-1", "restoreFrom: {bucket: copies, region: eu-central-1"
	for _, tc := range []struct{ text, field, rule string }{
		{"copyTo: {bucket: copies}", "copyTo.region", "is required"},
		{"copyTo: {bucket: 's3://copies', region: eu-central-1}", "copyTo.bucket", "without s3://"},
		{"copyTo: {bucket: copies, region: eu-central-1a}", "copyTo.region", "must be a region"},
		{"copyTo: {bucket: quorate-demo-123456789012-eu-west-1, region: eu-west-1}", "copyTo.bucket", "a deployment's own bucket"},
		{to + ", roleArn: copies}", "copyTo.roleArn", "a role's ARN"},
		{to + ", kmsKeyArn: 'arn:aws:kms:eu-west-1:123456789012:key/1234'}", "copyTo.kmsKeyArn", "must be a key in eu-central-1"},
		{to + "}\naccount: {kmsKeyArn: 'arn:aws:kms:eu-west-1:123456789012:key/1234'}", "copyTo.kmsKeyArn", "is required with account.kmsKeyArn"},
		{to + "}\n" + from + "}", "copyTo.bucket", "must differ from restoreFrom.bucket"},
		{from + ", backups: {main: latest}}", "restoreFrom.backups.main", "must be a backup's id"},
		{from + ", backups: {mian: 20260302T101500.000Z-on-demand}}", "restoreFrom.backups.mian", "names no cluster of this file, which has: main"},
	} {
		t.Run(tc.rule, func(t *testing.T) { requireOneProblem(t, top(tc.text), tc.field, tc.rule) })
	}
}
