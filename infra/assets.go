package infra

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"

	"github.com/quorate/quorate/shared/config"
	"github.com/quorate/quorate/shared/spec"
)

// assets are the built files that a config needs.
type assets struct {
	root string
	// goarch is what the functions run on.
	goarch string
	// agents are by pool, and etcd by cluster.
	agents, etcd map[string]binary
}

type binary struct{ path, sha256 string }

func locateAssets(props Props) (assets, error) {
	a := assets{root: props.Assets, agents: map[string]binary{}, etcd: map[string]binary{}}
	pools, clusters := layOut(props.Config)
	var problems []error
	for _, p := range pools {
		problems = append(problems, a.locatePrograms(p))
	}
	// The functions take an architecture that has to be built anyway, or else one that is.
	a.goarch = "amd64"
	if len(clusters) > 0 {
		a.goarch = clusters[0].pool.GOARCH()
	} else if _, err := os.Stat(a.dir(a.goarch)); err != nil {
		a.goarch = runtime.GOARCH
	}
	if err := errors.Join(problems...); err != nil {
		return assets{}, err
	}
	for _, f := range functions(props.Config) {
		_, err := os.Stat(filepath.Join(a.function(f), "bootstrap"))
		problems = append(problems, notBuilt(err))
	}
	return a, errors.Join(problems...)
}

// locatePrograms finds what a pool's instances fetch as they boot.
func (a assets) locatePrograms(p *pool) error {
	if !p.NeedsAgent() {
		return nil
	}
	dir := a.dir(p.GOARCH())
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("pools.%s.instanceType: %q runs %s programs, and none are built: "+
			"run `make assets ARCH=%[3]s`, use an archive that has them, or choose another instance type: %w", p.name, p.InstanceType, p.GOARCH(), err)
	}
	var err error
	a.agents[p.name], err = sum(filepath.Join(dir, "quorate-agent"))
	problems := []error{notBuilt(err)}
	for _, c := range p.clusters {
		a.etcd[c.name], err = locateEtcd(dir, fmt.Sprintf("pools.%s.etcd.%s", p.name, c.name), c.Cluster)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (a assets) dir(goarch string) string { return filepath.Join(a.root, "linux-"+goarch) }

func locateEtcd(dir, field string, c config.Cluster) (binary, error) {
	if c.Binary == nil {
		etcd, err := sum(filepath.Join(dir, "etcd-"+c.Version, "etcd"))
		return etcd, notBuilt(err)
	}
	etcd, err := sum(c.Binary.Path)
	if err != nil {
		return binary{}, fmt.Errorf("%s.binary.path: %w", field, err)
	}
	if etcd.sha256 != c.Binary.SHA256 {
		return binary{}, fmt.Errorf("%s.binary.sha256: %q: the checksum of %s is %s", field, c.Binary.SHA256, etcd.path, etcd.sha256)
	}
	return etcd, nil
}

// function is the directory that holds a function's code.
func (a assets) function(f spec.Function) string {
	return filepath.Join(a.dir(a.goarch), "functions", string(f))
}

// architecture is goarch as Lambda spells it.
func (a assets) architecture() string { return awsArchitectures[a.goarch] }

var awsArchitectures = map[string]string{"amd64": "x86_64", "arm64": "arm64"}

func notBuilt(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("an asset is missing (run `make build`): %w", err)
}

func sum(path string) (binary, error) {
	// The CDK would stage a symbolic link, not the file behind it.
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return binary{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return binary{}, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return binary{}, err
	}
	return binary{path, hex.EncodeToString(hash.Sum(nil))}, nil
}

// upload publishes a binary as a single file, for an instance to fetch and verify. Pools that run the same one share it.
func (b *builder) upload(id string, file binary) spec.Asset {
	if _, ok := b.uploads[file]; !ok {
		asset := awss3assets.NewAsset(b.scope, b.claim(id), &awss3assets.AssetProps{Path: &file.path, AssetHash: &file.sha256})
		b.uploads[file] = spec.Asset{Bucket: *asset.S3BucketName(), Key: *asset.S3ObjectKey(), SHA256: file.sha256}
	}
	return b.uploads[file]
}
