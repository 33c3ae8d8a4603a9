package await

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/sshdial/sshdial/internal/fault"
)

// Panic is a panic of the program's own code, caught on one of our goroutines. It travels as an error
// to the boundary of the API, where it is raised again in the caller's goroutine.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("a function of the program panicked: %v", p.Value) }

// Unwrap makes the error permanent, so that nothing tries again.
func (p *Panic) Unwrap() error { return fault.Permanent(errors.New("panic")) }

// Catch returns fn's result, or a *Panic if fn panics.
func Catch[T any](fn func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Panic{Value: cause, Stack: debug.Stack()}
		}
	}()
	return fn()
}
