package mcpclient

import (
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// processGroup is a child and all that it starts, as one job. Windows ends the job
// when its handle closes, even if the proxy is killed.
type processGroup struct {
	job   windows.Handle
	child *exec.Cmd
}

func startProcessGroup(command *exec.Cmd) (*processGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &processGroup{job: job, child: command}
	if err := g.start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *processGroup) start() error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	// In a group of its own, the child outlasts Ctrl-C long enough to finish its calls.
	g.child.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if kind := strings.ToLower(filepath.Ext(g.child.Path)); kind == ".cmd" || kind == ".bat" {
		if err := runThroughCmd(g.child); err != nil {
			return err
		}
	}
	if err := g.child.Start(); err != nil {
		return err
	}
	// This fails for a child that has already exited, which its caller will find.
	_ = g.child.Process.WithHandle(func(process uintptr) {
		_ = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
	})
	return nil
}

func runThroughCmd(command *exec.Cmd) error {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	command.SysProcAttr.CmdLine, err = batchCommandLine(command.Path, command.Args[1:])
	command.Path = filepath.Join(system, "cmd.exe")
	return err
}

// terminate has no gentler signal to send.
func (g *processGroup) terminate() { _ = g.child.Process.Kill() }

func (g *processGroup) kill() { _ = windows.CloseHandle(g.job) }
