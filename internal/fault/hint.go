package fault

import (
	"fmt"
	"slices"

	"github.com/sshdial/sshdial/internal/setting"
)

// Hint is advice as data, so that it can be worded for the program that shows it. It reads
// "CAUSE: REMEDY, or REMEDY". Advice that names no setting can go straight into Error.Hint.
type Hint struct {
	Cause    string // the likely cause; empty unless there is good reason to think so
	First    string // a step that must come before any remedy; it reads "FIRST, then REMEDY"
	Remedies []Remedy
}

// Remedy is one thing that the user can do. Any other may be left out, so it must make sense by itself.
type Remedy struct {
	format string
	args   []any
	aside  bool
}

// Try returns a Remedy, formatted as by fmt.Sprintf. It is left out of a hint when an argument
// is a setting.Setting that the program does not offer.
func Try(format string, args ...any) Remedy { return Remedy{format: format, args: args} }

// Aside is Try for a remedy that stands in brackets after the one before it.
func Aside(format string, args ...any) Remedy { return Remedy{format: format, args: args, aside: true} }

// Advise returns the Hint for a cause, which may be empty, and its remedies.
func Advise(cause string, remedies ...Remedy) Hint { return Hint{Cause: cause, Remedies: remedies} }

// Or returns a copy of h with further remedies.
func (h Hint) Or(remedies ...Remedy) Hint {
	h.Remedies = slices.Concat(h.Remedies, remedies)
	return h
}

// Text words the hint for a program.
func (h Hint) Text(names setting.Names) string {
	var remedies string
	for _, r := range h.Remedies {
		args, offered := nameSettings(r.args, names)
		switch text := fmt.Sprintf(r.format, args...); {
		case !offered:
		case r.aside && remedies != "":
			remedies += " (" + text + ")"
		default:
			remedies = joinParts(remedies, ", or ", text)
		}
	}
	return joinParts(h.Cause, ": ", joinParts(h.First, ", then ", remedies))
}

// joinParts puts a separator between two parts, unless one is empty.
func joinParts(a, separator, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + separator + b
}

// nameSettings returns args with each setting replaced by its name, and whether the program offers them all.
func nameSettings(args []any, names setting.Names) (named []any, allOffered bool) {
	named, allOffered = slices.Clone(args), true
	for i, arg := range args {
		if s, ok := arg.(setting.Setting); ok {
			name, offered := s.Name(names)
			named[i], allOffered = name, allOffered && offered
		}
	}
	return named, allOffered
}

// WithHint returns a copy of e whose Hint is h, under Go's names until Reword gives it the program's.
// h travels in Err, so code that changes Err afterwards must wrap it.
func WithHint(e *Error, h Hint) *Error {
	hinted := *e
	hinted.Hint = h.Text(nil)
	if e.Err != nil {
		hinted.Err = &advisedError{e.Err, h}
	}
	return &hinted
}

// An advisedError reads as its cause, and holds the hint that was given for it as data.
type advisedError struct {
	error
	hint Hint
}

func (e *advisedError) Unwrap() error { return e.error }

// Hinted returns an Error with a cause and a hint. At gives it a stage and a host.
func Hinted(err error, h Hint) *Error { return WithHint(&Error{Err: err}, h) }

// HintOf returns e's hint as data. Use it to pass a hint on to another Error, since the string cannot be reworded.
func HintOf(e *Error) Hint {
	if e.Hint == "" {
		return Hint{}
	}
	if h, found := findHint(e.Err, e.Hint); found {
		return h
	}
	return Advise("", Try("%s", e.Hint))
}

// findHint returns the hint among err's causes that reads as text. Any other has been replaced, or is another Error's.
//
//nolint:errorlint // this walks the tree itself, one node at a time
func findHint(err error, text string) (_ Hint, found bool) {
	if e, ok := err.(*advisedError); ok && e.hint.Text(nil) == text {
		return e.hint, true
	}
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		return findHint(e.Unwrap(), text)
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			if h, found := findHint(cause, text); found {
				return h, true
			}
		}
	}
	return Hint{}, false
}

// Errorf is fmt.Errorf for a cause that names a setting. Reword replaces each argument that is a
// setting.Setting by the program's name for it, or else by a plain description.
func Errorf(format string, args ...any) error {
	named, _ := nameSettings(args, nil)
	return &namingError{err: fmt.Errorf(format, named...), format: format, args: args}
}

type namingError struct {
	err    error // under Go's names
	format string
	args   []any
}

func (e *namingError) Error() string { return e.err.Error() }
func (e *namingError) Unwrap() error { return e.err }
