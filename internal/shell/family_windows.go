package shell

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Family is a started Program and its descendants, held together by a job object.
// Until it is released it also ends with this process, however that ends.
type Family struct {
	mu  sync.Mutex // guards job, so that a closed handle is never used
	job windows.Handle
}

// Start starts a Program. The caller waits for cmd, and then releases the Family.
func Start(cmd *exec.Cmd) (*Family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("making a job object: %w", err)
	}
	f := &Family{job: job}
	if err := f.start(cmd); err != nil {
		f.Release()
		return nil, err
	}
	return f, nil
}

func (f *Family) start(cmd *exec.Cmd) error {
	// A child that asks to leave the job may, as one may leave a process group.
	if err := f.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK); err != nil {
		return fmt.Errorf("setting up a job object: %w", err)
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	// It must not run before it is in the job, or its first child could be born outside.
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	// The context may end before it is in the job, too.
	cmd.Cancel = func() error { return errors.Join(cmd.Process.Kill(), f.Kill()) }
	if err := cmd.Start(); err != nil {
		return err
	}
	var failed error
	err := cmd.Process.WithHandle(func(process uintptr) {
		if failed = windows.AssignProcessToJobObject(f.job, windows.Handle(process)); failed == nil {
			failed = resume(process)
		}
	})
	if err = errors.Join(err, failed); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return fmt.Errorf("starting %s in a job object: %w", cmd.Path, err)
	}
	return nil
}

// resume takes the process, since os/exec keeps no handle of its thread.
func resume(process uintptr) error {
	status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(process)
	if status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (f *Family) limit(flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	// The call takes a bare address, so the value must not be on a stack, which can move.
	var pin runtime.Pinner
	pin.Pin(&limits)
	defer pin.Unpin()
	_, err := windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

// HangUp is Kill: Windows has no gentler signal.
func (f *Family) HangUp() error { return f.Kill() }

// Kill ends the Family.
func (f *Family) Kill() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.job == 0 {
		return nil
	}
	return windows.TerminateJobObject(f.job, 1)
}

// Release frees the job, and leaves running whatever is still in it.
func (f *Family) Release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.job != 0 {
		_ = f.limit(windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
		_ = windows.CloseHandle(f.job)
		f.job = 0
	}
}
