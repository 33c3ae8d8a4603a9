package connection

// Error is a problem with the arguments, or a failure to connect with them. Its text is meant for the
// person who wrote them, and never holds a secret.
type Error struct {
	// Argument is the one to look at first, for a diagnostic's attribute path. It may be unset in the
	// configuration, and is empty when no single argument is to blame.
	Argument string
	// Err is the cause. For a failure to connect it is a [*sshdial.Error].
	Err error
}

// Error reads "ARGUMENT: CAUSE".
func (e *Error) Error() string {
	if e.Argument == "" {
		return e.Err.Error()
	}
	return e.Argument + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
