package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/test/harness/modules"
)

// scrape is what /metrics answered at some time.
type scrape struct {
	text string
	at   time.Time
}

// ruleTest is a case for `promtool test rules`.
type ruleTest struct {
	Name     string      `json:"name"`
	Interval string      `json:"interval"`
	Series   []series    `json:"input_series"`
	Queries  []queryTest `json:"promql_expr_test"`
}

type series struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

type queryTest struct {
	Expr string   `json:"expr"`
	At   string   `json:"eval_time"`
	Want []sample `json:"exp_samples"`
}

type sample struct {
	Labels string  `json:"labels"`
	Value  float64 `json:"value"`
}

// scrapeEvery is how often the simulated Prometheus scrapes, and evaluates the rules.
const scrapeEvery = 4 * time.Minute

// lasting gives the series of a replica whose state stays as it is for some time. Its timestamps keep their age.
func (s scrape) lasting(tb testing.TB, instance string, length time.Duration) (all []series) {
	for line := range strings.Lines(s.text) {
		if !strings.HasPrefix(line, "motley_") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		name, labels, _ := strings.Cut(strings.TrimSuffix(line[:space], "}"), "{")
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		must(tb, err)
		start, step := value, 0.0
		if strings.HasSuffix(name, "_timestamp_seconds") && value != 0 {
			// Prometheus's clock starts at zero here, and a timestamp of zero would mean never.
			start, step = value-float64(s.at.Unix())-0.5, scrapeEvery.Seconds()
		}
		all = append(all, series{
			Series: fmt.Sprintf(`%s{job="motley",instance=%q,%s}`, name, instance, labels),
			Values: fmt.Sprintf("%f+%fx%d", start, step, length/scrapeEvery),
		})
	}
	return all
}

// promtool runs the cases against the rule files, and skips the test where it cannot be had.
func promtool(t *testing.T, cases []ruleTest, ruleFiles ...string) {
	t.Helper()
	path, err := exec.Command("sh", filepath.Join(modules.Root(), "hack", "test-tool.sh"), "promtool").Output()
	if err != nil {
		t.Skip("hack/test-tool.sh cannot obtain promtool:", err)
	}
	for i := range cases {
		cases[i].Interval = scrapeEvery.String()
	}
	encoded, err := yaml.Marshal(struct {
		RuleFiles []string   `json:"rule_files"`
		Interval  string     `json:"evaluation_interval"`
		Tests     []ruleTest `json:"tests"`
	}{ruleFiles, scrapeEvery.String(), cases})
	must(t, err)
	file := filepath.Join(t.TempDir(), "tests.yaml")
	must(t, os.WriteFile(file, encoded, 0o600))
	if output, err := exec.Command(strings.TrimSpace(string(path)), "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}
