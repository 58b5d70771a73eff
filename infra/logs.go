package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"

	"github.com/quorate/quorate/shared/spec"
)

// addInstanceLogs adds the group that agents send their logs to. They know it by its name,
// and may not create it, so a late line cannot leave one behind that blocks the next deploy.
func (b *builder) addInstanceLogs() {
	if b.hasPool(func(p *pool) bool { return p.NeedsAgent() }) {
		awslogs.NewCfnLogGroup(b.scope, b.claim("InstanceLogs"), &awslogs.CfnLogGroupProps{
			LogGroupName: str(spec.InstanceLogGroup(b.cfg.Name)), RetentionInDays: num(b.cfg.Logs.RetentionDays),
		})
	}
}

// writeOwnLogs reaches only the streams whose names end in the address that EC2 gave the caller's credentials to.
func (b *builder) writeOwnLogs(p *pool) statement {
	own := spec.LogStream{Instance: "*", Source: "*", Pool: p.name, Address: "${aws:Ec2InstanceSourcePrivateIPv4}"}
	return allow("logs:CreateLogStream", "logs:PutLogEvents").on(arn("logs", "log-group:"+spec.InstanceLogGroup(b.cfg.Name)+":log-stream:"+own.Name()))
}
