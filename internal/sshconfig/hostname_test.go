package sshconfig

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCanonicalisationSearchesDomainsAndFollowsPermittedCNAMEs(t *testing.T) {
	f := newFixture(t)
	f.zone = zone{
		"kvm.b.test": "kvm.b.test", "kvm.c.test": "kvm.c.test", "kvm.x.y.b.test": "kvm.x.y.b.test",
		"db.b.test": "db1.hosts.test", "odd.b.test": "$(odd).hosts.test",
	}
	f.write("config", "CanonicalizeHostname yes", "CanonicalDomains a.test b.test c.test")
	const permit = "CanonicalizePermittedCNAMEs *.b.test:*.hosts.test"
	for _, c := range []struct {
		host, want string
		options    []string
	}{
		{"KVM", "kvm.b.test", nil},
		{"kvm.c.test.", "kvm.c.test", nil},
		{"unknown", "unknown", nil},
		{"kvm", "kvm", []string{"CanonicalizeHostname no"}},
		{"kvm", "kvm", []string{"AddressFamily inet6"}},
		{"kvm", "kvm", []string{"ProxyJump gate"}},
		{"kvm", "kvm.b.test", []string{"ProxyJump gate", "CanonicalizeHostname always"}},
		{"alias", "kvm.b.test", []string{"HostName kvm"}},
		{"kvm.x.y", "kvm.x.y", []string{"CanonicalizeFallbackLocal no"}},
		{"kvm.x.y", "kvm.x.y.b.test", []string{"CanonicalizeMaxDots 2"}},
		{"db", "db.b.test", nil},
		{"db", "db1.hosts.test", []string{permit}},
		{"db.b.test", "db1.hosts.test", []string{permit}},
		{"db", "db.b.test", []string{"CanonicalizePermittedCNAMEs *.b.test:*.other.test"}},
		{"odd", "odd.b.test", []string{permit}},
	} {
		assert.Equal(t, c.want, f.settings(Query{Host: c.host, Options: c.options}).HostName, "%+v", c)
	}
	assert.ErrorContains(t, f.failure(Query{Host: "unknown", Options: []string{"CanonicalizeFallbackLocal no"}}), "unknown was not found")
}

func TestTheFinalPassMatchesTheCanonicalName(t *testing.T) {
	f := newFixture(t)
	f.zone = zone{"kvm.lab.test": "kvm.lab.test"}
	f.write("config", "CanonicalizeHostname yes", "CanonicalDomains lab.test",
		"Host *.lab.test", "Port 3", "HostName late", "Match canonical originalhost kvm", "User ann")
	s := f.settings(kvm())
	assert.Equal(t, "kvm.lab.test", s.HostName)
	assert.Equal(t, 3, s.Port)
	assert.Equal(t, "ann", s.User)
}

// endingZone ends a context when it is asked for an alias.
type endingZone struct {
	zone
	cancel context.CancelFunc
}

func (z endingZone) LookupCNAME(ctx context.Context, _ string) (string, error) {
	z.cancel()
	return "", ctx.Err()
}

func TestALookupThatIsCutShortIsNotTakenForAnAnswer(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	m := machine{systemDir: f.system, resolver: endingZone{cancel: cancel}}
	_, err := m.resolve(ctx, kvm("CanonicalizeHostname yes", "CanonicalizePermittedCNAMEs *"))
	assert.ErrorIs(t, requireConfigError(t, err), context.Canceled)
}
