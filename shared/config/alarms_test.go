package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/config"
)

func TestAlarmSettings(t *testing.T) {
	cfg, err := config.Parse("quorate.yaml", []byte(minimal))
	require.NoError(t, err)
	require.Equal(t, config.Alarms{LongPause: 4 * time.Hour, Dashboard: true}, cfg.Alarms)

	for _, tc := range []struct{ pair, key, rule string }{
		{"topicArn: on-call", "topicArn", "the ARN of a standard SNS topic"},
		{"topicArn: 'arn:aws:sns:eu-west-1:123456789012:on-call.fifo'", "topicArn", "cannot notify a FIFO topic"},
		{"runbookUrl: docs/runbook.md", "runbookUrl", "an http or https URL"},
		{"runbookUrl: 'https://wiki.example/runbook#top'", "runbookUrl", "without a #fragment"},
		{"runbookUrl: 'https://wiki.example/our runbook'", "runbookUrl", "percent-encoded"},
		{"longPause: 7m", "longPause", "a multiple of 5m"},
		{"longPause: 25h", "longPause", "24h"},
	} {
		requireOneProblem(t, top("alarms: {"+tc.pair+"}"), "alarms."+tc.key, tc.rule)
	}
}
