package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/redistest"
)

// composeProject is the output of `docker-compose config`.
type composeProject struct {
	Services map[string]struct {
		Command     []string
		Environment map[string]string
		Ports       []struct {
			HostIP    string `json:"host_ip"`
			Published string
		}
		Volumes []struct{ Type, Source, Target string }
	}
	Configs map[string]struct{ Content string }
}

var composeSecrets = []string{"TOOLPROXY_API_KEY=admin-key-0123456789", "METRICS_KEY=metrics-key-0123456789", "VALKEY_PASSWORD=password-0123456789"}

// composeConfig reads the compose file and its overrides with no variables but env.
func composeConfig(t *testing.T, env []string, overrides ...string) (project composeProject, err error) {
	t.Helper()
	args := []string{"--env-file", os.DevNull, "-f", "../deploy/docker-compose.yml"}
	for _, override := range overrides {
		args = append(args, "-f", "../deploy/docker-compose."+override+".yml")
	}
	cmd := exec.Command(need.Program(t, "docker-compose"), append(args, "config", "--format", "json")...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = append([]string{"HOME=" + t.TempDir()}, env...), &complaints
	output, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		return project, errors.Join(err, errors.New(complaints.String()))
	}
	return project, json.Unmarshal(output, &project)
}

func TestComposeFiles(t *testing.T) {
	for name, test := range map[string]struct {
		overrides, secrets, services []string
	}{
		"demo":     {nil, nil, []string{"grafana", "prometheus", "toolproxy"}},
		"config":   {[]string{"config"}, composeSecrets[:2], []string{"grafana", "prometheus", "toolproxy"}},
		"replicas": {[]string{"replicas"}, composeSecrets, []string{"grafana", "prometheus", "toolproxy", "toolproxy-2", "valkey"}},
	} {
		t.Run(name, func(t *testing.T) {
			project, err := composeConfig(t, test.secrets, test.overrides...)
			if services := slices.Sorted(maps.Keys(project.Services)); err != nil || !slices.Equal(services, test.services) {
				t.Fatalf("the services are %v: %v", services, err)
			}
			published := map[string]bool{}
			for name, service := range project.Services {
				for _, port := range service.Ports {
					if port.HostIP != "127.0.0.1" || published[port.Published] {
						t.Errorf("%s publishes %+v, which is taken or not on loopback", name, port)
					}
					published[port.Published] = true
				}
				for _, volume := range service.Volumes {
					if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
						t.Errorf("%s: %v", name, err)
					}
				}
				if slices.Contains(service.Command, "--no-auth") && service.Command[0] != "demo" {
					t.Errorf("%s serves real tools with --no-auth", name)
				}
				if strings.HasPrefix(name, "toolproxy") && !strings.Contains(project.Configs["targets"].Content, `"`+name+`:8080"`) {
					t.Errorf("Prometheus does not scrape %s", name)
				}
			}
			if project.Services["grafana"].Environment["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] != "true" {
				t.Error("Grafana would make its admin, with the default password")
			}
			for i, secret := range test.secrets {
				variable, _, _ := strings.Cut(secret, "=")
				if _, err := composeConfig(t, slices.Delete(slices.Clone(test.secrets), i, i+1), test.overrides...); err == nil || !strings.Contains(err.Error(), variable) {
					t.Errorf("%s should have no default: %v", variable, err)
				}
			}
		})
	}
}

// With no container engine, this runs the store and the replicas as compose would start them.
func TestComposeReplicaUsesItsStore(t *testing.T) {
	for _, overrides := range [][]string{{"replicas"}, {"config", "replicas"}} {
		t.Run(strings.Join(overrides, " and "), func(t *testing.T) { replicasUseTheirStore(t, overrides) })
	}
}

func replicasUseTheirStore(t *testing.T, overrides []string) {
	project, err := composeConfig(t, composeSecrets, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	settings := project.Services["valkey"].Command[1:]
	for _, needed := range []string{"--maxmemory-policy noeviction", "--appendonly yes", "--appendfsync always"} {
		if !strings.Contains(strings.Join(settings, " "), needed) {
			t.Errorf("the store lacks %s", needed)
		}
	}
	store := redistest.Start(t, settings...)
	for _, replica := range []string{"toolproxy", "toolproxy-2"} {
		var env []string
		for name, value := range project.Services[replica].Environment {
			env = append(env, name+"="+strings.Replace(value, "valkey:6379", store.Addr, 1))
		}
		asPrometheus := launchProxy(t, "../deploy/config/toolproxy.yaml", env...).as(project.Configs["metrics_key"].Content)
		eventually(t, "the store is up", func() bool { return asPrometheus.metric("toolproxy_store_up") == 1 })
	}
}

func TestComposeKeepsOneReplicasStateOnAVolume(t *testing.T) {
	project, err := composeConfig(t, composeSecrets[:2], "config")
	if err != nil {
		t.Fatal(err)
	}
	service, volume := project.Services["toolproxy"], t.TempDir()
	folder := path.Dir(service.Environment["STORE_FILE"])
	mounted := false
	for _, v := range service.Volumes {
		mounted = mounted || v.Type == "volume" && v.Target == folder
	}
	dockerfile := shippedFile(t, "Dockerfile")
	owner := regexp.MustCompile(`--chown=(\S+) \S+ ` + regexp.QuoteMeta(folder) + `\s`).FindStringSubmatch(dockerfile)
	if !mounted || owner == nil || !strings.Contains(dockerfile, "USER "+owner[1]) {
		t.Fatalf("%s is not a volume that the image's user owns", folder)
	}
	var env []string
	for name, value := range service.Environment {
		env = append(env, name+"="+strings.Replace(value, folder, volume, 1))
	}
	launchProxy(t, "../deploy/config/toolproxy.yaml", env...)
	if _, err := os.Stat(filepath.Join(volume, "state.db")); err != nil {
		t.Error(err)
	}
}

// kubernetesObject is what the tests read of any object that kubectl renders.
type kubernetesObject struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas int
		Template struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct{ Name, Value string }
				}
			}
		}
	}
}

// kustomize returns a folder's objects by kind and name. It needs no cluster.
func kustomize(t *testing.T, folder string) map[string]kubernetesObject {
	t.Helper()
	cmd := exec.Command(need.Program(t, "kubectl"), "kustomize", "../deploy/kubernetes/"+folder)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &complaints
	output, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%v: %s", err, &complaints)
	}
	objects := map[string]kubernetesObject{}
	for decoder := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var object kubernetesObject
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects[object.Kind+"/"+object.Metadata.Name] = object
	}
}

// With no cluster, this runs the store and a replica as the rendered files would start them.
func TestKubernetesFilesRenderAndStartTheProxy(t *testing.T) {
	t.Parallel()
	single := []string{"ConfigMap/toolproxy", "Deployment/toolproxy", "Service/toolproxy"}
	for folder, want := range map[string]struct {
		replicas int
		objects  []string
	}{
		"single":   {1, single},
		"replicas": {2, append([]string{"PodDisruptionBudget/toolproxy", "Service/valkey", "StatefulSet/valkey"}, single...)},
	} {
		t.Run(folder, func(t *testing.T) {
			objects := kustomize(t, folder)
			deployment := objects["Deployment/toolproxy"].Spec
			if got := slices.Sorted(maps.Keys(objects)); !slices.Equal(got, slices.Sorted(slices.Values(want.objects))) || deployment.Replicas != want.replicas {
				t.Fatalf("got %v, with %d replicas", got, deployment.Replicas)
			}
			inCluster := strings.NewReplacer()
			if valkey, ok := objects["StatefulSet/valkey"]; ok {
				args := valkey.Spec.Template.Spec.Containers[0].Args[1:]
				args[slices.Index(args, "$(VALKEY_PASSWORD)")] = "secret"
				inCluster = strings.NewReplacer("$(VALKEY_PASSWORD)", "secret", "valkey:6379", redistest.Start(t, args...).Addr)
			}
			dir, address, container := t.TempDir(), freeAddress(t), deployment.Template.Spec.Containers[0]
			for name, text := range objects["ConfigMap/toolproxy"].Data {
				writeFile(t, filepath.Join(dir, name), text)
			}
			env := slices.Clone(composeSecrets[:2])
			for _, variable := range container.Env {
				env = append(env, variable.Name+"="+inCluster.Replace(variable.Value))
			}
			container.Args[slices.Index(container.Args, ":8080")] = address
			cmd := command(env, container.Args...)
			cmd.Dir, cmd.Stderr = dir, t.Output()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer cmd.Wait()
			defer cmd.Process.Kill()
			p := &proxy{t: t, URL: "http://" + address, Key: "admin-key-0123456789"}
			eventually(t, "it serves the ConfigMap's tool", func() bool {
				reply, err := p.try(t.Context(), "GET", "/v1/tools", "")
				return err == nil && strings.Contains(reply.Text, `"forecast"`)
			})
			if want.replicas > 1 {
				eventually(t, "the store is up", func() bool { return p.metric("toolproxy_store_up") == 1 })
			}
		})
	}
}
