package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show problems, plugins, groups and nodes", Args: cobra.NoArgs}
	host, format := runningHostFlags(cmd), outputFlag(cmd)
	check := cmd.Flags().Bool("check", false, "exit 1 on an error, or when Cluster Autoscaler is calling no replica")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := ask(cmd.Context(), host, "/status", fetchCurrent)
		if err != nil {
			return err
		}
		if *format == formatJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.Print(cmd.OutOrStdout(), time.Now())
		}
		if err != nil || !*check {
			return err
		}
		return report.Check()
	}
	return cmd
}

// fetchCurrent reads the published report, and takes its Motley for gone if it is overdue.
func fetchCurrent(ctx context.Context, configMaps typedv1.ConfigMapInterface) (status.Report, error) {
	report, err := status.Fetch(ctx, configMaps)
	return report.AsOf(time.Now()), err
}

// runningHost says how to reach a running Motley.
type runningHost struct {
	clusterFlags
	http string
}

func runningHostFlags(cmd *cobra.Command) *runningHost {
	host := &runningHost{}
	host.add(cmd.Flags(), findsNamespace)
	cmd.Flags().StringVar(&host.http, "http", "", "ask the Motley at this `address` instead of going through the cluster")
	return host
}

// defaultHTTP is where `motley serve` listens unless told otherwise.
const defaultHTTP = "127.0.0.1:8087"

// ask goes through the cluster unless --http is given. Without any cluster, a Motley on this machine is the only one that can be meant.
func ask[T any](ctx context.Context, host *runningHost, path string, fetch func(context.Context, typedv1.ConfigMapInterface) (T, error)) (answer T, err error) {
	defer startProgress("Asking the running Motley").end()
	if host.http != "" {
		return getJSON[T](ctx, host.http, path)
	}
	configMaps, namespace, err := host.connect(ctx)
	if errors.Is(err, errNoCluster) {
		if answer, localErr := getJSON[T](ctx, defaultHTTP, path); localErr == nil {
			return answer, nil
		}
		return answer, fmt.Errorf("no Motley answers on %s (see --http), and %w", defaultHTTP, err)
	}
	if err != nil {
		return answer, err
	}
	if answer, err = fetch(ctx, configMaps); errors.Is(err, status.ErrNoReport) {
		err = fmt.Errorf("namespace %s: %w; if you have just installed it, see whether its pod runs; otherwise pass --namespace, or --http for one that runs without a cluster", namespace, err)
	}
	return answer, err
}

func getJSON[T any](ctx context.Context, address, path string) (answer T, err error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(address, "/")+path, nil)
	if err != nil {
		return answer, fmt.Errorf("--http: %w", err)
	}
	res, err := (&http.Client{Timeout: requestTimeout}).Do(req)
	if err != nil {
		return answer, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s answers %s", req.URL, res.Status)
	}
	if err := json.NewDecoder(res.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%s: %w", req.URL, err)
	}
	return answer, nil
}

// outputFormat is the value of -o.
type outputFormat string

const (
	formatTable outputFormat = "table"
	formatJSON  outputFormat = "json"
)

func outputFlag(cmd *cobra.Command) *outputFormat {
	format := formatTable
	cmd.Flags().VarP(&format, "output", "o", "table or json")
	return &format
}

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "format" }

func (f *outputFormat) Set(value string) error {
	*f = outputFormat(strings.ToLower(value))
	if *f != formatTable && *f != formatJSON {
		return errors.New("it is table or json")
	}
	return nil
}

func printJSON[T any](w io.Writer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.JSON(encoded.String()))
	return err
}
