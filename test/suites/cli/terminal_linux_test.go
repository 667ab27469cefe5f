package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

// onTerminal starts motley on a pseudo-terminal at which nobody types. It returns the screen, which ends when motley does.
func (s *shell) onTerminal(args ...string) *bufio.Reader {
	s.Helper()
	check := func(errs ...error) {
		s.Helper()
		if err := errors.Join(errs...); err != nil {
			s.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	check(err)
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(err, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	binary := modules.Binary(s)
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute) // It only ends a test that would hang.
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.dir, motleyproc.Environment(s.env...), terminal, terminal, terminal
	check(cmd.Start(), terminal.Close())
	s.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // The screen has shown how it ended.
		check(screen.Close())
	})
	return bufio.NewReader(screen)
}

func rest(screen io.Reader) string {
	shown, _ := io.ReadAll(screen) // A terminal ends in an error.
	return string(shown)
}

func TestALongWaitShowsProgressOnATerminal(t *testing.T) {
	s, answer := newShell(t), make(chan struct{})
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-answer
		fmt.Fprint(w, "[]")
	}))
	defer cloud.Close()
	s.env = []string{"ROBOT_ENDPOINT=" + cloud.URL, "ROBOT_USER=user", "ROBOT_PASSWORD=password"}
	screen := s.onTerminal("route", cacheFlag, "hrobot://1")
	line, _ := screen.ReadString(')')
	close(answer)
	s.matches(line+rest(screen), `^\rLoading plugins \(\d+s\).*\r\x1b\[KNAME .*hrobot://1 +robot +fixed`)
}

func TestPushOnATerminalWaitsForNoAnswer(t *testing.T) {
	s := newSite(t)
	s.write("acme.wasm", small("1"))
	s.write("acme.yaml", []byte("http: [{url: 'https://acme.invalid'}]"))
	s.matches(rest(s.onTerminal("plugin", "push", "acme.wasm", "-n", s.namespace)), "widens the grants.*acme is accepted")
}
