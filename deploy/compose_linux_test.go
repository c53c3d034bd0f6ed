package deploy_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

type composeFile struct {
	Services map[string]composeService
	Networks map[string]struct {
		Internal bool
		Options  map[string]string `json:"driver_opts"`
	}
}

type composeService struct {
	Image, User         string
	Entrypoint, Command []string
	Networks            map[string]struct{}
	Healthcheck         struct{ Test []string }
	Secrets             []struct{ Target string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct {
		Type, Source, Target string
		ReadOnly             bool `json:"read_only"`
	}
}

func loadCompose(t *testing.T) (file composeFile) {
	text := succeeds(t, exec.Command(testprograms.Path(t, "ship", "docker-compose"), "--file", "compose/compose.yaml", "config", "--format", "json"))
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(text, "$$", "$")), &file))
	return file
}

func TestComposeLeavesTheAgentOnlyTheGateway(t *testing.T) {
	file := loadCompose(t)
	agent := file.Services["agent"]
	if networks := slices.Collect(maps.Keys(agent.Networks)); !slices.Equal(networks, []string{"agents"}) {
		t.Errorf("the agent is on %v", networks)
	}
	if network := file.Networks["agents"]; !network.Internal || network.Options["com.docker.network.bridge.gateway_mode_ipv4"] != "isolated" {
		t.Errorf("its network leads out, or to the host: %+v", network)
	}
	if len(agent.Secrets) != 0 || len(agent.Volumes) != 1 || agent.Volumes[0].Source != "login" || !agent.Volumes[0].ReadOnly {
		t.Errorf("it has more than its login: %+v, %+v", agent.Secrets, agent.Volumes)
	}
	for name, service := range file.Services {
		if _, beside := service.Networks["agents"]; beside && name != "agent" && name != "gateway" {
			t.Errorf("%s is on the agent's network", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port off loopback", name)
			}
		}
	}
}

func TestComposeRuns(t *testing.T) {
	file := loadCompose(t)
	volumes := map[string]string{"state": folder(t, imageUser, imageUser, 0o700), "login": folder(t, imageUser, imageUser, 0o755)}
	create := func(name string, neighbours ...string) (*container, composeService) {
		service := file.Services[name]
		c := newContainer(t, imageUser, neighbours...)
		if service.Image == "wirelatch" {
			c.env = append(c.env, imageConfig)
		}
		if user, _, named := strings.Cut(service.User, ":"); named {
			var err error
			c.user, err = strconv.Atoi(user)
			must(t, err)
		}
		for _, volume := range service.Volumes {
			if volume.Type == "volume" {
				volume.Source = volumes[volume.Source]
			}
			c.mount(volume.Source, volume.Target, volume.ReadOnly)
		}
		for _, secret := range service.Secrets {
			c.mount(write(t, filepath.Join(t.TempDir(), "secret"), dbPassword+"\n"), secret.Target, true)
		}
		return c, service
	}
	startShop(t, scratchpg.Options{})

	gateway, service := create("gateway", "db")
	healthcheck := service.Healthcheck.Test[1:]
	awaitFreePorts(t)
	has(t, fails(t, gateway.command(t, healthcheck...)), "connection refused")
	serving := gateway.start(t, "wirelatch", "serve")
	gatewaytest.Eventually(t, "the health check to pass", func() bool { return gateway.command(t, healthcheck...).Run() == nil })

	login, service := create("login")
	succeeds(t, login.command(t, slices.Concat(service.Entrypoint, service.Command)...))

	agent, service := create("agent", "gateway")
	run := func(command ...string) *exec.Cmd {
		return agent.command(t, slices.Concat(service.Entrypoint, command)...)
	}
	has(t, succeeds(t, run(service.Command...)), "paid", "(2 rows)")
	has(t, fails(t, run("psql", "-c", "DROP TABLE orders")), "drop public.orders")
	has(t, fails(t, run("curl", "-fsS", "http://undeclared.test/")), "403")
	if seen := succeeds(t, run("sh", "-c", "env; cat /etc/wirelatch-agent/*")); strings.Contains(seen, dbPassword) || strings.Contains(seen, "PRIVATE KEY") {
		t.Error("the agent has a real secret")
	}

	has(t, succeeds(t, gateway.command(t, "wirelatch", "console", "link")), "http://localhost:6488/login#")
	if strings.Contains(serving.Logs(), "/login#") {
		t.Error("the container's log has a link that logs in as the owner")
	}
}
