package config

import "strings"

// Access says who may reach a pool's instances, and what they may reach.
type Access struct {
	// KeyName is an EC2 key pair.
	KeyName string `key:"keyName"`
	// IAM describes the instances' role.
	IAM IAM `key:"iam"`
	// MetadataHops is the metadata service's hop limit. Containers that use the role need 2.
	MetadataHops int `key:"metadataHops" default:"1" min:"1" max:"64"`
	// SecurityGroups are up to 15 groups to attach beside the pool's own: ids, or names under the top-level
	// `securityGroups`.
	SecurityGroups []string `key:"securityGroups"`
	// Ingress is more rules for the pool's [own security group](configuration.md#security-groups), with up to 50 sources in
	// all.
	Ingress []Rule `key:"ingress"`
	// Egress says where instances may connect to. `restricted` allows HTTPS, the port of `ignition.base.url`, and what the
	// pool needs within the deployment.
	Egress Egress `key:"egress" otherwise:"restricted for the role etcd, else open" oneof:"restricted open"`
}

// IAM describes the instances' role, which is generated unless RoleARN names an existing one.
type IAM struct {
	// RoleARN is an existing role, to which the stack attaches what Quorate needs. A pool with etcd or `grants` cannot share
	// it with another.
	RoleARN string `key:"roleArn" otherwise:"a generated role"`
	// RoleID is that role's unique id (`AROA…`), which CloudFormation cannot look up. Required with `roleArn` on a pool with
	// etcd or `grants`.
	RoleID string `key:"roleId"`
	// InstanceProfile is the name of an existing profile that holds that role.
	InstanceProfile string `key:"instanceProfile" otherwise:"a generated profile"`
	// ManagedPolicyARNs are attached to a generated role.
	ManagedPolicyARNs []string `key:"managedPolicyArns"`
	// Statements are added to the role, whether it is generated or not.
	Statements []Statement `key:"statements"`
}

// RoleName returns the name of the existing role, or "" if it is generated.
func (i IAM) RoleName() string { return i.RoleARN[strings.LastIndex(i.RoleARN, "/")+1:] }

// Statement is a statement of an IAM policy.
type Statement struct {
	// Effect says whether the actions are allowed.
	Effect string `key:"effect" default:"Allow" oneof:"Allow Deny"`
	// Actions are actions such as `ec2:Describe*`.
	Actions []string `key:"actions,required"`
	// Resources are ARNs, or `"*"`.
	Resources []string `key:"resources,required"`
	// Conditions holds values by operator and condition key, as in `{StringEquals: {aws:ResourceTag/env: [prod]}}`.
	Conditions map[string]map[string][]string `key:"conditions"`
}
