package metric_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/quorate/quorate/shared/metric"
)

func TestALineFollowsTheEmbeddedMetricFormat(t *testing.T) {
	var line bytes.Buffer
	before := time.Now().UnixMilli()
	metric.Scope{Deployment: "prod", Cluster: "main"}.Emit(slog.New(slog.NewJSONHandler(&line, nil)),
		metric.QuorumLost.If(true), metric.Reconciled.If(false), metric.DatabaseSize.Of(8<<30))

	var stamps struct {
		Time string
		AWS  struct{ Timestamp int64 } `json:"_aws"`
	}
	require.NoError(t, json.Unmarshal(line.Bytes(), &stamps))
	require.GreaterOrEqual(t, stamps.AWS.Timestamp, before)
	require.LessOrEqual(t, stamps.AWS.Timestamp, time.Now().UnixMilli())
	require.JSONEq(t, fmt.Sprintf(`{
		"time": %q, "level": "INFO", "msg": "metrics",
		"Deployment": "prod", "Cluster": "main", "QuorumLost": 1, "Reconciled": 0, "DatabaseSize": 8589934592,
		"_aws": {"Timestamp": %d, "CloudWatchMetrics": [{
			"Namespace": "Quorate", "Dimensions": [["Deployment", "Cluster"]],
			"Metrics": [{"Name": "QuorumLost", "Unit": "Count"}, {"Name": "Reconciled", "Unit": "Count"}, {"Name": "DatabaseSize", "Unit": "Bytes"}]
		}]}}`, stamps.Time, stamps.AWS.Timestamp), line.String())
	require.Equal(t, 1, bytes.Count(line.Bytes(), []byte("\n")), "Lambda makes a log event of each line")
}
