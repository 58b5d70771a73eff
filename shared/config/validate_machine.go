package config

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	instanceTypePattern  = regexp.MustCompile(`^[a-z][a-z0-9-]*\d[a-z0-9-]*\.(nano|micro|small|medium|large|\d*xlarge|metal(-\d+xl)?)$`)
	devicePattern        = regexp.MustCompile(`^/dev/(?:sd|xvd)([a-z]{1,2})\d{0,2}$`)
	instanceStorePattern = regexp.MustCompile(`^ephemeral(1?\d|2[0-3])$`)
	pricePattern         = regexp.MustCompile(`^\d*\.?\d+$`)
)

// volumeLimits are what EBS allows a type of volume. A type whose IOPS cannot be set has none.
type volumeLimits struct {
	minSize, maxSize             Gibibytes
	minIOPS, maxIOPS, iopsPerGiB int
}

var volumeTypes = map[string]volumeLimits{
	"gp3":      {1, 65536, 3000, 80000, 500},
	"gp2":      {minSize: 1, maxSize: 16384},
	"io1":      {4, 16384, 100, 64000, 50},
	"io2":      {4, 65536, 100, 256000, 1000},
	"st1":      {minSize: 125, maxSize: 16384},
	"sc1":      {minSize: 125, maxSize: 16384},
	"standard": {minSize: 1, maxSize: 1024},
}

func (c *checker) machine(f field, p Pool) {
	const instanceType = "must be an EC2 instance type such as m7i.large"
	first, others := f.key("instanceType"), f.key("otherInstanceTypes")
	c.require(instanceTypePattern.MatchString(p.InstanceType), first, instanceType)
	c.require(len(p.OtherInstanceTypes) < 40, others, "may list at most 39 types")
	for i, other := range p.OtherInstanceTypes {
		c.require(instanceTypePattern.MatchString(other), others.index(i), instanceType)
		c.require(other != p.InstanceType, others.index(i), "is already the instanceType")
		c.require(goarch(other) == p.GOARCH() || !c.sound(first), others.index(i), "must be %s, as %s is: a pool has one image", p.GOARCH(), p.InstanceType)
	}
	distinct(c.report, others, p.OtherInstanceTypes)
	c.spot(f.key("spot"), p)

	atLeast(c.report, f.key("rootVolume.size"), p.RootVolume.Size, 8)
	c.volume(f.key("rootVolume"), p.RootVolume, "gp3", "gp2", "io1", "io2", "standard")
	for i, v := range p.Volumes {
		at := f.key("volumes").index(i)
		c.require(c.given(at.key("size")), at.key("size"), "is required")
		c.volume(at, v.Volume, sortedKeys(volumeTypes)...)
		c.optionalID(at.key("snapshotId"), v.SnapshotID, "snap-")
	}
	var stores owners[string]
	for i, store := range p.InstanceStore {
		at := f.key("instanceStore").index(i).key("name")
		c.matches(at, store.Name, instanceStorePattern, "one of ephemeral0 to ephemeral23")
		stores.claim(c.report, at, store.Name, "is already mapped by %s")
	}
}

func (c *checker) spot(f field, p Pool) {
	s := p.Spot
	if s == nil {
		return
	}
	price, _ := strconv.ParseFloat(s.MaxPrice, 64)
	c.require(s.MaxPrice == "" || pricePattern.MatchString(s.MaxPrice) && price > 0.001, f.key("maxPrice"),
		"must be US dollars an hour, above 0.001, such as 0.05")
	if len(p.Etcd) > 0 {
		c.warn(f, "EC2 can reclaim most of etcd's members at once, and no lifecycle hook holds a Spot Instance back")
	}
}

func (r *report) volume(f field, v Volume, types ...string) {
	size, iops, throughput := f.key("size"), f.key("iops"), f.key("throughput")
	if oneOf(r, f.key("type"), v.Type, types...); !r.sound(f.key("type")) {
		return
	}
	limits := volumeTypes[v.Type]
	between(r, size, v.Size, limits.minSize, limits.maxSize)
	if limits.maxIOPS == 0 {
		r.absent(f, "cannot be set on a volume of type "+v.Type, "iops", "throughput")
		return
	}
	r.require(v.IOPS != 0 || r.given(iops), iops, "is required with type %s", v.Type)
	between(r, iops, v.IOPS, limits.minIOPS, limits.maxIOPS)
	r.require(!r.sound(size) || v.IOPS <= max(limits.minIOPS, limits.iopsPerGiB*int(v.Size)), iops,
		"may be at most %d for each GiB of the volume's size", limits.iopsPerGiB)
	if v.Type != "gp3" {
		r.absent(f, "cannot be set on a volume of type "+v.Type, "throughput")
		return
	}
	between(r, throughput, v.Throughput, 125, 2000)
	r.require(!r.sound(iops) || v.Throughput <= v.IOPS/4, throughput, "may be at most a quarter of iops")
}

// devices checks that each of an instance's disks has a device of its own. To EC2, /dev/sdf and /dev/xvdf are one.
func (c *checker) devices(pool field, p Pool) {
	var taken owners[string]
	claim := func(disk field, device string) {
		f, match := disk.key("device"), devicePattern.FindStringSubmatch(device)
		c.require(device != "", f, "is required")
		if c.require(match != nil, f, "must be a device such as /dev/sdf or /dev/xvdf"); match != nil {
			taken.claim(c.report, f, match[1], strings.TrimPrefix(device, "/dev/")+" is taken by %s: name another, such as /dev/xvdv")
		}
	}
	claim(pool.key("rootVolume"), p.RootVolume.Device)
	for i, v := range p.Volumes {
		claim(pool.key("volumes").index(i), v.Device)
	}
	for i, store := range p.InstanceStore {
		claim(pool.key("instanceStore").index(i), store.Device)
	}
	for _, name := range c.inFileOrder(pool.key("etcd"), p.ClusterNames()) {
		if cluster := p.Etcd[name]; cluster.Storage == OnVolume {
			claim(pool.key("etcd").key(name).key("volume"), cluster.Volume.Device)
		}
	}
}
