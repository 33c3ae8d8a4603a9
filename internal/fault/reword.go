package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/setting"
)

// CheckNames reports a key of Config.SettingNames that stands for no setting, or that has no name.
func CheckNames(names setting.Names) error {
	for _, key := range slices.Sorted(maps.Keys(names)) {
		if !slices.Contains(setting.Keys(), key) {
			return UnknownWord("SettingNames key", key, setting.Keys())
		}
		if names[key] == "" {
			return &Error{Err: fmt.Errorf("the SettingNames key %q has an empty name", key), Hint: "leave out a setting that the program does not offer"}
		}
	}
	return nil
}

// Reword returns err with each hint and cause in it worded for a program. It belongs at the boundary of the API.
// The result matches all that err matches, and an *Error or *net.OpError keeps its type. An error that names
// no setting, such as nil or io.EOF, is returned as it is. Rewording is final: a second call changes nothing.
func Reword(err error, names setting.Names) error {
	if names != nil {
		_, err = reword(err, names)
	}
	return err
}

//nolint:errorlint // this walks the tree itself, one node at a time
func reword(err error, names setting.Names) (changed bool, _ error) {
	switch e := err.(type) {
	case *Error:
		changed, cause := reword(e.Err, names)
		if !changed {
			return false, err
		}
		return true, &Error{Stage: e.Stage, Host: e.Host, Hint: HintOf(e).Text(names), Err: cause}
	case *advisedError: // it is dropped, which makes the new words final
		_, cause := reword(e.error, names)
		return true, cause
	case *net.OpError:
		op := *e
		if changed, op.Err = reword(e.Err, names); changed {
			return true, &op
		}
	case *namingError:
		args, _ := nameSettings(e.args, names)
		_, named := reword(fmt.Errorf(e.format, args...), names)
		return true, &rewordedError{text: named.Error(), causes: []error{named}, original: err}
	case interface{ Unwrap() error }:
		return rewordWrapper(err, []error{e.Unwrap()}, names)
	case interface{ Unwrap() []error }:
		return rewordWrapper(err, e.Unwrap(), names)
	}
	return false, err
}

// rewordWrapper handles an error such as fmt.Errorf's, which copied its causes' text when it was made.
func rewordWrapper(err error, causes []error, names setting.Names) (changed bool, _ error) {
	out := &rewordedError{text: err.Error(), original: err}
	for _, before := range causes {
		differs, after := reword(before, names)
		if differs {
			changed = true
			out.text = strings.NewReplacer(before.Error(), after.Error(), Escape(before.Error()), Escape(after.Error())).Replace(out.text)
		}
		out.causes = append(out.causes, after)
	}
	if !changed {
		return false, err
	}
	return true, out
}

// A rewordedError stands in for original. It does not unwrap to it, since that has the old words.
type rewordedError struct {
	text     string
	causes   []error
	original error
}

func (e *rewordedError) Error() string        { return e.text }
func (e *rewordedError) Unwrap() []error      { return e.causes }
func (e *rewordedError) Is(target error) bool { return errors.Is(e.original, target) }

func (e *rewordedError) As(target any) bool {
	return errors.As(errors.Join(e.causes...), target) || errors.As(e.original, target)
}

// RewordLog returns a logger that rewords each attribute whose value is an error or a setting.Setting.
// A message is passed on as it is, so it must name no setting.
func RewordLog(log *slog.Logger, names setting.Names) *slog.Logger {
	if names == nil {
		return log
	}
	return slog.New(rewordingHandler{log.Handler(), names})
}

type rewordingHandler struct {
	slog.Handler
	names setting.Names
}

func (h rewordingHandler) Handle(ctx context.Context, r slog.Record) error {
	out := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		switch value := attr.Value.Any().(type) {
		case error:
			attr = slog.Any(attr.Key, Reword(value, h.names))
		case setting.Setting:
			name, _ := value.Name(h.names)
			attr = slog.String(attr.Key, name)
		}
		out.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, out)
}

func (h rewordingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return rewordingHandler{h.Handler.WithAttrs(attrs), h.names}
}

func (h rewordingHandler) WithGroup(name string) slog.Handler {
	return rewordingHandler{h.Handler.WithGroup(name), h.names}
}
