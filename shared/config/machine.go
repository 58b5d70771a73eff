package config

import "regexp"

// Machine is the hardware of a pool's instances.
type Machine struct {
	// InstanceType is an EC2 instance type, which also sets the architecture. `make build` builds for the machine that it
	// runs on; for the other, run `make assets ARCH=arm64` or `ARCH=amd64`.
	InstanceType string `key:"instanceType,required"`
	// OtherInstanceTypes are up to 39 more types to launch, of the same architecture.
	OtherInstanceTypes []string `key:"otherInstanceTypes"`
	// Spot runs the pool on Spot Instances. With etcd it gets a warning.
	Spot *Spot `key:"spot"`
	// EBSOptimized says whether instances are EBS-optimized.
	EBSOptimized *bool `key:"ebsOptimized" otherwise:"the type's"`
	// RootVolume is deleted with its instance. At least 8 GiB; with `ephemeral` etcd, 4 GiB plus four times each `quota`.
	RootVolume Volume `key:"rootVolume" otherwise:"40 GiB"`
	// Volumes are more volumes for each instance. Each needs `device` and `size`.
	Volumes []ExtraVolume `key:"volumes"`
	// InstanceStore maps the instance's own disks, as in `[{device: /dev/sdb, name: ephemeral0}]`.
	InstanceStore []InstanceStore `key:"instanceStore"`
}

// Spot says how much of a pool runs on Spot Instances.
type Spot struct {
	// MaxPrice is US dollars an hour, above 0.001.
	MaxPrice string `key:"maxPrice" otherwise:"the On-Demand price"`
	// OnDemandBase is how many instances are On-Demand in any case.
	OnDemandBase int `key:"onDemandBase" min:"0" max:"5000"`
	// OnDemandPercent is the share of the rest that is On-Demand.
	OnDemandPercent int `key:"onDemandPercent" min:"0" max:"100"`
	// Strategy is how Auto Scaling chooses among types and zones.
	Strategy string `key:"strategy" default:"price-capacity-optimized" oneof:"price-capacity-optimized capacity-optimized capacity-optimized-prioritized lowest-price"`
	// Rebalance replaces an instance as soon as it is likely to be reclaimed.
	Rebalance bool `key:"rebalance" default:"true"`
}

// Volume is an EBS volume.
type Volume struct {
	// Device is the device's name. A root's must be that of its image. No two disks of an instance share one, and
	// `/dev/sdf` is `/dev/xvdf`.
	Device string `key:"device" otherwise:"for a root, /dev/xvda, or /dev/sda1 on Ubuntu; for etcd's, /dev/xvdu"`
	// Type is `gp3`, `gp2`, `io1` or `io2`. A root may be `standard` too, and one under `volumes` also `st1` or `sc1`.
	Type string `key:"type" default:"gp3"`
	// Size is the size, within what EBS allows the type.
	Size Gibibytes `key:"size" otherwise:"40 for a root, 20 for etcd's"`
	// IOPS is the provisioned IOPS. gp3 takes up to 80,000, and 500 for each GiB. Required for io1 and io2.
	//
	// It is zero if the type takes none, and so is Throughput.
	IOPS int `key:"iops" otherwise:"3000 for gp3"`
	// Throughput is MiB/s, for gp3 only: 125 to 2,000, and up to a quarter of `iops`.
	Throughput int `key:"throughput" otherwise:"125 for gp3"`
	// Encrypted uses `account.kmsKeyArn`, or else the account's default key for EBS. The policy of a customer-managed key
	// must admit `AWSServiceRoleForAutoScaling`, grants included, or no instance launches. See also [`volume`
	// storage](volumes.md#the-volumes).
	Encrypted bool `key:"encrypted" default:"true"`
}

// ExtraVolume is a volume that each instance is launched with, besides its root.
type ExtraVolume struct {
	Volume
	// SnapshotID is the EBS snapshot that it starts from.
	SnapshotID string `key:"snapshotId"`
	// DeleteOnTermination deletes it with its instance.
	DeleteOnTermination bool `key:"deleteOnTermination" default:"true"`
}

// InstanceStore maps one of an instance's own disks to a device.
type InstanceStore struct {
	// Device is the device's name, such as `/dev/sdb`.
	Device string `key:"device,required"`
	// Name is one of `ephemeral0` to `ephemeral23`.
	Name string `key:"name,required"`
}

// InstanceTypes returns every type that may be launched, InstanceType first.
func (m Machine) InstanceTypes() []string {
	return append([]string{m.InstanceType}, m.OtherInstanceTypes...)
}

// GOARCH returns the architecture of the instance types, as Go names it.
func (m Machine) GOARCH() string { return goarch(m.InstanceType) }

// Graviton families have a g straight after their generation, except for the first.
var graviton = regexp.MustCompile(`^(a1\.|[a-z]+\d+g)`)

func goarch(instanceType string) string {
	if graviton.MatchString(instanceType) {
		return "arm64"
	}
	return "amd64"
}
