package config_test

import "testing"

func TestAlarmSettingsThatCouldNotWorkAreRefused(t *testing.T) {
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
