package mcpclient

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"toolproxy/internal/config"
)

// inherited names the variables that a program needs in order to run at all.
// Any other could be a secret; HTTPS_PROXY, for one, can hold a password.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR",
	// Windows
	"APPDATA", "LOCALAPPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMDATA", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "WINDIR",
}

// environment returns a child's variables. Of two with one name, exec takes the later.
func environment(parent []string, settings *config.MCP) []string {
	env := []string{} // nil would make exec pass on everything
	for _, entry := range parent {
		name, _, _ := strings.Cut(entry, "=")
		isProxyKey := name == "TOOLPROXY_API_KEY" && !settings.SingleClient
		if settings.InheritEnv && !isProxyKey || slices.Contains(inherited, strings.ToUpper(name)) {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Env)) {
		env = append(env, name+"="+settings.Env[name])
	}
	return env
}

// findProgram looks on the child's own PATH, if it has one, before exec looks on the proxy's.
func findProgram(settings *config.MCP) string {
	if filepath.Base(settings.Command) != settings.Command {
		return settings.Command
	}
	for _, folder := range filepath.SplitList(settings.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(folder, settings.Command)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return settings.Command
}
