package tty

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQuestionIsNoCommandToAnAskpassBatchFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("ask.cmd", []byte("@echo secret\r\n"), 0o600))
	helper, err := filepath.Abs("ask.cmd")
	require.NoError(t, err)
	for _, text := range []string{`Say "yes & echo no>made & rem ": `, "a&echo.>made", "a>made", "Two\nlines: "} {
		answer, err := askHelper(t.Context(), helper, text)

		require.NoError(t, err, text)
		assert.Equal(t, "secret", answer, text)
		assert.NoFileExists(t, "made", text)
		_ = os.Remove("made")
	}
}
