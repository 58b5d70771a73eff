package spec

import "strings"

// PoolVariable is how the agent's unit tells it its pool.
const PoolVariable = "QUORATE_POOL"

// InstanceLogGroup is the log group that agents send their own log, and etcd's, to.
func InstanceLogGroup(deployment string) string { return "/quorate/" + deployment + "/instances" }

// AgentSource is the LogStream.Source of the agent's own log.
const AgentSource = "agent"

// EtcdSource is the LogStream.Source of the instance's member of a cluster.
func EtcdSource(cluster string) string { return "etcd-" + cluster }

// LogStream is one program's log on one instance.
type LogStream struct {
	Instance, Source, Pool string
	// Address is what IAM knows the writer by. No policy variable holds just the
	// instance's id, and those that include it have a colon, which a stream's name may not.
	Address string
}

// Name is the stream's name in InstanceLogGroup. It starts with the instance, so that a prefix selects one.
func (s LogStream) Name() string {
	return strings.Join([]string{s.Instance, s.Source, s.Pool, s.Address}, "/")
}

// ParseLogStream is the reverse of Name.
func ParseLogStream(name string) (LogStream, bool) {
	parts := strings.Split(name, "/")
	if len(parts) != 4 {
		return LogStream{}, false
	}
	return LogStream{Instance: parts[0], Source: parts[1], Pool: parts[2], Address: parts[3]}, true
}
