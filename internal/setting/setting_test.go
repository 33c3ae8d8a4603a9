package setting

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAChoiceNamesOnlyWhatTheProgramOffers(t *testing.T) {
	choice := AnyOf{Auth, Param("keyfile="), Keyword("IdentityFile")}
	for want, names := range map[string]Names{
		"Config.Auth, keyfile= or IdentityFile": nil,
		"private_key":                           {"Auth": "private_key"},
		"keyfile= or IdentityFile":              {"URI": "uri", "Options": "-o"},
	} {
		name, offered := choice.Name(names)
		assert.True(t, offered)
		assert.Equal(t, want, name)
	}
	name, offered := choice.Name(Names{})
	assert.False(t, offered)
	assert.Equal(t, "the given credentials", name)
}
