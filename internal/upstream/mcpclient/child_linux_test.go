package mcpclient

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolproxy/internal/tool"
)

// gone counts a zombie as gone: a container's first process may never reap it.
func gone(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	return err != nil || strings.Contains(string(stat), ") Z ") && len(threads) <= 1
}

func TestGrandchildrenEndWithTheChild(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	first := s.value("spawn", arguments{})
	s.failure("die", arguments{}, tool.Transient, tool.Uncertain)
	eventually(t, "the dead child's child is gone", func() bool { return gone(first) })

	second, child := s.value("spawn", arguments{}), s.value("deaf", arguments{})
	s.Close()
	equal(t, "the child is gone", gone(child), true)
	eventually(t, "the closed child's child is gone", func() bool { return gone(second) })
}

func TestManyRestartsLeakNothing(t *testing.T) {
	s := connect(t, childUpstream("fake"), func(t *timing) { t.maxBackoff = time.Millisecond })
	descriptors := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open)
	}
	open, goroutines := descriptors(), runtime.NumGoroutine()
	for range 30 {
		pid := s.value("pid", arguments{}) // the call after a death just works
		number, err := strconv.Atoi(pid)
		if err != nil || number <= 1 { // 0 and -1 would name whole groups of processes
			t.Fatalf("the child gave %q as its process id", pid)
		}
		syscall.Kill(number, syscall.SIGKILL)
		eventually(t, "it is dead", func() bool { return gone(pid) })
	}
	s.value("pid", arguments{})
	eventually(t, "all is freed", func() bool { return descriptors() <= open && runtime.NumGoroutine() <= goroutines })
}

func TestCallThatADyingChildNeverReadGoesToTheNext(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	deaf := s.value("deaf", arguments{})
	session := s.session()
	go func() {
		for unreadBytes(session.child.stdin) == 0 && session.alive.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		session.child.command.Process.Kill()
	}()
	if s.value("pid", arguments{}) == deaf {
		t.Error("the dead child answered")
	}
}

// Under wrap a call may take an hour, so waiting for its timeout would keep a frozen child that long.
func TestCallThatAFrozenChildNeverReadsGoesToTheNext(t *testing.T) {
	t.Parallel()
	s := connect(t, childUpstream("fake"), hasty, func(t *timing) { t.relist, t.request = time.Hour, 400*time.Millisecond })
	eventually(t, "it is connected", func() bool { return s.Problem() == "" })
	frozen := s.value("deaf", arguments{})
	time.AfterFunc(200*time.Millisecond, func() { signal(s.session().stale) })
	if pid := s.value("pid", arguments{}); pid == frozen {
		t.Errorf("the frozen child %s answered", pid)
	}
}
